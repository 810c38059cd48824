package yarn

// An application's queue, priority and lifetime are a job's scheduling
// attributes, which change in place.

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

func (c *call) appQueue(ctx context.Context) error {
	j, err := c.job(ctx)
	if err != nil {
		return err
	}
	return c.replyBare(http.StatusOK, "appqueue", struct {
		Queue string `json:"queue" xml:"queue"`
	}{j.GetQueue()})
}

func (c *call) changeAppQueue(ctx context.Context) error {
	j, fields, err := c.readEdit(ctx, "appqueue", "queue")
	if err != nil {
		return err
	}
	queue := strings.TrimSpace(fields[0])
	if queue == "" {
		return badRequest("queue is empty; name a leaf")
	}
	return c.editJob(ctx, &stintv1.EditJobRequest{Job: j.GetJob(), Queue: &queue}, c.appQueue)
}

func (c *call) editJob(ctx context.Context, request *stintv1.EditJobRequest, reply func(context.Context) error) error {
	response, err := c.api.Jobs.EditJob(ctx, request)
	if err != nil {
		return err
	}
	// Hadoop's answers have no place for these.
	for _, warning := range response.GetWarnings() {
		c.w.Header().Add("Warning", "299 stint "+strconv.QuoteToASCII(warning))
	}
	return reply(ctx)
}

func (c *call) appPriority(ctx context.Context) error {
	j, err := c.job(ctx)
	if err != nil {
		return err
	}
	return c.replyBare(http.StatusOK, "applicationpriority", struct {
		Priority int32 `json:"priority" xml:"priority"`
	}{j.GetPriority()})
}

func (c *call) changeAppPriority(ctx context.Context) error {
	j, fields, err := c.readEdit(ctx, "applicationpriority", "priority")
	if err != nil {
		return err
	}
	priority, err := strconv.ParseInt(strings.TrimSpace(fields[0]), 10, 32)
	if err != nil {
		return badRequest("priority is %.40q; give a whole number", fields[0])
	}
	return c.editJob(ctx, &stintv1.EditJobRequest{Job: j.GetJob(), Priority: new(int32(priority))}, c.appPriority)
}

const (
	lifetime     = "LIFETIME"
	expiryLayout = "2006-01-02T15:04:05.000Z0700"
)

type timeoutInfo struct {
	Type      string `json:"type" xml:"type"`
	Expiry    string `json:"expiryTime" xml:"expiryTime"`
	Remaining int64  `json:"remainingTimeInSeconds" xml:"remainingTimeInSeconds"`
}

func checkTimeoutType(name string) error {
	if !strings.EqualFold(strings.TrimSpace(name), lifetime) {
		return badRequest("the type of timeout is %.40q; the only one is %s", name, lifetime)
	}
	return nil
}

// limitCountsFrom returns the start of the job's oldest running task, which is
// the first to reach a time limit, or now if none runs.
func (c *call) limitCountsFrom(ctx context.Context, j *stintv1.Job) (time.Time, error) {
	oldest := time.Now()
	for request := (&stintv1.ListTasksRequest{Job: j.GetJob(), States: []string{"STARTING", "RUNNING", "PARTITIONED"}, PageSize: pageSize}); ; {
		response, err := c.api.Tasks.ListTasks(ctx, request)
		for _, task := range response.GetTasks() {
			if started := task.GetStarted(); started != nil && started.AsTime().Before(oldest) {
				oldest = started.AsTime()
			}
		}
		if request.PageToken = response.GetNextPageToken(); request.GetPageToken() == "" {
			return oldest, err
		}
	}
}

func (c *call) timeout(ctx context.Context) (timeoutInfo, error) {
	j, err := c.job(ctx)
	limit := j.GetSpec().GetTimeLimit().AsDuration()
	if err != nil || limit == 0 {
		return timeoutInfo{lifetime, "UNLIMITED", -1}, err
	}
	expiry := j.GetEnded().AsTime()
	if j.GetEnded() == nil {
		expiry, err = c.limitCountsFrom(ctx, j)
		expiry = expiry.Add(limit)
	}
	return timeoutInfo{lifetime, expiry.UTC().Format("2006-01-02T15:04:05.000-0700"), int64(max(time.Until(expiry), 0).Seconds())}, err
}

func (c *call) appTimeouts(ctx context.Context) error {
	timeout, err := c.timeout(ctx)
	if err != nil {
		return err
	}
	return replyItems(c, "timeouts", "timeout", timeout)
}

func (c *call) appTimeout(ctx context.Context) error {
	if err := checkTimeoutType(c.r.PathValue("type")); err != nil {
		return err
	}
	return c.replyTimeout(ctx)
}

func (c *call) replyTimeout(ctx context.Context) error {
	timeout, err := c.timeout(ctx)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, "timeout", timeout)
}

func (c *call) changeAppTimeout(ctx context.Context) error {
	// A client may send back what it read, in which the remaining time only repeats the expiry.
	j, fields, err := c.readEdit(ctx, "timeout", "type", "expiryTime", "remainingTimeInSeconds")
	if err != nil {
		return err
	}
	if err := checkTimeoutType(fields[0]); err != nil {
		return err
	}
	expiry, err := time.Parse(expiryLayout, strings.TrimSpace(fields[1]))
	if err != nil || !expiry.After(time.Now()) {
		return badRequest("expiryTime is %.60q; give a time to come, written as 2030-01-31T23:59:00.000+0100", fields[1])
	}
	from, err := c.limitCountsFrom(ctx, j)
	if err != nil {
		return err
	}
	return c.editJob(ctx, &stintv1.EditJobRequest{Job: j.GetJob(), TimeLimit: durationpb.New(expiry.Sub(from).Round(time.Millisecond))}, c.replyTimeout)
}
