package yarn

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

// nodePort completes a node's id, which clients split at a colon. No agent listens.
const nodePort = ":0"

var nodeStateNames = []string{"NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONING", "DECOMMISSIONED", "LOST", "REBOOTED", "SHUTDOWN"}

func nodeState(connected bool, maintenance string) string {
	switch {
	case maintenance == "DRAINED":
		return "DECOMMISSIONED"
	case !connected:
		return "LOST"
	case maintenance == "DRAINING":
		return "DECOMMISSIONING"
	}
	return "RUNNING"
}

type nodeInfo struct {
	Rack                  string    `json:"rack" xml:"rack"`
	State                 string    `json:"state" xml:"state"`
	ID                    string    `json:"id" xml:"id"`
	NodeHostName          string    `json:"nodeHostName" xml:"nodeHostName"`
	NodeHTTPAddress       string    `json:"nodeHTTPAddress" xml:"nodeHTTPAddress"`
	LastHealthUpdate      int64     `json:"lastHealthUpdate" xml:"lastHealthUpdate"`
	Version               string    `json:"version" xml:"version"`
	HealthReport          string    `json:"healthReport" xml:"healthReport"`
	NumContainers         int32     `json:"numContainers" xml:"numContainers"`
	UsedMemoryMB          int64     `json:"usedMemoryMB" xml:"usedMemoryMB"`
	AvailMemoryMB         int64     `json:"availMemoryMB" xml:"availMemoryMB"`
	UsedVirtualCores      int64     `json:"usedVirtualCores" xml:"usedVirtualCores"`
	AvailableVirtualCores int64     `json:"availableVirtualCores" xml:"availableVirtualCores"`
	NodeLabels            []string  `json:"nodeLabels,omitempty" xml:"nodeLabels"`
	UsedResource          resources `json:"usedResource" xml:"usedResource"`
	AvailableResource     resources `json:"availableResource" xml:"availableResource"`
	TotalResource         resources `json:"totalResource" xml:"totalResource"`
}

func describeNode(n *stintv1.Node, now time.Time) nodeInfo {
	total, used := offered(n.GetCapacity()), taken(n.GetUsed(), 1)
	free := total.minus(used)
	if n.GetSilentSince() != nil {
		now = n.GetSilentSince().AsTime()
	}
	info := nodeInfo{
		Rack:  "/" + strings.TrimPrefix(cmp.Or(n.GetAttributes()["rack"], "default-rack"), "/"),
		State: nodeState(n.GetConnected(), n.GetMaintenance()),
		ID:    n.GetName() + nodePort, NodeHostName: n.GetName(), Version: hadoopVersion,
		LastHealthUpdate: now.UnixMilli(), HealthReport: strings.Join(n.GetNotes(), "; "), NumContainers: n.GetTasks(),
		UsedMemoryMB: used.Memory, AvailMemoryMB: free.Memory, UsedVirtualCores: used.VCores, AvailableVirtualCores: free.VCores,
		UsedResource: used, AvailableResource: free, TotalResource: total,
	}
	if n.GetPool() != "" {
		info.NodeLabels = []string{n.GetPool()}
	}
	return info
}

func (c *call) nodes(ctx context.Context) error {
	states, err := c.choices("states", nodeStateNames)
	if err != nil {
		return err
	}
	return replyList(c, "nodes", "node", func(yield func([]nodeInfo, error) bool) {
		var page []nodeInfo
		for request := (&stintv1.ListNodesRequest{PageSize: pageSize}); ; {
			response, err := c.api.Nodes.ListNodes(ctx, request)
			now := time.Now()
			page = slices.Grow(page[:0], len(response.GetNodes()))
			for _, n := range response.GetNodes() {
				if admits(states, nodeState(n.GetConnected(), n.GetMaintenance())) {
					page = append(page, describeNode(n, now))
				}
			}
			if request.PageToken = response.GetNextPageToken(); !yield(page, err) || request.GetPageToken() == "" {
				return
			}
		}
	})
}

func (c *call) node(ctx context.Context) error {
	response, err := c.api.Nodes.GetNode(ctx, &stintv1.GetNodeRequest{Name: strings.TrimSuffix(c.r.PathValue("id"), nodePort)})
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, "node", describeNode(response.GetNode(), time.Now()))
}
