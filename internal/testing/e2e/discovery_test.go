//go:build linux

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const frontend = "shop/prod/frontend"

type endpoint struct{ Task, Address string }

// watchEndpoints runs `stint endpoints -w`, and returns a way to get every list so far.
func watchEndpoints(t *testing.T, d *Dev) func() [][]endpoint {
	cmd := d.Command("endpoints", frontend, "http", "-w", "-o", "json")
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var (
		mu      sync.Mutex
		lists   [][]endpoint
		reading sync.WaitGroup
	)
	reading.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			var list []endpoint
			if err := json.Unmarshal(lines.Bytes(), &list); err != nil {
				t.Errorf("%s: %v", lines.Bytes(), err)
			}
			mu.Lock()
			lists = append(lists, list)
			mu.Unlock()
		}
	})
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		reading.Wait()
		_ = cmd.Wait()
	})
	return func() [][]endpoint {
		mu.Lock()
		defer mu.Unlock()
		return lists
	}
}

// versionsAt returns the version of each endpoint that answers as its task.
func versionsAt(endpoints []endpoint) (versions []string) {
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	for _, e := range endpoints {
		if response, err := client.Get("http://" + e.Address); err == nil {
			body, _ := io.ReadAll(response.Body)
			_ = response.Body.Close()
			if version, task, _ := strings.Cut(string(body), " "); task == e.Task {
				versions = append(versions, version)
			}
		}
	}
	return versions
}

func TestServiceStaysUpThroughAGoodUpdateAndABadOne(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "httpservice")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./testdata/httpservice").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	d := StartDev(t, "--dns", "127.0.0.1:0")
	// Only the broken version is given little time, so that a slow machine fails no good one.
	document := func(version, grace string) string {
		return d.File(fmt.Sprintf(`{kind: service, job: %s, instances: 3, ports: [http], command: [%q, %s],
  health: {http: /, grace: %s, interval: 50ms, timeout: 30s}, update: {batch: 1, watch: 1s}, availability: {maxDown: 1}}`, frontend, program, version, grace))
	}
	d.Run("apply", "--wait", document("v1", "1m"))
	lists := watchEndpoints(t, d)
	newest := func() (list []endpoint) {
		if all := lists(); len(all) > 0 {
			list = all[len(all)-1]
		}
		return list
	}
	awaitVersion := func(version string) {
		t.Helper()
		Eventually(t, func() error {
			if got := versionsAt(newest()); !slices.Equal(got, []string{version, version, version}) {
				return fmt.Errorf("%v answer %v", newest(), got)
			}
			return nil
		})
	}
	awaitVersion("v1")

	ctx, stop := context.WithCancel(t.Context())
	var traffic sync.WaitGroup
	defer traffic.Wait()
	defer stop()
	rounds := 0
	traffic.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			// A round that this process sat out half way through does not show one moment.
			began, asked := time.Now(), newest()
			got := versionsAt(asked)
			if slices.Contains(got, "broken") || len(got) < 2 && time.Since(began) < 250*time.Millisecond {
				t.Errorf("%v answered %v", asked, got)
				return
			}
			if len(got) >= 2 {
				rounds++
			}
		}
	})
	d.Run("apply", document("v2", "1m"))
	awaitVersion("v2")
	if result := d.Try("apply", document("broken", "200ms")); result.Code != 1 {
		t.Fatalf("the broken version: %s", result)
	}
	awaitVersion("v2")
	stop()
	traffic.Wait()
	for _, list := range lists() {
		if len(list) < 2 {
			t.Errorf("discovery once had only %v", list)
		}
	}
	if t.Logf("%d rounds of requests, over %d lists of endpoints", rounds, len(lists())); rounds < 10 {
		t.Error("too few requests were made to show anything")
	}
	if events := d.Run("events", frontend, "--kind", "update"); !strings.Contains(events, "ROLLED_BACK") {
		t.Errorf("no rollback among:\n%s", events)
	}

	nameServer := regexp.MustCompile(`DNS at (\S+)`).FindStringSubmatch(d.Log())[1]
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, nameServer)
	}}
	_, records, err := resolver.LookupSRV(t.Context(), "http", "tcp", "frontend.prod.shop.stint.")
	if len(records) != 3 {
		t.Fatalf("DNS has %v (%v)", records, err)
	}
	for _, record := range records {
		hosts, err := resolver.LookupHost(t.Context(), record.Target)
		if err != nil || !slices.ContainsFunc(newest(), func(e endpoint) bool { return e.Address == net.JoinHostPort(hosts[0], fmt.Sprint(record.Port)) }) {
			t.Errorf("%v is at %v (%v), which is not among %v", record, hosts, err, newest())
		}
	}
}

func TestDevAnswersDNSOnlyOnLoopback(t *testing.T) {
	t.Parallel()
	result := Wait(t, Command(t, "dev", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--dns", "192.0.2.1:0"))
	if result.Code != 1 || !strings.Contains(result.Stderr, "not on loopback") {
		t.Error(result)
	}
}

func TestWebhooksAndEventReadersOutliveTheLeader(t *testing.T) {
	t.Parallel()
	var (
		mu      sync.Mutex
		refuses = true
		posted  []string
	)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var delivery struct{ Events []struct{ Role string } }
		mu.Lock()
		defer mu.Unlock()
		if json.NewDecoder(r.Body).Decode(&delivery) != nil || refuses {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		for _, event := range delivery.Events {
			if !slices.Contains(posted, event.Role) {
				posted = append(posted, event.Role)
			}
		}
	}))
	defer receiver.Close()
	d := StartDev(t, "--servers", "3", "--agents", "0")
	d.Run("webhook", "create", "roles", receiver.URL, "--kind", "role")
	follower := d.Command("events", "-f", "--kind", "role", "-o", "json")
	output, err := follower.StdoutPipe()
	if err == nil {
		err = follower.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer follower.Wait()         //nolint:errcheck // it is killed
	defer follower.Process.Kill() //nolint:errcheck // it may have ended
	events := json.NewDecoder(output)
	setQuota := func(role string) {
		t.Helper()
		d.Run("quota", "set", role, "cpus:1")
		var event struct{ Role string }
		if err := events.Decode(&event); err != nil || event.Role != role {
			t.Fatalf("the next event is of role %q (%v), want %s", event.Role, err, role)
		}
	}
	setQuota("before")

	signalProcess(t, d, leaderOf(d), syscall.SIGKILL)
	setQuota("after")
	mu.Lock()
	refuses = false
	mu.Unlock()
	Eventually(t, func() error {
		var hooks []struct{ Delivered, Dropped, Missed int }
		d.JSON(&hooks, "webhook", "list")
		mu.Lock()
		defer mu.Unlock()
		if !slices.Equal(posted, []string{"before", "after"}) || hooks[0].Delivered != 2 || hooks[0].Dropped+hooks[0].Missed != 0 {
			return fmt.Errorf("posted %v, and listed %+v", posted, hooks)
		}
		return nil
	})
}
