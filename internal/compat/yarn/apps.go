package yarn

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
)

// appStates holds what each state of a job is called in YARN.
var appStates = map[string]struct{ state, finalStatus string }{
	"SCHEDULED": {"SUBMITTED", "UNDEFINED"},
	"PENDING":   {"ACCEPTED", "UNDEFINED"},
	"RUNNING":   {"RUNNING", "UNDEFINED"},
	"STOPPING":  {"RUNNING", "UNDEFINED"},
	"SUCCEEDED": {"FINISHED", "SUCCEEDED"},
	"FAILED":    {"FAILED", "FAILED"},
	"KILLED":    {"KILLED", "KILLED"},
	"CANCELLED": {"KILLED", "KILLED"},
}

type appInfo struct {
	ID                   string  `json:"id" xml:"id"`
	User                 string  `json:"user" xml:"user"`
	Name                 string  `json:"name" xml:"name"`
	Queue                string  `json:"queue" xml:"queue"`
	State                string  `json:"state" xml:"state"`
	FinalStatus          string  `json:"finalStatus" xml:"finalStatus"`
	Progress             float32 `json:"progress" xml:"progress"`
	TrackingUI           string  `json:"trackingUI" xml:"trackingUI"`
	TrackingURL          string  `json:"trackingUrl" xml:"trackingUrl"`
	Diagnostics          string  `json:"diagnostics" xml:"diagnostics"`
	ClusterID            int64   `json:"clusterId" xml:"clusterId"`
	ApplicationType      string  `json:"applicationType" xml:"applicationType"`
	ApplicationTags      string  `json:"applicationTags" xml:"applicationTags"`
	Priority             int32   `json:"priority" xml:"priority"`
	StartedTime          int64   `json:"startedTime" xml:"startedTime"`
	FinishedTime         int64   `json:"finishedTime" xml:"finishedTime"`
	ElapsedTime          int64   `json:"elapsedTime" xml:"elapsedTime"`
	AllocatedMB          int64   `json:"allocatedMB" xml:"allocatedMB"`
	AllocatedVCores      int64   `json:"allocatedVCores" xml:"allocatedVCores"`
	RunningContainers    int32   `json:"runningContainers" xml:"runningContainers"`
	UnmanagedApplication bool    `json:"unmanagedApplication" xml:"unmanagedApplication"`
	*AppUse
}

// AppUse is what only a list shows, as it takes a read of the queues that costs more than that of one job.
// It is exported for the encoders' sake.
type AppUse struct {
	QueueUsage   float32 `json:"queueUsagePercentage" xml:"queueUsagePercentage"`
	ClusterUsage float32 `json:"clusterUsagePercentage" xml:"clusterUsagePercentage"`
}

// appID holds the start of the job's run where YARN has that of the cluster, so
// that the id of one run can never kill the next.
func appID(j *stintv1.Job) string {
	number := strconv.FormatUint(j.GetNumber(), 10)
	return "application_" + strconv.FormatInt(j.GetCreated().AsTime().UnixMilli(), 10) + "_" + "000"[min(len(number)-1, 3):] + number
}

// jobPages returns the address of the web page's jobs, under the name that the caller used.
// Loopback is always served in plain, while a request that was forwarded always comes over TLS.
func (c *call) jobPages() string {
	if apiserver.IsLoopbackHost(c.r.Host) {
		return "http://" + c.r.Host + "/#/jobs/"
	}
	return "https://" + c.r.Host + "/#/jobs/"
}

// measure gives an application its shares of its queue's guarantee and of its pool.
func (c *call) measure(ctx context.Context, app *appInfo, j *stintv1.Job) error {
	if app.AppUse = new(AppUse); app.RunningContainers == 0 {
		return nil
	}
	p, err := c.partition(ctx, j.GetSpec().GetPool())
	if err == nil {
		tasks := float32(app.RunningContainers)
		app.QueueUsage, app.ClusterUsage = tasks*mostUsed(j.GetResources(), p.live[j.GetQueue()].GetGuarantee()), tasks*mostUsed(j.GetResources(), p.total)
	}
	return err
}

func describeApp(j *stintv1.Job, pages string, now time.Time) appInfo {
	states, started := appStates[j.GetState()], j.GetCreated().AsTime().UnixMilli()
	placed, _ := containers(j.GetTasks())
	held := taken(j.GetResources(), placed)
	info := appInfo{
		ID: appID(j), User: j.GetUser(), Name: j.GetJob(), Queue: j.GetQueue(), State: states.state, FinalStatus: states.finalStatus,
		Progress:   min(100, 100*float32(j.GetSucceeded()+j.GetFailed())/float32(max(j.GetInstances(), 1))),
		TrackingUI: "ApplicationMaster", TrackingURL: pages + j.GetJob(), Diagnostics: j.GetMessage(), ClusterID: started,
		ApplicationType: strings.ToUpper(j.GetKind()), ApplicationTags: j.GetTier(), Priority: j.GetPriority(),
		StartedTime: started, ElapsedTime: max(now.UnixMilli()-started, 0),
		AllocatedMB: held.Memory, AllocatedVCores: held.VCores, RunningContainers: placed,
	}
	if j.GetEnded() != nil {
		info.FinishedTime = j.GetEnded().AsTime().UnixMilli()
		info.Progress, info.ElapsedTime, info.TrackingUI = 100, info.FinishedTime-started, "History"
	}
	return info
}

// job returns the job that the request's path names, with its spec.
func (c *call) job(ctx context.Context) (*stintv1.Job, error) {
	id := c.r.PathValue("id")
	rest, prefixed := strings.CutPrefix(id, "application_")
	first, second, _ := strings.Cut(rest, "_")
	started, startErr := strconv.ParseInt(first, 10, 64)
	number, numberErr := strconv.ParseUint(second, 10, 64)
	if !prefixed || startErr != nil || numberErr != nil {
		return nil, badRequest("%.80q is not an application's id, such as application_1700000000000_0001", id)
	}
	// Number 0 would be a request without one.
	if number > 0 {
		response, err := c.api.Jobs.GetJob(ctx, &stintv1.GetJobRequest{Number: number})
		if err != nil && connect.CodeOf(err) != connect.CodeNotFound {
			return nil, err
		} else if err == nil && response.GetJob().GetCreated().AsTime().UnixMilli() == started {
			response.Job.Spec = response.GetSpec()
			return response.GetJob(), nil
		}
	}
	return nil, errorf(http.StatusNotFound, "app with id: %.80s not found", id)
}

func (c *call) app(ctx context.Context) error {
	j, err := c.job(ctx)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, "app", describeApp(j, c.jobPages(), time.Now()))
}

// appAttempts shows a job's run as its only attempt, since running it again gives it a new id.
func (c *call) appAttempts(ctx context.Context) error {
	j, err := c.job(ctx)
	if err != nil {
		return err
	}
	type attempt struct {
		ID           int    `json:"id" xml:"id"`
		StartTime    int64  `json:"startTime" xml:"startTime"`
		FinishedTime int64  `json:"finishedTime" xml:"finishedTime"`
		LogsLink     string `json:"logsLink" xml:"logsLink"`
		AttemptID    string `json:"appAttemptId" xml:"appAttemptId"`
	}
	app := describeApp(j, c.jobPages(), time.Now())
	return replyItems(c, "appAttempts", "appAttempt", attempt{1, app.StartedTime, app.FinishedTime, app.TrackingURL, attemptID(j)})
}

func (c *call) submit(context.Context) error {
	c.w.Header().Set("Allow", http.MethodGet)
	return errorf(http.StatusMethodNotAllowed, "Hadoop applications do not run on Stint; submit a job with `stint apply`")
}

func (c *call) appState(ctx context.Context) error {
	j, err := c.job(ctx)
	if err != nil {
		return err
	}
	return c.replyState(http.StatusOK, j)
}

func (c *call) replyState(status int, j *stintv1.Job) error {
	return c.replyBare(status, "appstate", struct {
		State string `json:"state" xml:"state"`
	}{appStates[j.GetState()].state})
}

// readEdit returns the job that the path names, and fields of the body, which is the element root.
func (c *call) readEdit(ctx context.Context, root string, names ...string) (*stintv1.Job, []string, error) {
	if _, err := c.api.Authenticate(ctx); err != nil {
		return nil, nil, err
	}
	body, release, err := c.read(root)
	if err != nil {
		return nil, nil, err
	}
	defer release()
	fields, err := body.fields(names...)
	if err != nil {
		return nil, nil, err
	}
	j, err := c.job(ctx)
	return j, fields, err
}

func (c *call) changeAppState(ctx context.Context) error {
	j, fields, err := c.readEdit(ctx, "appstate", "state")
	if err != nil {
		return err
	}
	if target := strings.ToUpper(strings.TrimSpace(fields[0])); target != "KILLED" {
		if target == appStates[j.GetState()].state {
			return c.replyState(http.StatusOK, j)
		}
		return badRequest("state is %.40q; an application can only be set to KILLED", fields[0])
	}
	if _, err := c.api.Jobs.KillJob(ctx, &stintv1.KillJobRequest{Job: j.GetJob()}); err != nil {
		return err
	}
	if j, err = c.job(ctx); err != nil {
		return err
	} else if j.GetEnded() != nil {
		return c.replyState(http.StatusOK, j)
	}
	c.w.Header().Set("Location", Root+"/apps/"+appID(j)+"/state")
	return c.replyState(http.StatusAccepted, j)
}
