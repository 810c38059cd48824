package hub

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/fxamacker/cbor/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
	"github.com/stint-scheduler/stint/internal/server/secret"
)

// maxCachedBytes bounds the configurations that are kept encoded.
const maxCachedBytes = 4 << 20

// configCache saves encoding a configuration again for each node that runs it.
type configCache struct {
	mu      sync.Mutex
	encoded map[state.ConfigID][]byte
	bytes   int
}

func (c *configCache) encode(config *state.Config) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if encoded, ok := c.encoded[config.ID]; ok {
		return encoded, nil
	}
	// These are nothing to a node, and an agent of the last release refuses what it does not know.
	launched := config.Config
	launched.SecretRevisions, launched.EveryNode = nil, false
	encoded, err := cbor.Marshal(&launched)
	if err != nil {
		return nil, err
	}
	if c.encoded == nil || c.bytes > maxCachedBytes {
		c.encoded, c.bytes = map[state.ConfigID][]byte{}, 0
	}
	c.encoded[config.ID] = encoded
	c.bytes += len(encoded)
	return encoded, nil
}

// template returns what an agent needs to start a task and others like it.
func (h *Hub) template(view *state.State, task state.Task) *stintv1.AgentTemplate {
	j, config := view.Job(task.Job), view.Config(task.Config)
	template := &stintv1.AgentTemplate{Job: j.Key.String(), Account: view.Role(config.Role).Account, GroupSize: uint32(groupOf(view, task).Len())}
	template.Service, template.Number = j.Kind == job.Service, uint64(j.ID)
	if config.API != "" && h.options.Servers != nil {
		template.Servers, template.Authority = h.options.Servers()
	}
	if leader, led := view.Leader(j); led {
		template.First, template.Members = peer(view, leader, view.Instance(state.KeyOf(j.ID, leader))), uint32(j.Size())
	} else if j.Policy.Gang {
		if template.Peers = peers(view, j); len(template.Peers) > 0 {
			template.First, template.Members = template.Peers[0], uint32(len(template.Peers))
		}
	}
	if template.First != nil {
		first := view.Instance(state.KeyOf(j.ID, template.First.GetInstance())).Task
		// Clusters that share a machine count their tasks alike, so each begins elsewhere.
		var offset [4]byte
		copy(offset[:], h.derive("meetings"))
		if template.Meeting = uint64(first) + uint64(binary.BigEndian.Uint32(offset[:])); j.Policy.Gang {
			template.GangKey = h.derive("gang of task ", first)
		}
	}
	if config.Image != "" {
		_, own := pinOf(view, task)
		template.ImageDigest = own.Digest
	}
	var err error
	if template.Config, err = h.configs.encode(config); err == nil {
		template.Secrets, err = h.secrets(view, config, j.Kind == job.Service)
	}
	if err != nil {
		template.Failure = err.Error()
	}
	return template
}

// tokenOf returns a task's own token, if its job asks for one.
func (h *Hub) tokenOf(view *state.State, task state.Task) string {
	if view.Config(task.Config).API == "" {
		return ""
	}
	key, err := h.Key()
	if err != nil {
		return "" // the agent fails the task
	}
	return auth.TaskSecret(view, key, task)
}

// groupOf returns the instances of a task's group, or none if its job has no groups.
func groupOf(view *state.State, task state.Task) job.Instances {
	name := view.Config(task.Config).Group
	if name == "" {
		return nil
	}
	for _, d := range slices.Backward(view.Job(task.Job).Versions) {
		for _, g := range d.Groups {
			if view.Config(g.Config).Group == name && g.Instances.Contains(task.Instance) {
				return g.Instances
			}
		}
	}
	return job.OneInstance(task.Instance)
}

func templateSize(template *stintv1.AgentTemplate) int {
	const peerSize = 64
	size := len(template.GetConfig()) + peerSize*len(template.GetPeers())
	for _, value := range template.GetSecrets() {
		size += len(value)
	}
	return size
}

// peers lists all of a gang's members, even those that have already ended, so
// that every member is told the same.
func peers(view *state.State, j *state.Job) (members []*stintv1.AgentPeer) {
	for number, instance := range view.Instances(j.ID, 0) {
		if instance.Config != 0 {
			members = append(members, peer(view, number, instance))
		}
	}
	return members
}

func peer(view *state.State, number uint32, instance state.Instance) *stintv1.AgentPeer {
	member := &stintv1.AgentPeer{Instance: number}
	if config := view.Config(instance.Config); config != nil && config.Group != "" {
		member.Group, member.PortNames = config.Group, config.Ports
	}
	if task, _ := view.Task(instance.Task); view.Node(task.Node) != nil {
		member.Node, member.Address, member.Ports = view.NodeName(task.Node), view.Node(task.Node).Address, ports(view, task.ID)
	}
	return member
}

// memberRank counts a job's leader as 0, and the others in the order of their instances.
func memberRank(view *state.State, task state.Task) uint32 {
	j := view.Job(task.Job)
	leader, led := view.Leader(j)
	if !led || task.Instance == leader {
		return 0
	}
	return 1 + uint32(j.Instances().Within(job.FirstInstances(int(task.Instance))).Without(job.OneInstance(leader)).Len())
}

// derive returns a secret for a purpose, the same from every leader, or nil without the cluster's key.
func (h *Hub) derive(purpose ...any) []byte {
	key, err := h.Key()
	if err != nil {
		return nil
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprint(mac, purpose...)
	return mac.Sum(nil)
}

// secrets opens the secrets that a configuration names, and no others. A service
// gets the values that its version names, and other work the newest.
func (h *Hub) secrets(view *state.State, config *state.Config, service bool) (map[string][]byte, error) {
	names := config.SecretNames()
	if names == nil {
		return nil, nil
	}
	key, err := h.Key()
	if err != nil {
		return nil, fmt.Errorf("open the job's secrets: %w", err)
	}
	values := make(map[string][]byte, len(names))
	for _, name := range names {
		revision, _ := view.SecretRevision(config.Role, name)
		if service {
			revision = config.RevisionOf(name)
		}
		if values[name], err = secret.OpenRevision(view, key, secret.Name{Role: config.Role, Name: name}, revision); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Key returns the key with which secrets must be sealed for tasks to get them.
func (h *Hub) Key() ([]byte, error) { return h.options.Key() }
