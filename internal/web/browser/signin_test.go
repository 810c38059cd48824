//go:build browser && linux

package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

func readConfig(t testing.TB, path string) client.Config {
	config, err := client.ReadConfig(path)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func sessionsOf(t *testing.T, config string) (ids []string) {
	cmd := e2e.Command(t, "token", "list", "-o", "json")
	cmd.Env = append(os.Environ(), "STINT_CONFIG="+config)
	var tokens []struct{ ID, Parent string }
	if err := json.Unmarshal([]byte(e2e.Wait(t, cmd).Stdout), &tokens); err != nil {
		t.Fatal(err)
	}
	for _, token := range tokens {
		if token.Parent != "" {
			ids = append(ids, token.ID)
		}
	}
	return ids
}

// printedLink returns the link that stint dev has printed.
func printedLink(t *testing.T, dev *e2e.Dev) (link string) {
	e2e.Eventually(t, func() error {
		if link = signInLink.FindString(dev.Log()); link == "" {
			return fmt.Errorf("no link in: %s", dev.Log())
		}
		return nil
	})
	return link
}

func TestLinkOfDevSignsInOnceAndTheSessionCanBeEnded(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t)
	link := printedLink(t, dev)
	config, b := readConfig(t, dev.Config()), newTab(t)
	b.load(config.Address)
	b.sees("Sign in", "stint ui")
	b.load(link)
	b.sees("administrator", "1 node", "Nothing waits")
	run(b, chromedp.Reload())
	b.sees("Who holds the cluster")
	_, code, _ := strings.Cut(link, "code=")
	b.mu.Lock()
	traces := strings.Join(b.requests, " ")
	b.mu.Unlock()
	traces += eval[string](b, `JSON.stringify([localStorage, document.cookie])`)
	for _, entry := range run(b, chromedp.NavigationEntries()).Entries {
		traces += entry.URL
	}
	if strings.Contains(traces, code) || strings.Contains(traces+dev.Log(), config.Token) {
		t.Errorf("the code or the token has left a trace in: %s", traces)
	}

	b.expectRefusals()
	b.press("Sign out")
	b.sees("Run this in a terminal")
	if left := sessionsOf(t, dev.Config()); len(left) > 0 {
		t.Errorf("sessions %v are left", left)
	}
	b.load(link)
	b.sees("has been used or has expired")

	b.load(config.Address + "/#/nodes/local")
	b.await(`document.querySelector("input")?.focus() ?? document.querySelector("input")`)
	b.keys(config.Token + "\r")
	b.sees("Room and use")
	if strings.Contains(eval[string](b, `JSON.stringify(localStorage)`), config.Token) {
		t.Error("the browser keeps the pasted token")
	}
	dev.Run("token", "revoke", sessionsOf(t, dev.Config())[0])
	b.sees("Your session has expired or was revoked")
}

func TestAnotherSiteCanNeitherCallNorFrameThePage(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t)
	dev.Run("apply", "--wait", dev.File(sleepers("shop/prod/web", 1, "one")))
	config := readConfig(t, dev.Config())
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>elsewhere") }))
	defer elsewhere.Close()
	b := signedIn(t, dev.Config())
	b.load(elsewhere.URL)
	b.expectConsole("CORS policy", "frame-ancestors")
	b.expectRefusals()
	eval[any](b, `Promise.allSettled([
		fetch(%[1]s, {method: "POST", body: %[2]s, headers: {"Content-Type": "application/json", Authorization: %[3]s}}),
		fetch(%[1]s, {method: "POST", body: %[2]s, mode: "no-cors", credentials: "include"})])`,
		config.Address+"/stint.v1.JobService/KillJob", `{"job": "shop/prod/web"}`, "Bearer "+config.Token)
	eval[any](b, `document.body.append(Object.assign(document.createElement("iframe"), {src: %s})) ?? true`, config.Address)
	b.awaitConsole()
	if tasks := dev.Tasks("shop/prod/web"); len(tasks) != 1 || tasks[0].State != "RUNNING" {
		t.Errorf("the job was disturbed: %+v", tasks)
	}
}

// background starts a stint command that lasts until the returned function, or the test, interrupts it.
func background(t *testing.T, config string, args ...string) (output *bufio.Reader, stop func()) {
	cmd := exec.Command(e2e.Binary(), args...)
	cmd.Env = append(os.Environ(), "STINT_CONFIG="+config)
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatalf("cannot start %s", cmd)
	}
	stop = func() {
		if cmd.Process.Signal(os.Interrupt) == nil {
			if err := cmd.Wait(); err != nil {
				t.Errorf("%s: %v", cmd, err)
			}
		}
	}
	t.Cleanup(stop)
	return bufio.NewReader(stdout), stop
}

func relayed(t *testing.T, config string, args ...string) (link string, stop func()) {
	output, stop := background(t, config, append([]string{"ui"}, args...)...)
	link, _ = output.ReadString('\n')
	if !strings.HasPrefix(link, "http://127.0.0.1:") {
		t.Fatalf("the link is %q", link)
	}
	return strings.TrimSpace(link), stop
}

func TestClusterWithItsOwnAuthority(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config := filepath.Join(dir, client.ConfigFile)
	background(t, "", "server", "--data-dir", dir, "--listen", "127.0.0.1:0")
	e2e.Eventually(t, func() error { _, err := os.Stat(config); return err })

	link, stop := relayed(t, config)
	b := newTab(t)
	b.load(link)
	b.sees("admin", "No node has joined")
	b.visit("/jobs", "No jobs yet")
	b.visit("/nodes", "No node has joined")
	b.visit("/queues/root.default", "Nothing to share yet")
	b.visit("/roles", "No roles yet")
	b.visit("/usage", "Nothing ran")
	b.expectRefusals()
	stop()
	if left := sessionsOf(t, config); len(left) > 0 {
		t.Errorf("sessions %v outlast the relay", left)
	}

	trusting, link := newTabApart(t, chromedp.IgnoreCertErrors), linkFor(t, config, "--direct")
	if !strings.HasPrefix(link, "https://") {
		t.Fatalf("the link is %q", link)
	}
	trusting.load(link)
	trusting.sees("admin", "No node has joined")
}

func TestEveryServerServesThePage(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t, "--servers", "3")
	dev.Run("apply", "--wait", dev.File(sleepers("shop/prod/web", 1, "one")))
	config, b := readConfig(t, dev.Config()), newTab(t)
	b.expectRefusals() // a loaded machine has elections
	for _, address := range config.Addresses {
		_, view, _ := strings.Cut(linkFor(t, dev.Config(), "shop/prod/web"), "#")
		b.load(address + "/#" + view)
		b.sees("1 running")
		b.visit("/jobs/shop/prod/web?tab=logs", "this is one")
	}

	signal(t, dev, "server-1", syscall.SIGKILL)
	if link := linkFor(t, dev.Config(), "--direct"); strings.HasPrefix(link, config.Address+"/") {
		t.Errorf("%s leads to the server that is down", link)
	}
}
