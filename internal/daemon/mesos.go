package daemon

import (
	"net/http"
	"sync"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/compat/mesos"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
)

// serveMesos adds the API of Mesos's master, which every server serves by itself.
func (s *Server) serveMesos(mux *http.ServeMux, api *apiserver.Server) {
	built := sync.OnceValue(func() http.Handler {
		return mesos.New(gateway.NewRoamingAPI(api.Services(), s.cluster.Replica().Leading, s.cluster.ToLeader()), s.cluster)
	})
	handler := apiserver.Guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { built().ServeHTTP(w, r) }))
	for _, route := range mesos.Routes() {
		mux.Handle(route, handler)
	}
}
