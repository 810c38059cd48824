package daemon

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/stint-scheduler/stint/internal/compat/mesos/inside"
	"github.com/stint-scheduler/stint/internal/compat/slurm"
	"github.com/stint-scheduler/stint/internal/compat/thermos"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/durable"
	"github.com/stint-scheduler/stint/internal/node/agent"
	"github.com/stint-scheduler/stint/internal/server/cluster"
)

// identityDir keeps a node's key apart from what tasks' accounts must reach.
const identityDir = "identity"

// AgentConfig is what the operator decides about an agent.
type AgentConfig struct {
	// Agent's Name may be empty, and its Dial is filled in.
	Agent agent.Config
	// Servers are addresses to try, beside those heard of earlier.
	Servers []string
	// Token is needed only to join.
	Token string
	// Ready is called once the cluster has accepted the node, with what the
	// node does not enforce.
	Ready func(name string, notes []string)
}

// RunAgent joins a cluster if need be, and serves it until ctx ends.
func RunAgent(ctx context.Context, config AgentConfig) error {
	servers, err := serverAddresses(config.Servers)
	if err != nil {
		return err
	}
	node := config.Agent
	// Joining takes the node's name, so what can be refused first is.
	if err := node.CheckAccounts(); err != nil {
		return err
	}
	lock, err := durable.Lock(node.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	link, err := cluster.Connect(ctx, cluster.Joining{
		Dir: filepath.Join(node.DataDir, identityDir), Name: node.Name, Servers: servers, Token: config.Token, Logger: node.Log,
	})
	if err != nil {
		return err
	}
	defer link.Close()
	node.Name, node.Dial, node.Remember = link.Name(), link.Session, link.Remember
	a, err := newAgent(node)
	if err != nil {
		return err
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	workers.Go(func() {
		select {
		case <-a.Ready():
			config.Ready(node.Name, a.Notes())
			link.Maintain(ctx)
		case <-ctx.Done():
		}
	})
	return a.Run(ctx)
}

// newAgent returns an agent that also runs other systems' tasks.
func newAgent(config agent.Config) (*agent.Agent, error) {
	var node slurm.Node
	config.Rewrite = func(c *job.Config, p agent.Placement) error {
		inside.NameSandbox(&c.Template, p.Sandbox)
		return node.Rewrite(c, slurm.Placement(p))
	}
	config.Plan = func(template *job.Template, getenv func(string) string) (job.Plan, error) {
		if plan := inside.Plan(template); len(plan.Processes) > 0 {
			return plan, nil
		}
		return thermos.Plan(template, getenv)
	}
	return agent.New(config)
}
