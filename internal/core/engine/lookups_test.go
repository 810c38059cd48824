package engine

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func TestATemplateThatCanFindNoEndpointsDrawsAWarning(t *testing.T) {
	c := newCluster(t, bigNode)
	web := jobDoc(job.Service, "web", 0, "", func(spec *job.Spec) { spec.Config.Ports = []string{"http"} })
	for i, test := range []struct{ call, want string }{
		{`endpoints "web" "http"`, ""},
		{`endpoints "` + keyOf("web").String() + `" "http"`, ""},
		{`endpoints "web" (env "PORT")`, ""},
		{`endpoints "wbe" "http"`, "there is no job " + keyOf("wbe").String()},
		{`endpoints "web" "htp"`, `has no port "htp"`},
		{`"htp" | endpoints "web"`, `has no port "htp"`},
	} {
		proxy := jobDoc(job.Service, fmt.Sprint("proxy", i), 0, "", func(spec *job.Spec) {
			spec.Config.Files = []job.File{{Path: "conf", Template: "{{range " + test.call + "}}{{.}}{{end}}"}}
		})
		c.apply(proxy, web)
		if got := strings.Join(c.Warnings(docs(proxy, web)), ""); !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: got %q, want %q in it", test.call, got, test.want)
		}
	}
}
