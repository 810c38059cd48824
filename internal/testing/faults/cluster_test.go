//go:build faults && linux

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

// cluster is three servers and two agents, formed as an operator would.
type cluster struct {
	t               *testing.T
	servers, agents []*host
	config          client.Config
	// starts gets a line each time that a task of the steady service starts.
	starts string
}

const steadyInstances = 4

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c, network := &cluster{t: t, starts: filepath.Join(t.TempDir(), "starts")}, newNetwork(t)
	for i := range 3 {
		c.servers = append(c.servers, network.addServer(i+1))
	}
	c.servers[0].start()
	for _, h := range c.servers[1:] {
		h.start(c.joinFlags("server")...)
	}
	for i := range 2 {
		h := network.addHost(fmt.Sprint("agent-", i+1))
		h.args = []string{"agent", "--name", h.name, "--data-dir", h.dir, "--resources", "cpus:4;mem:4GiB", "--isolation", "none", "--allow-root", "shop"}
		h.start(c.joinFlags("agent")...)
		c.agents = append(c.agents, h)
	}
	var err error
	c.config, err = client.ReadConfig(filepath.Join(c.servers[0].dir, client.ConfigFile))
	check(t, err)
	for _, h := range c.servers {
		c.config.Addresses = append(c.config.Addresses, h.url())
	}
	c.awaitAgreement()
	e2e.Eventually(t, func() error {
		if nodes, err := client.Collect(c.client(0).Nodes(t.Context(), &stintv1.ListNodesRequest{})); len(nodes) != len(c.agents) {
			return fmt.Errorf("%d nodes have joined: %w", len(nodes), err)
		}
		return nil
	})
	c.apply(fmt.Sprintf(`
{kind: role, role: shop, account: root}
---
kind: service
job: shop/prod/steady
instances: %d
constraints: [{attribute: node, limit: 2}]
command: echo $STINT_TASK >> %s; exec sleep 3600`, steadyInstances, c.starts))
	return c
}

func (n *network) addServer(number int) *host {
	h := n.addHost(fmt.Sprint("server-", number))
	h.args = []string{"server", "--name", h.name, "--data-dir", h.dir, "--listen", h.ip, "--backup-every", "0"}
	return h
}

// join starts a server on an empty directory.
func (c *cluster) join(h *host) {
	var reply struct {
		Token     string
		Addresses []string
	}
	check(c.t, json.Unmarshal([]byte(c.run("", "server", "join-token", "--servers", "-o", "json")), &reply))
	h.start("--join", strings.Join(reply.Addresses, ","), "--token", reply.Token)
}

func (h *host) url() string { return "https://" + h.ip + ":7420" }

// joinFlags returns the join line that the first server printed.
func (c *cluster) joinFlags(daemon string) (flags []string) {
	e2e.Eventually(c.t, func() error {
		line := regexp.MustCompile(`STINT_JOIN_TOKEN=(\S+) stint ` + daemon + ` (--join .*)\n`).FindStringSubmatch(c.servers[0].log())
		if line == nil {
			return fmt.Errorf("no join line in %q", c.servers[0].log())
		}
		flags = append(strings.Fields(line[2]), "--token", line[1])
		return nil
	})
	return flags
}

// client returns a patient client that tries the given server first.
func (c *cluster) client(first int) *client.Client {
	config := c.config
	config.Address = c.servers[first%len(c.servers)].url()
	connection, err := client.New(config, client.WithRetryFor(e2e.Patience))
	check(c.t, err)
	c.t.Cleanup(connection.Close)
	return connection
}

func (c *cluster) try(stdin string, args ...string) e2e.Result {
	path := filepath.Join(c.t.TempDir(), client.ConfigFile)
	check(c.t, c.config.Save(path))
	ctx, cancel := context.WithTimeout(c.t.Context(), e2e.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, binary, args...)
	command.Env, command.Stdin = append(os.Environ(), "STINT_CONFIG="+path), strings.NewReader(stdin)
	return e2e.Wait(c.t, command)
}

func (c *cluster) run(stdin string, args ...string) string {
	c.t.Helper()
	result := c.try(stdin, args...)
	if result.Code != 0 {
		c.t.Fatalf("stint %s: %s", strings.Join(args, " "), result)
	}
	return result.Stdout
}

func (c *cluster) apply(documents string) { c.run(documents, "apply", "--wait", "-") }

// snapshot has the leader write one. On a busy machine the lead may change meanwhile.
func (c *cluster) snapshot() {
	e2e.Eventually(c.t, func() error {
		if result := c.try("", "server", "snapshot"); result.Code != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
}

func (c *cluster) listServers(hash bool) ([]*stintv1.Server, error) {
	connection := c.client(0)
	defer connection.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), 20*time.Second)
	defer cancel()
	reply, err := stintv1connect.NewClusterServiceClient(connection.Connect()).ListServers(ctx, &stintv1.ListServersRequest{Hash: hash})
	return reply.GetServers(), err
}

// awaitLeader returns the leader once all three servers answer and vote.
func (c *cluster) awaitLeader() (leader *host) {
	c.t.Helper()
	e2e.Eventually(c.t, func() error {
		servers, err := c.listServers(false)
		i := slices.IndexFunc(servers, (*stintv1.Server).GetLeader)
		if len(servers) != 3 || i < 0 || slices.ContainsFunc(servers, func(s *stintv1.Server) bool { return !s.Voter || s.Report == nil }) {
			return fmt.Errorf("the servers are %v: %w", servers, err)
		}
		leader = named(c.servers, servers[i].Name)
		return nil
	})
	return leader
}

func named(hosts []*host, name string) *host {
	return hosts[slices.IndexFunc(hosts, func(h *host) bool { return h.name == name })]
}

func (c *cluster) followers(leader *host) []*host {
	return slices.DeleteFunc(slices.Clone(c.servers), func(h *host) bool { return h == leader })
}

// awaitAgreement waits until all servers have one version, at which they must have one hash.
func (c *cluster) awaitAgreement() {
	c.t.Helper()
	c.awaitLeader()
	e2e.Eventually(c.t, func() error {
		servers, err := c.listServers(true)
		for _, s := range servers {
			switch first := servers[0].GetReport(); {
			case s.GetReport().GetStateHash() == "" || s.Report.StateVersion != first.GetStateVersion():
				return fmt.Errorf("the servers are %v", servers)
			case s.Report.StateHash != first.StateHash:
				c.t.Fatalf("the replicas have diverged: %v", servers)
			}
		}
		return err
	})
}

func (c *cluster) tasks(job string) ([]*stintv1.Task, error) {
	connection := c.client(0)
	defer connection.Close()
	return client.Collect(connection.Tasks(c.t.Context(), &stintv1.ListTasksRequest{Job: job}))
}

// expectUndisturbed checks that the steady service still runs its first tasks,
// and that every node takes new work.
func (c *cluster) expectUndisturbed() {
	c.t.Helper()
	c.apply(`{kind: batch, job: shop/prod/probe, instances: 2, gang: true, constraints: [{attribute: node, limit: 1}], command: "true"}`)
	tasks, err := c.tasks("shop/prod/steady")
	check(c.t, err)
	starts, err := os.ReadFile(c.starts)
	check(c.t, err)
	if len(tasks) != steadyInstances || len(strings.Fields(string(starts))) != steadyInstances ||
		slices.ContainsFunc(tasks, func(task *stintv1.Task) bool { return task.State != "RUNNING" }) {
		c.t.Fatalf("the service was disturbed: it started %q, and has %v", starts, tasks)
	}
	c.awaitAgreement()
}
