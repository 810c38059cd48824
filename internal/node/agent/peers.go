package agent

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
)

const (
	// maxVariable is the most that Linux lets one NAME=value pair hold.
	maxVariable = 128<<10 - 1
	// maxPeerBytes is half of what Linux lets all arguments and variables hold by default.
	maxPeerBytes = 1 << 20

	peersFileName  = ".stint-peers"
	groupsFileName = ".stint-groups"
)

// portNames returns the names of a member's ports.
func (t *template) portNames(peer *stintv1.AgentPeer) []string {
	if peer.GetGroup() == "" {
		return t.config.Ports
	}
	return peer.GetPortNames()
}

// listPeers returns the variables that tell a gang's member where all members
// are, and those of each group, in the order of their instances. A list of
// ports has the members that have that port. What is too long is left to the files.
func (t *template) listPeers() []string {
	if len(t.GetPeers()) == 0 {
		return nil
	}
	var names []string
	lists := map[string][]string{}
	add := func(name, value string) {
		if lists[name] == nil {
			names = append(names, name)
		}
		lists[name] = append(lists[name], value)
	}
	for _, peer := range t.GetPeers() {
		prefixes := []string{"STINT_PEERS"}
		if peer.GetGroup() != "" {
			prefixes = append(prefixes, "STINT_GROUP_"+job.VariableName(peer.GetGroup())+"_PEERS")
		}
		for _, prefix := range prefixes {
			add(prefix, peer.GetAddress())
			for i, name := range t.portNames(peer) {
				var endpoint string
				if i < len(peer.GetPorts()) {
					endpoint = net.JoinHostPort(peer.GetAddress(), fmt.Sprint(peer.GetPorts()[i]))
				}
				add(prefix+"_"+job.VariableName(name), endpoint)
			}
		}
	}
	env, room := []string{"STINT_GANG_SIZE=" + strconv.Itoa(len(t.GetPeers()))}, maxPeerBytes
	for _, name := range names {
		if variable := name + "=" + strings.Join(lists[name], ","); len(variable) <= min(maxVariable, room) {
			env, room = append(env, variable), room-len(variable)
		}
	}
	return env
}

// peerFiles returns the files that have a line for each member of a gang.
func (t *template) peerFiles() (files []job.File) {
	var peers, groups []byte
	for _, peer := range t.GetPeers() {
		peers = fmt.Appendf(peers, "%d %s", peer.GetInstance(), peer.GetAddress())
		groups = fmt.Appendf(groups, "%s %d %s", peer.GetGroup(), peer.GetInstance(), peer.GetAddress())
		for i, port := range peer.GetPorts() {
			peers = fmt.Appendf(peers, " %d", port)
			if names := peer.GetPortNames(); i < len(names) {
				groups = fmt.Appendf(groups, " %s=%d", names[i], port)
			}
		}
		peers, groups = append(peers, '\n'), append(groups, '\n')
	}
	if peers != nil {
		files = append(files, job.File{Path: peersFileName, Content: string(peers)})
	}
	if groups != nil && t.config.Group != "" {
		files = append(files, job.File{Path: groupsFileName, Content: string(groups)})
	}
	return files
}
