package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/durable"
)

const (
	identityFile = "node.json"
	// identityVersion stands for the whole directory. An agent of version 1
	// would not see today's keeper, and take its tasks for lost.
	identityVersion = 2
)

// identity ties a data directory to one node of one cluster, whose task ids its
// sandboxes are named by.
type identity struct {
	Version int    `json:"version"`
	Node    string `json:"node"`
	Cluster string `json:"cluster"`
	Restore string `json:"restore,omitempty"`
	// Strays ran here when the cluster came back from a backup that lacks them.
	Strays []state.TaskID `json:"strays,omitempty"`
}

func loadIdentity(path, node string) (identity, error) {
	id := identity{Version: identityVersion, Node: node}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return id, nil
	} else if err != nil {
		return id, err
	}
	err = json.Unmarshal(content, &id)
	switch {
	case id.Version > identityVersion:
		return id, fmt.Errorf("%s has format %d, and this Stint reads up to %d; run a newer Stint", path, id.Version, identityVersion)
	case err != nil:
		return id, fmt.Errorf("%s is damaged: %w; remove it if this node belongs to the cluster that it is about to join", path, err)
	case id.Node != node:
		return id, fmt.Errorf("%s belongs to node %s, not %s; use that name, or another data directory", path, id.Node, node)
	}
	return id, nil
}

// upgrade closes the directory to older agents.
func (id *identity) upgrade(path string) error {
	if id.Version == identityVersion {
		return nil
	}
	id.Version = identityVersion
	return id.save(path)
}

func (id identity) save(path string) error {
	content, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, append(content, '\n'))
}
