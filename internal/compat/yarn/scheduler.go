package yarn

import (
	"context"
	"net/http"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

type queueInfo struct {
	Namespace string `json:"-" xml:"xmlns:xsi,attr,omitempty"`
	Type      string `json:"type,omitempty" xml:"xsi:type,attr,omitempty"`
	QueueName string `json:"queueName" xml:"queueName"`
	QueuePath string `json:"queuePath" xml:"queuePath"`
	State     string `json:"state" xml:"state"`
	Shares
	NumApplications      int32     `json:"numApplications" xml:"numApplications"`
	MaxParallelApps      int       `json:"maxParallelApps" xml:"maxParallelApps"`
	AllocatedContainers  int32     `json:"allocatedContainers" xml:"allocatedContainers"`
	ReservedContainers   int32     `json:"reservedContainers" xml:"reservedContainers"`
	PendingContainers    int32     `json:"pendingContainers" xml:"pendingContainers"`
	ResourcesUsed        resources `json:"resourcesUsed" xml:"resourcesUsed"`
	MinEffectiveCapacity resources `json:"minEffectiveCapacity" xml:"minEffectiveCapacity"`
	MaxEffectiveCapacity resources `json:"maxEffectiveCapacity" xml:"maxEffectiveCapacity"`
	NodeLabels           []string  `json:"nodeLabels,omitempty" xml:"nodeLabels"`
	Capacities           struct {
		ByPartition []partitionShares `json:"queueCapacitiesByPartition" xml:"queueCapacitiesByPartition"`
	} `json:"capacities" xml:"capacities"`
	Resources struct {
		ByPartition []partitionUse `json:"resourceUsagesByPartition" xml:"resourceUsagesByPartition"`
	} `json:"resources" xml:"resources"`
	Queues *children `json:"queues,omitempty" xml:"queues"`
	*LeafInfo
}

// Shares are a queue's percentages in one partition. It is exported for the encoders' sake.
type Shares struct {
	Capacity             float32 `json:"capacity" xml:"capacity"`
	UsedCapacity         float32 `json:"usedCapacity" xml:"usedCapacity"`
	MaxCapacity          float32 `json:"maxCapacity" xml:"maxCapacity"`
	AbsoluteCapacity     float32 `json:"absoluteCapacity" xml:"absoluteCapacity"`
	AbsoluteUsedCapacity float32 `json:"absoluteUsedCapacity" xml:"absoluteUsedCapacity"`
	AbsoluteMaxCapacity  float32 `json:"absoluteMaxCapacity" xml:"absoluteMaxCapacity"`
}

type partitionShares struct {
	PartitionName string `json:"partitionName" xml:"partitionName"`
	Shares
}

type partitionUse struct {
	PartitionName string    `json:"partitionName" xml:"partitionName"`
	Used          resources `json:"used" xml:"used"`
	Pending       resources `json:"pending" xml:"pending"`
}

type children struct {
	Queue []queueInfo `json:"queue" xml:"queue"`
}

// LeafInfo is what only a leaf shows. It is exported for the encoders' sake.
type LeafInfo struct {
	NumActiveApplications  int32   `json:"numActiveApplications" xml:"numActiveApplications"`
	NumPendingApplications int32   `json:"numPendingApplications" xml:"numPendingApplications"`
	NumContainers          int32   `json:"numContainers" xml:"numContainers"`
	MaxApplications        int     `json:"maxApplications" xml:"maxApplications"`
	MaxApplicationsPerUser int     `json:"maxApplicationsPerUser" xml:"maxApplicationsPerUser"`
	UserLimit              float32 `json:"userLimit" xml:"userLimit"`
	UserLimitFactor        float32 `json:"userLimitFactor" xml:"userLimitFactor"`
	PreemptionDisabled     bool    `json:"preemptionDisabled" xml:"preemptionDisabled"`
	DefaultPriority        int32   `json:"defaultPriority" xml:"defaultPriority"`
	DefaultNodeLabel       string  `json:"defaultNodeLabelExpression,omitempty" xml:"defaultNodeLabelExpression,omitempty"`
}

// standing is a partition with each queue's share of it.
type standing struct {
	*partition
	shares []queue.Percentages
}

func (c *call) scheduler(ctx context.Context) error {
	tree, err := c.tree(ctx)
	if err != nil {
		return err
	}
	unpooled, err := c.partition(ctx, "")
	if err != nil {
		return err
	}
	var standings []standing
	for _, name := range slices.Concat([]string{""}, unpooled.pools) {
		p, err := c.partition(ctx, name)
		if err != nil {
			return err
		}
		total, err := wire.ToAmounts("", p.total)
		if err != nil {
			return err
		}
		standings = append(standings, standing{p, tree.Percentages(name, total)})
	}
	root := describeQueue(tree.Root(), standings, queue.NoLimit)
	root.Namespace, root.Type = "http://www.w3.org/2001/XMLSchema-instance", "capacityScheduler"
	return c.reply(http.StatusOK, "scheduler", struct {
		SchedulerInfo queueInfo `json:"schedulerInfo" xml:"schedulerInfo"`
	}{root})
}

func (s standing) sharesOf(q *queue.Queue) Shares {
	live, share, above := s.live[q.Path], s.shares[q.Index], s.shares[0]
	if q.Parent != nil {
		above = s.shares[q.Parent.Index]
	}
	return Shares{
		Capacity: percentOf(share.Guarantee, above.Guarantee), AbsoluteCapacity: percentOf(share.Guarantee, 100*queue.Whole),
		MaxCapacity: percentOf(share.Max, above.Max), AbsoluteMaxCapacity: percentOf(share.Max, 100*queue.Whole),
		UsedCapacity: mostUsed(live.GetUsed(), live.GetGuarantee()), AbsoluteUsedCapacity: mostUsed(live.GetUsed(), s.total),
	}
}

// describeQueue is given the standings, first on the nodes in no pool, and the least limit on jobs among the queue's ancestors.
func describeQueue(q *queue.Queue, standings []standing, maxJobs int) queueInfo {
	live := standings[0].live[q.Path]
	info := queueInfo{
		QueueName: q.Name, QueuePath: q.Path, State: live.GetState(),
		NumApplications: live.GetJobs(), MaxParallelApps: q.MaxRunningJobs,
		AllocatedContainers: live.GetPlacedTasks(), PendingContainers: live.GetPendingTasks(), ResourcesUsed: taken(live.GetUsed(), 1),
		MinEffectiveCapacity: offered(live.GetGuarantee()), MaxEffectiveCapacity: offered(live.GetMaximum()),
	}
	for _, s := range standings {
		if !q.CanUsePool(s.name) {
			continue
		} else if s.name != "" {
			info.NodeLabels = append(info.NodeLabels, s.name)
		}
		there := s.live[q.Path]
		info.Capacities.ByPartition = append(info.Capacities.ByPartition, partitionShares{s.name, s.sharesOf(q)})
		info.Resources.ByPartition = append(info.Resources.ByPartition, partitionUse{s.name, taken(there.GetUsed(), 1), taken(there.GetDemand(), 1)})
	}
	if info.Shares = info.Capacities.ByPartition[0].Shares; q.CanUsePool(queue.Any) {
		info.NodeLabels = []string{queue.Any}
	}
	maxJobs = min(maxJobs, q.MaxJobs)
	if !q.IsLeaf() {
		info.Queues = &children{make([]queueInfo, len(q.Children))}
		for i, child := range q.Children {
			info.Queues.Queue[i] = describeQueue(child, standings, maxJobs)
		}
		return info
	}
	info.Type = "capacitySchedulerLeafQueueInfo"
	info.LeafInfo = &LeafInfo{
		NumActiveApplications: live.GetRunningJobs(), NumPendingApplications: live.GetJobs() - live.GetRunningJobs(),
		NumContainers: live.GetPlacedTasks(), MaxApplications: maxJobs, MaxApplicationsPerUser: maxJobs,
		UserLimit: bound(q.MinUserLimitPercent, 100), UserLimitFactor: bound(q.UserLimitFactor, -1),
		PreemptionDisabled: q.NoPreemption, DefaultPriority: q.DefaultPriority, DefaultNodeLabel: q.DefaultPool,
	}
	return info
}

// percentOf is 0 for a share that is unknown, as amounts are without nodes.
func percentOf(part, whole queue.Decimal) float32 {
	if part <= 0 || whole <= 0 {
		return 0
	}
	return float32(100 * float64(part) / float64(whole))
}

// bound returns a limit on users, or YARN's number for none.
func bound(limit queue.Decimal, none float32) float32 {
	if limit == 0 {
		return none
	}
	return float32(float64(limit) / float64(queue.Whole))
}
