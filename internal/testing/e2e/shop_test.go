//go:build linux && outside

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

// shop is examples/shop on three servers and three nodes, each with a loopback address of its own.
type shop struct {
	*Dev
	t         *testing.T
	documents string
	servers   map[string]*Machine
	nodes     map[string]string
}

func (s *shop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func startShopCluster(t *testing.T) *shop {
	s := &shop{Dev: NewDev(t), t: t, servers: map[string]*Machine{}, nodes: map[string]string{}}
	t.Cleanup(s.KillProcesses)
	in := func(name string) string { return filepath.Join(s.Dir, name) }
	first := s.StartMachine("server", "--name", "a", "--data-dir", in("a"), "--listen", "127.0.0.1:0")
	s.servers["a"] = first
	for _, name := range []string{"b", "c"} {
		s.servers[name] = s.StartMachine("server", "--name", name, "--data-dir", in(name), "--listen", "127.0.0.1:0", "--join", first.Address, "--token", first.ServerToken)
	}
	s.Run("server", "admin-config", s.Config(), "--data-dir", in("c"))
	me, err := user.Current()
	s.must(err)
	account := me.Username
	// PostgreSQL does not run as root.
	if me.Uid == "0" {
		account = "nobody"
		for dir, levels := s.Dir, 3; levels > 0; dir, levels = filepath.Dir(dir), levels-1 {
			s.must(os.Chmod(dir, 0o711))
		}
	}
	s.Run("apply", s.File(fmt.Sprintf("{kind: role, role: shop, account: %q}", account)))
	for i := 1; i <= 3; i++ {
		name := fmt.Sprint("n", i)
		s.nodes[name] = fmt.Sprint("127.0.0.1", i)
		s.StartMachine("agent", "--name", name, "--data-dir", in(name), "--role", "shop", "--isolation", "none", "--node-address", s.nodes[name],
			"--resources", "cpus:4;mem:4GiB;disk:4GiB;"+ownPorts(), "--join", first.Address, "--token", first.AgentToken)
	}
	s.documents = t.TempDir()
	s.must(os.CopyFS(s.documents, os.DirFS(filepath.Join(sharedtest.ModuleRoot(t), "examples", "shop"))))
	return s
}

func (s *shop) edit(file, old, text string) {
	s.t.Helper()
	path := filepath.Join(s.documents, file)
	content, err := os.ReadFile(path)
	if s.must(err); !strings.Contains(string(content), old) {
		s.t.Fatalf("%s has no %q", file, old)
	}
	s.must(os.WriteFile(path, []byte(strings.Replace(string(content), old, text, 1)), 0o600))
}

func ask(method, url string) (string, error) {
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Timeout: Patience}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.Join(err, fmt.Errorf("%s %s: %s: %s", method, url, response.Status, body))
	}
	return strings.TrimSpace(string(body)), err
}

// customers place orders and look at pages, and never try anything twice.
type customers struct {
	mu       sync.Mutex
	requests int
	// orders counts those that were accepted, by the version that did.
	orders   map[string]int
	failures []string
}

func (c *customers) shop(url string, stop <-chan struct{}) {
	var all sync.WaitGroup
	repeat := func(every time.Duration, do func(n int) (string, error)) {
		all.Go(func() {
			for n, tick := 0, time.Tick(every); ; n++ {
				select {
				case <-stop:
					return
				case <-tick:
				}
				version, err := do(n)
				c.mu.Lock()
				if c.requests++; err != nil {
					c.failures = append(c.failures, time.Now().Format(time.StampMilli)+": "+err.Error())
				} else if version != "" {
					c.orders[version]++
				}
				c.mu.Unlock()
			}
		})
	}
	const buyers = 2
	for buyer := range buyers {
		repeat(250*time.Millisecond, func(n int) (string, error) { return ask(http.MethodPost, fmt.Sprint(url, "/orders/", n*buyers+buyer)) })
	}
	repeat(20*time.Millisecond, func(int) (string, error) {
		_, err := ask(http.MethodGet, url+"/healthz")
		return "", err
	})
	all.Wait()
}

// goOn waits until some more orders have been placed with a version.
func (c *customers) goOn(t *testing.T, version string) {
	t.Helper()
	count := func() int {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.orders[version]
	}
	before := count()
	Eventually(t, func() error {
		if count() < before+8 {
			return fmt.Errorf("version %s takes no orders", version)
		}
		return nil
	})
}

func TestTheShopLosesNoRequestAndNoRow(t *testing.T) {
	s := startShopCluster(t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.must(free.Close())
	port := free.Addr().(*net.TCPAddr).Port
	s.edit("ingress.yaml", "number: 8080", fmt.Sprint("number: ", port))
	if plan := s.Try("plan", s.documents); !strings.Contains(plan.Stdout+plan.Stderr, "no secret db-password") {
		t.Errorf("the plan does not miss the secret: %s", plan)
	}
	s.Run("secret", "set", "shop/db-password", "--file", s.File("it's-a-secret"))
	s.Run("apply", "--wait", s.documents)
	db, ingress := s.AwaitTasks("shop/prod/db", "RUNNING", 1)[0], s.AwaitTasks("shop/prod/ingress", "RUNNING", 1)[0]
	s.AwaitTasks("shop/prod/logs", "RUNNING", 3)
	url := fmt.Sprintf("http://%s:%d", s.nodes[ingress.Node], port)
	Eventually(t, func() error {
		_, err := ask(http.MethodGet, url+"/orders")
		return err
	})

	load, stop, stopped := &customers{orders: map[string]int{}}, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		load.shop(url, stop)
	}()
	goHome := sync.OnceFunc(func() { close(stop); <-stopped })
	defer goHome()
	load.goOn(t, "1")

	t.Log(time.Now().Format(time.StampMilli), "an update")
	s.edit("app.yaml", `VERSION: "1"`, `VERSION: "2"`)
	s.Run("apply", "--wait", s.documents)
	load.goOn(t, "2")

	t.Log(time.Now().Format(time.StampMilli), "an update that fails")
	s.edit("app.yaml", `VERSION: "2"`, `VERSION: broken`)
	if failed := s.Try("apply", "--wait", s.documents); failed.Code != 1 || !strings.Contains(s.Run("update", "status", "shop/prod/app"), "ROLLED_BACK") {
		t.Fatalf("the broken version: %s", failed)
	}
	load.goOn(t, "2")

	t.Log(time.Now().Format(time.StampMilli), "a drain")
	apps := s.AwaitTasks("shop/prod/app", "RUNNING", 3)
	movable := slices.IndexFunc(apps, func(task Task) bool { return task.Node != db.Node && task.Node != ingress.Node })
	if movable < 0 {
		t.Fatalf("no node has the application alone: %+v", apps)
	}
	s.Run("node", "drain", "--wait", apps[movable].Node)
	s.AwaitTasks("shop/prod/logs", "RUNNING", 2)
	load.goOn(t, "2")

	t.Log(time.Now().Format(time.StampMilli), "the leader is killed in an update")
	s.edit("app.yaml", `VERSION: broken`, `VERSION: "3"`)
	s.Run("apply", "--detach", s.documents)
	load.goOn(t, "3")
	s.servers[leaderOf(s.Dev)].Stop(syscall.SIGKILL)
	if status := s.Run("update", "status", "shop/prod/app"); !strings.Contains(status, "ROLLING_FORWARD") {
		t.Errorf("the next leader does not carry on an update:\n%s", status)
	}
	s.Run("apply", "--wait", s.documents)
	load.goOn(t, "3")
	goHome()

	accepted := load.orders["1"] + load.orders["2"] + load.orders["3"]
	t.Logf("%d requests, of which %d failed; orders by version: %v", load.requests, len(load.failures), load.orders)
	if len(load.failures) > 0 {
		t.Errorf("requests failed:\n%s", strings.Join(load.failures[:min(len(load.failures), 10)], "\n"))
	}
	shipped := ""
	for _, task := range s.AwaitTasks("shop/prod/logs", "RUNNING", 2) {
		shipped += s.Run("logs", "--task", task.ID)
	}
	if !strings.Contains(shipped, "POST /orders/") {
		t.Errorf("the shippers have no line of the ingress: %.200q", shipped)
	}

	// The rows outlast the job too.
	s.Run("job", "kill", "shop/prod/db")
	s.AwaitTasks("shop/prod/db", "KILLED", 1)
	s.Run("apply", "--wait", filepath.Join(s.documents, "db.yaml"))
	var rows string
	Eventually(t, func() (err error) {
		rows, err = ask(http.MethodGet, url+"/orders")
		return err
	})
	if rows != fmt.Sprint(accepted) {
		t.Errorf("%d orders were accepted, and the database has %s", accepted, rows)
	}
}
