package yarn

// An application's one attempt is its job's run, and the attempt's containers are the tasks that have a node.

import (
	"context"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

func attemptID(j *stintv1.Job) string {
	return "appattempt" + strings.TrimPrefix(appID(j), "application") + "_000001"
}

// containerPrefix is followed by the number of a task, in at least six digits.
func containerPrefix(j *stintv1.Job) string {
	return "container" + strings.TrimPrefix(appID(j), "application") + "_01_"
}

// attempt returns the job whose attempt the request's path names.
func (c *call) attempt(ctx context.Context) (*stintv1.Job, error) {
	j, err := c.job(ctx)
	if id := c.r.PathValue("attempt"); err == nil && id != attemptID(j) {
		return nil, errorf(http.StatusNotFound, "app attempt with id: %.80s not found", id)
	}
	return j, err
}

func (c *call) appAttempt(ctx context.Context) error {
	j, err := c.attempt(ctx)
	if err != nil {
		return err
	}
	app := describeApp(j, c.jobPages(), time.Now())
	if app.State == "ACCEPTED" {
		app.State = "SCHEDULED"
	}
	return c.replyBare(http.StatusOK, "appAttempt", struct {
		ID           string `json:"appAttemptId" xml:"appAttemptId"`
		State        string `json:"appAttemptState" xml:"appAttemptState"`
		TrackingURL  string `json:"trackingUrl" xml:"trackingUrl"`
		Diagnostics  string `json:"diagnosticsInfo" xml:"diagnosticsInfo"`
		StartedTime  int64  `json:"startedTime" xml:"startedTime"`
		FinishedTime int64  `json:"finishedTime" xml:"finishedTime"`
	}{attemptID(j), app.State, app.TrackingURL, app.Diagnostics, app.StartedTime, app.FinishedTime})
}

type containerInfo struct {
	ID              string `json:"containerId" xml:"containerId"`
	AllocatedMB     int64  `json:"allocatedMB" xml:"allocatedMB"`
	AllocatedVCores int64  `json:"allocatedVCores" xml:"allocatedVCores"`
	AssignedNode    string `json:"assignedNodeId" xml:"assignedNodeId"`
	Node            string `json:"nodeId" xml:"nodeId"`
	Priority        int32  `json:"priority" xml:"priority"`
	StartedTime     int64  `json:"startedTime" xml:"startedTime"`
	ElapsedTime     int64  `json:"elapsedTime" xml:"elapsedTime"`
	State           string `json:"containerState" xml:"containerState"`
	LogURL          string `json:"logUrl" xml:"logUrl"`
}

// placedStates are those of a task that is a container. The ResourceManager forgets one that has ended.
func placedStates() []string {
	return []string{"ASSIGNED", "STARTING", "RUNNING", "PARTITIONED", "PREEMPTING", "RESTARTING", "DRAINING", "KILLING"}
}

func (c *call) describeContainer(j *stintv1.Job, task *stintv1.Task) containerInfo {
	resources := j.GetResources()
	for _, g := range j.GetGroups() {
		if g.GetName() == task.GetGroup() {
			resources = g.GetResources()
		}
	}
	held, placed, number := taken(resources, 1), task.GetPlaced().AsTime(), strings.TrimPrefix(task.GetId(), "t")
	return containerInfo{
		ID: containerPrefix(j) + strings.Repeat("0", max(6-len(number), 0)) + number, AllocatedMB: held.Memory, AllocatedVCores: held.VCores,
		AssignedNode: task.GetNode() + ":0", Node: task.GetNode() + ":0", Priority: j.GetPriority(),
		StartedTime: placed.UnixMilli(), ElapsedTime: max(time.Since(placed).Milliseconds(), 0), State: "RUNNING", LogURL: c.jobPages() + j.GetJob(),
	}
}

func (c *call) containers(ctx context.Context) error {
	j, err := c.attempt(ctx)
	if err != nil {
		return err
	}
	var list struct {
		Containers []containerInfo `json:"container,omitempty" xml:"container"`
	}
	for request := (&stintv1.ListTasksRequest{Job: j.GetJob(), States: placedStates(), PageSize: pageSize}); ; {
		response, err := c.api.Tasks.ListTasks(ctx, request)
		if err != nil {
			return err
		}
		for _, task := range response.GetTasks() {
			list.Containers = append(list.Containers, c.describeContainer(j, task))
		}
		if len(list.Containers) > maxContainers {
			return badRequest("the application has more than %d containers; list them with `stint task list`", maxContainers)
		} else if request.PageToken = response.GetNextPageToken(); request.GetPageToken() == "" {
			return c.replyBare(http.StatusOK, "containers", list)
		}
	}
}

// maxContainers bounds a list, which is made whole.
const maxContainers = 20_000

func (c *call) container(ctx context.Context) error {
	j, err := c.attempt(ctx)
	if err != nil {
		return err
	}
	id := c.r.PathValue("container")
	if number, ofJob := strings.CutPrefix(id, containerPrefix(j)); ofJob {
		found, err := c.api.Tasks.GetTask(ctx, &stintv1.GetTaskRequest{Id: "t" + strings.TrimLeft(number, "0")})
		if task := found.GetTask(); task.GetJob() == j.GetJob() && admits(placedStates(), task.GetState()) {
			return c.replyBare(http.StatusOK, "container", c.describeContainer(j, task))
		} else if code := connect.CodeOf(err); err != nil && code != connect.CodeNotFound && code != connect.CodeInvalidArgument {
			return err
		}
	}
	return errorf(http.StatusNotFound, "container with id: %.80s not found", id)
}
