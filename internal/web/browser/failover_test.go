//go:build browser && linux

package browser

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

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
	b.lacks("Not up to date")
}
