// Package yarn serves the part of YARN's ResourceManager REST API that
// dashboards and queue editors use, as a translation onto Stint's API. A job is
// shown as an application and a task as a container. A field that Stint has no
// value for is left out of answers, and refused in requests.
package yarn

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
)

// Root is the path of the API. Mount the handler on it, and on all below it.
const Root = "/ws/v1/cluster"

// FrontPage is what clients ask for, to find an active ResourceManager. Mount the handler on it too.
const FrontPage = "/cluster"

// Bounds on the bodies of requests, which take about ten times their size once read.
const (
	MaxRequestBytes  = 8 << 20
	maxInFlightBytes = 16 << 20
)

type handler struct {
	api     *gateway.API
	intake  *gateway.Intake
	started time.Time
	// editing is held during an edit of the queues, so that edits which arrive
	// together take turns rather than make each other start again.
	editing    chan struct{}
	translated atomic.Pointer[translation]
}

// call is one request.
type call struct {
	*handler
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	xml   bool
	// partitions are those that it has read.
	partitions map[string]*partition
}

// methods holds what serves each method of a resource.
type methods map[string]func(*call, context.Context) error

// New returns the API's handler.
func New(api *gateway.API) http.Handler {
	h := &handler{api: api, intake: gateway.NewIntake(MaxRequestBytes, maxInFlightBytes), started: time.Now(), editing: make(chan struct{}, 1)}
	mux := http.NewServeMux()
	route := func(path string, served methods, parameters ...string) {
		resource := h.resource(served, parameters)
		mux.Handle(Root+path, resource)
		mux.Handle(Root+path+"/{$}", resource)
	}
	route("", methods{http.MethodGet: (*call).info})
	route("/info", methods{http.MethodGet: (*call).info})
	route("/metrics", methods{http.MethodGet: (*call).metrics})
	route("/scheduler", methods{http.MethodGet: (*call).scheduler})
	route("/scheduler-conf", methods{http.MethodGet: (*call).configuration, http.MethodPut: (*call).changeConfiguration})
	route("/nodes", methods{http.MethodGet: (*call).nodes}, "states")
	route("/nodes/{id}", methods{http.MethodGet: (*call).node})
	route("/apps", methods{http.MethodGet: (*call).apps, http.MethodPost: (*call).submit}, appParameters...)
	route("/apps/new-application", methods{http.MethodPost: (*call).submit})
	route("/apps/{id}", methods{http.MethodGet: (*call).app})
	route("/apps/{id}/state", methods{http.MethodGet: (*call).appState, http.MethodPut: (*call).changeAppState})
	route("/apps/{id}/queue", methods{http.MethodGet: (*call).appQueue, http.MethodPut: (*call).changeAppQueue})
	route("/apps/{id}/priority", methods{http.MethodGet: (*call).appPriority, http.MethodPut: (*call).changeAppPriority})
	route("/apps/{id}/timeouts", methods{http.MethodGet: (*call).appTimeouts})
	route("/apps/{id}/timeouts/{type}", methods{http.MethodGet: (*call).appTimeout})
	route("/apps/{id}/timeout", methods{http.MethodPut: (*call).changeAppTimeout})
	route("/apps/{id}/appattempts", methods{http.MethodGet: (*call).appAttempts})
	route("/apps/{id}/appattempts/{attempt}", methods{http.MethodGet: (*call).appAttempt})
	route("/apps/{id}/appattempts/{attempt}/containers", methods{http.MethodGet: (*call).containers})
	route("/apps/{id}/appattempts/{attempt}/containers/{container}", methods{http.MethodGet: (*call).container})
	route("/appstatistics", methods{http.MethodGet: (*call).appStatistics}, "states", "applicationTypes")
	mux.HandleFunc("GET "+FrontPage, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "This is Stint. YARN's REST API is under %s, and the web page at /.\n", Root)
	})
	mux.Handle("/", h.resource(nil, nil))
	return mux
}

func (h *handler) resource(served methods, parameters []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := gateway.Begin(w, r)
		c := &call{handler: h, w: w, r: r, xml: prefersXML(r.Header.Get("Accept"))}
		if err := c.serve(ctx, served, parameters); err != nil {
			c.fail(err)
		}
	})
}

func (c *call) serve(ctx context.Context, served methods, parameters []string) (err error) {
	method := c.r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if served == nil {
		return errorf(http.StatusNotFound, "Stint does not serve %.200s; under %s it has info, metrics, scheduler, scheduler-conf, nodes, apps and appstatistics", c.r.URL.Path, Root)
	}
	if served[method] == nil {
		for allowed := range served {
			c.w.Header().Add("Allow", allowed)
		}
		return errorf(http.StatusMethodNotAllowed, "%.200s does not take %.20s", c.r.URL.Path, method)
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return badRequest("the query is malformed: %.200v", err)
	}
	for name := range c.query {
		// Hadoop's clients add user.name, which the token overrules, and browsers' scripts "_" to defeat caches.
		if name != "user.name" && name != "_" && !slices.Contains(parameters, name) {
			return badRequest("the query parameter %.80q is not supported here; leave it out", name)
		}
	}
	return served[method](c, ctx)
}

// list returns the values of a parameter, which may be repeated or joined by commas.
func (c *call) list(parameter string) []string {
	var items []string
	for _, value := range c.query[parameter] {
		for item := range strings.SplitSeq(value, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// choices is list for a parameter with known values, in any letter case.
func (c *call) choices(parameter string, known []string) ([]string, error) {
	chosen := c.list(parameter)
	for i, value := range chosen {
		if chosen[i] = strings.ToUpper(value); !slices.Contains(known, chosen[i]) {
			return nil, badRequest("%s: %.40q is unknown; use one of %s", parameter, value, strings.Join(known, ", "))
		}
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

// admits reports whether a value passes a filter, which passes all if it is empty.
func admits(filter []string, value string) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}
