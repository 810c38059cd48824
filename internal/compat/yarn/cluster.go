package yarn

import (
	"context"
	"math"
	"net/http"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// hadoopVersion is the release whose API this follows. Clients choose by it what to send.
const hadoopVersion = "3.4.0"

type clusterInfo struct {
	ID                          int64  `json:"id" xml:"id"`
	StartedOn                   int64  `json:"startedOn" xml:"startedOn"`
	State                       string `json:"state" xml:"state"`
	HAState                     string `json:"haState" xml:"haState"`
	ResourceManagerVersion      string `json:"resourceManagerVersion" xml:"resourceManagerVersion"`
	ResourceManagerBuildVersion string `json:"resourceManagerBuildVersion" xml:"resourceManagerBuildVersion"`
	HadoopVersion               string `json:"hadoopVersion" xml:"hadoopVersion"`
	HadoopBuildVersion          string `json:"hadoopBuildVersion" xml:"hadoopBuildVersion"`
}

func (c *call) info(ctx context.Context) error {
	status, err := c.api.Status.GetStatus(ctx, &stintv1.GetStatusRequest{})
	if err != nil {
		return err
	}
	started, build := c.started.UnixMilli(), hadoopVersion+" as served by Stint "+status.GetVersion()
	return c.reply(http.StatusOK, "clusterInfo", clusterInfo{
		ID: started, StartedOn: started, State: "STARTED", HAState: "ACTIVE",
		ResourceManagerVersion: hadoopVersion, ResourceManagerBuildVersion: build, HadoopVersion: hadoopVersion, HadoopBuildVersion: build,
	})
}

// resources is an amount in YARN's whole numbers.
type resources struct {
	Memory int64 `json:"memory" xml:"memory"`
	VCores int64 `json:"vCores" xml:"vCores"`
}

// taken rounds up, so that a fraction of a cpu does not show as none.
func taken(amounts map[string]float64, times int32) resources {
	whole := func(name string) int64 { return (int64(math.Round(amounts[name]*1000))*int64(times) + 999) / 1000 }
	return resources{whole(resource.Mem), whole(resource.CPUs)}
}

func offered(amounts map[string]float64) resources {
	return resources{int64(amounts[resource.Mem]), int64(amounts[resource.CPUs])}
}

func (r resources) minus(other resources) resources {
	return resources{max(r.Memory-other.Memory, 0), max(r.VCores-other.VCores, 0)}
}

// containers divides counts of tasks by state into those on nodes and the rest.
func containers(tasks map[string]int32) (allocated, pending int32) {
	for _, count := range tasks {
		allocated += count
	}
	pending = tasks[job.Pending.String()]
	return allocated - pending - tasks[job.Throttled.String()], pending
}

type clusterMetrics struct {
	AppsSubmitted         int32 `json:"appsSubmitted" xml:"appsSubmitted"`
	AppsCompleted         int32 `json:"appsCompleted" xml:"appsCompleted"`
	AppsPending           int32 `json:"appsPending" xml:"appsPending"`
	AppsRunning           int32 `json:"appsRunning" xml:"appsRunning"`
	AppsFailed            int32 `json:"appsFailed" xml:"appsFailed"`
	AppsKilled            int32 `json:"appsKilled" xml:"appsKilled"`
	ReservedMB            int64 `json:"reservedMB" xml:"reservedMB"`
	AvailableMB           int64 `json:"availableMB" xml:"availableMB"`
	AllocatedMB           int64 `json:"allocatedMB" xml:"allocatedMB"`
	PendingMB             int64 `json:"pendingMB" xml:"pendingMB"`
	TotalMB               int64 `json:"totalMB" xml:"totalMB"`
	ReservedVirtualCores  int64 `json:"reservedVirtualCores" xml:"reservedVirtualCores"`
	AvailableVirtualCores int64 `json:"availableVirtualCores" xml:"availableVirtualCores"`
	AllocatedVirtualCores int64 `json:"allocatedVirtualCores" xml:"allocatedVirtualCores"`
	PendingVirtualCores   int64 `json:"pendingVirtualCores" xml:"pendingVirtualCores"`
	TotalVirtualCores     int64 `json:"totalVirtualCores" xml:"totalVirtualCores"`
	ContainersAllocated   int32 `json:"containersAllocated" xml:"containersAllocated"`
	ContainersReserved    int32 `json:"containersReserved" xml:"containersReserved"`
	ContainersPending     int32 `json:"containersPending" xml:"containersPending"`
	TotalNodes            int32 `json:"totalNodes" xml:"totalNodes"`
	ActiveNodes           int32 `json:"activeNodes" xml:"activeNodes"`
	LostNodes             int32 `json:"lostNodes" xml:"lostNodes"`
	UnhealthyNodes        int32 `json:"unhealthyNodes" xml:"unhealthyNodes"`
	DecommissioningNodes  int32 `json:"decommissioningNodes" xml:"decommissioningNodes"`
	DecommissionedNodes   int32 `json:"decommissionedNodes" xml:"decommissionedNodes"`
	RebootedNodes         int32 `json:"rebootedNodes" xml:"rebootedNodes"`
	ShutdownNodes         int32 `json:"shutdownNodes" xml:"shutdownNodes"`
}

func (c *call) metrics(ctx context.Context) error {
	status, err := c.api.Status.GetStatus(ctx, &stintv1.GetStatusRequest{CountJobs: true})
	if err != nil {
		return err
	}
	apps, nodes, submitted := map[string]int32{}, map[string]int32{}, int32(0)
	for state, count := range status.GetJobsByState() {
		apps[appStates[state].state] += count
		submitted += count
	}
	for maintenance, count := range status.GetConnectedByMaintenance() {
		nodes[nodeState(true, maintenance)] += count
	}
	for maintenance, count := range status.GetSilentByMaintenance() {
		nodes[nodeState(false, maintenance)] += count
	}
	total, used, demand := offered(status.GetCapacity()), taken(status.GetUsed(), 1), taken(status.GetDemand(), 1)
	free := total.minus(used)
	allocated, pending := containers(status.GetTasks())
	return c.reply(http.StatusOK, "clusterMetrics", clusterMetrics{
		AppsSubmitted: submitted, AppsCompleted: apps["FINISHED"], AppsPending: apps["ACCEPTED"] + apps["SUBMITTED"],
		AppsRunning: apps["RUNNING"], AppsFailed: apps["FAILED"], AppsKilled: apps["KILLED"],
		AvailableMB: free.Memory, AllocatedMB: used.Memory, PendingMB: demand.Memory, TotalMB: total.Memory,
		AvailableVirtualCores: free.VCores, AllocatedVirtualCores: used.VCores, PendingVirtualCores: demand.VCores, TotalVirtualCores: total.VCores,
		ContainersAllocated: allocated, ContainersPending: pending,
		TotalNodes: status.GetNodes(), ActiveNodes: nodes["RUNNING"], LostNodes: nodes["LOST"],
		DecommissioningNodes: nodes["DECOMMISSIONING"], DecommissionedNodes: nodes["DECOMMISSIONED"],
	})
}
