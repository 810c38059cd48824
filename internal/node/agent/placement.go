package agent

import (
	"github.com/stint-scheduler/stint/internal/node/runner"
)

// Placement is what is known of a task only on its node.
type Placement struct {
	Job                string
	JobNumber          uint64
	Instance, Restarts int
	Node               string
	// Peers returns the nodes of a gang's members in order, or none.
	Peers   func() []string
	GPUs    []int
	Sandbox string
	// UID and GID are those of the task's account, or -1 if that is the agent's own.
	UID, GID int
	// Binary is this program, and Programs a directory for others that tasks are to find.
	Binary, Programs string
}

func (a *Agent) rewrite(l *launch, account *runner.Account) error {
	if a.config.Rewrite == nil || len(l.Config.Annotations) == 0 {
		return nil
	}
	p := Placement{
		Job: l.GetJob(), JobNumber: l.GetNumber(), Instance: l.Instance, Restarts: l.restarts, Node: a.config.Name, GPUs: l.GPUs,
		Sandbox: a.runner.SandboxDir(l.ID), UID: -1, GID: -1, Binary: a.binary, Programs: a.path("programs"),
		Peers: func() (nodes []string) {
			for _, peer := range l.GetPeers() {
				nodes = append(nodes, peer.GetNode())
			}
			return nodes
		},
	}
	if account != nil {
		p.UID, p.GID = int(account.UID), int(account.GID)
	}
	return a.config.Rewrite(&l.Config, p)
}
