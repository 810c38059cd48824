//go:build browser && linux

package browser

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/server/servertest"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

// signal sends one to a dev cluster's process, and returns how to wake that, which the test's end does too.
func signal(t *testing.T, dev *e2e.Dev, name string, signal syscall.Signal) (thaw func()) {
	pid := servertest.Must(strconv.Atoi(strings.TrimSpace(string(servertest.Must(os.ReadFile(filepath.Join(dev.Dir, name+".pid")))))))
	succeeds(t)(0, syscall.Kill(pid, signal))
	thaw = func() { _ = syscall.Kill(pid, syscall.SIGCONT) } // it may have ended
	t.Cleanup(thaw)
	return thaw
}

func leaderOf(dev *e2e.Dev) string {
	var status struct{ Leader string }
	dev.JSON(&status, "status")
	return status.Leader
}

func TestPageCarriesOnWhenTheLeaderFreezesOrDiesDuringAnAction(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t, "--servers", "3")
	dev.Run("apply", "--wait", dev.File(sleepers("shop/prod/web", 1, "one")))
	b := newTab(t)
	b.expectRefusals()
	b.load(printedLink(t, dev))
	b.sees("Who holds the cluster")
	origin := eval[string](b, `location.origin`)
	if link := linkFor(t, dev.Config()); !strings.HasPrefix(link, origin+"/") {
		t.Errorf("stint ui links to %s, and stint dev to %s", link, origin)
	}
	// Without the page of stint dev, stint ui serves one.
	config, elsewhere := readConfig(t, dev.Config()), filepath.Join(t.TempDir(), "client.yaml")
	config.Page = ""
	b.check(config.Save(elsewhere))
	link, _ := relayed(t, elsewhere, "shop/prod/web")
	other := newTab(t)
	other.expectRefusals()
	other.load(link)
	other.sees("1 running")

	b.visit("/jobs/shop/prod/web", "1 running")
	for i, fault := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		size := strconv.Itoa(i + 2)
		b.ask("Scale", size, "Starts 1 instance")
		thaw, began := signal(t, dev, leaderOf(dev), fault), time.Now()
		b.confirm("Scale")
		t.Logf("%s: the action took %s", fault, time.Since(began))
		b.sees(size+" running", "Version "+size)
		other.sees(size + " running")
		t.Logf("%s: both pages showed its result after %s", fault, time.Since(began))
		thaw()
	}
	b.visit("/jobs/shop/prod/web?tab=logs", "this is one")
	b.await(`!document.body.innerText.includes("Not up to date")`)
	b.visit("/", "The leader cannot reach server-")
}

func TestActionWhoseAnswerIsLostAppliesOnceAndIsNotCalledRefused(t *testing.T) {
	t.Parallel()
	const key = "shop/prod/web"
	c := servertest.Start(t)
	c.Submit(jobOf("service", key, 1, `"title": ""`))
	var tries atomic.Int32
	b := newTab(t)
	b.expectRefusals()
	b.signInThrough(c, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		try := int32(0)
		if strings.HasSuffix(r.URL.Path, "/ScaleJob") {
			try = tries.Add(1)
		}
		switch try {
		case 1:
			c.Server.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			http.Error(w, `{"code": "resource_exhausted", "message": "too many calls"}`, http.StatusTooManyRequests)
		default:
			c.Server.ServeHTTP(w, r)
		}
	}))
	b.visit("/jobs/"+key, "1 pending")
	b.ask("Scale", "2", "Starts 1 instance: 1")
	b.press("Scale")
	b.sees("Too many calls", "may have taken effect")

	// The third try only fetches the lost answer, and so does not undo this.
	succeeds(t)(c.ScaleJob(t.Context(), &stintv1.ScaleJobRequest{Job: key, Instances: new(int32(5))}))
	b.confirm("Scale")
	if j := servertest.Must(c.GetJob(t.Context(), &stintv1.GetJobRequest{Job: key})).GetJob(); j.GetInstances() != 5 {
		t.Errorf("the job has %d instances", j.GetInstances())
	}
}
