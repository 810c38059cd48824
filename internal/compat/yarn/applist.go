package yarn

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

var (
	appParameters = []string{
		"state", "states", "finalStatus", "user", "queue", "name", "limit", "applicationTypes", "applicationTags", "deSelects",
		"startedTimeBegin", "startedTimeEnd", "finishedTimeBegin", "finishedTimeEnd",
	}
	appStateNames    = []string{"NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"}
	finalStatusNames = []string{"UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED"}
	// deselectable are the fields that a client may ask to go without. No answer has them.
	deselectable = []string{"RESOURCEREQUESTS", "TIMEOUTS", "APPNODELABELEXPRESSION", "AMNODELABELEXPRESSION", "RESOURCEINFO"}
)

// appFilter is the query of a list of applications.
type appFilter struct {
	// request holds the filters that the server can apply.
	request           *stintv1.ListJobsRequest
	name              string
	types, tags       []string
	started, finished span
	limit             int64
}

// span is a range of milliseconds, with both its ends.
type span struct{ begin, end int64 }

func (s span) holds(at int64) bool { return s.begin <= at && at <= s.end }

func (c *call) number(parameter string, unset, least int64) (int64, error) {
	text := strings.TrimSpace(c.query.Get(parameter))
	if text == "" {
		return unset, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < least {
		return 0, badRequest("%s is %.40q; give a whole number of %d or more", parameter, text, least)
	}
	return number, nil
}

func (c *call) span(name string) (span, error) {
	begin, beginErr := c.number(name+"Begin", 0, 0)
	end, endErr := c.number(name+"End", math.MaxInt64, 0)
	err := cmp.Or(beginErr, endErr)
	if err == nil && end < begin {
		err = badRequest("%sEnd is before %[1]sBegin; swap them", name)
	}
	return span{begin, end}, err
}

func (c *call) appFilter() (*appFilter, error) {
	states, statesErr := c.choices("states", appStateNames)
	state, stateErr := c.choices("state", appStateNames)
	finals, finalsErr := c.choices("finalStatus", finalStatusNames)
	_, deselectErr := c.choices("deSelects", deselectable)
	started, startedErr := c.span("startedTime")
	finished, finishedErr := c.span("finishedTime")
	limit, limitErr := c.number("limit", math.MaxInt64, 1)
	if err := cmp.Or(statesErr, stateErr, finalsErr, deselectErr, startedErr, finishedErr, limitErr); err != nil {
		return nil, err
	}
	f := &appFilter{
		name: c.query.Get("name"), types: c.list("applicationTypes"), tags: c.list("applicationTags"), started: started, finished: finished, limit: limit,
	}
	f.request = &stintv1.ListJobsRequest{User: c.query.Get("user"), Queue: c.query.Get("queue"), Search: f.name, PageSize: int32(min(limit, pageSize))}
	states = append(states, state...)
	for own, named := range appStates {
		// A queue no longer holds what has ended.
		if admits(states, named.state) && admits(finals, named.finalStatus) && (f.request.GetQueue() == "" || named.finalStatus == "UNDEFINED") {
			f.request.States = append(f.request.States, own)
		}
	}
	if len(f.request.GetStates()) == 0 {
		f.limit = 0
	}
	return f, nil
}

func (f *appFilter) admits(app *appInfo) bool {
	among := func(filter []string, value string) bool {
		return len(filter) == 0 || slices.ContainsFunc(filter, func(wanted string) bool { return strings.EqualFold(wanted, value) })
	}
	return (f.name == "" || f.name == app.Name) && among(f.types, app.ApplicationType) && among(f.tags, app.ApplicationTags) &&
		f.started.holds(app.StartedTime) && f.finished.holds(app.FinishedTime)
}

func (c *call) apps(ctx context.Context) error {
	f, err := c.appFilter()
	if err != nil {
		return err
	}
	unpooled, err := c.partition(ctx, "")
	if err != nil {
		return err
	}
	// Only its spec tells a job's pool.
	f.request.WithSpecs = len(unpooled.pools) > 0
	pages := c.jobPages()
	return replyList(c, "apps", "app", func(yield func([]appInfo, error) bool) {
		var page []appInfo
		for {
			response, err := c.api.Jobs.ListJobs(ctx, f.request)
			if connect.CodeOf(err) == connect.CodeNotFound {
				return // a queue that does not exist has no applications
			}
			now := time.Now()
			page = slices.Grow(page[:0], len(response.GetJobs()))
			for _, j := range response.GetJobs() {
				if app := describeApp(j, pages, now); f.limit > 0 && f.admits(&app) {
					err = cmp.Or(err, c.measure(ctx, &app, j))
					page = append(page, app)
					f.limit--
				}
			}
			f.request.PageToken, f.request.PageSize = response.GetNextPageToken(), pageSize
			if !yield(page, err) || f.request.GetPageToken() == "" || f.limit == 0 {
				return
			}
		}
	})
}

func (c *call) appStatistics(ctx context.Context) error {
	states, err := c.choices("states", appStateNames)
	if err != nil {
		return err
	}
	kind := "*"
	if kinds := c.list("applicationTypes"); len(kinds) > 1 {
		return badRequest("applicationTypes has %d types; give at most one", len(kinds))
	} else if len(kinds) == 1 {
		kind = strings.ToLower(kinds[0])
	}
	counts, err := c.countJobs(ctx, kind)
	if err != nil {
		return err
	}
	type statistic struct {
		State string `json:"state" xml:"state"`
		Type  string `json:"type" xml:"type"`
		Count int32  `json:"count" xml:"count"`
	}
	var items []statistic
	for _, state := range appStateNames {
		item := statistic{State: state, Type: kind}
		for own, named := range appStates {
			if named.state == state {
				item.Count += counts[own]
			}
		}
		if admits(states, state) {
			items = append(items, item)
		}
	}
	return replyItems(c, "appStatInfo", "statItem", items...)
}

// countJobs counts the jobs of a kind, or with * of all, by their state.
func (c *call) countJobs(ctx context.Context, kind string) (map[string]int32, error) {
	if kind == "*" {
		status, err := c.api.Status.GetStatus(ctx, &stintv1.GetStatusRequest{CountJobs: true})
		return status.GetJobsByState(), err
	}
	counts := map[string]int32{}
	for request := (&stintv1.ListJobsRequest{Kind: kind, PageSize: pageSize}); ; {
		response, err := c.api.Jobs.ListJobs(ctx, request)
		if connect.CodeOf(err) == connect.CodeInvalidArgument {
			return nil, nil // a type such as mapreduce has no applications
		}
		for _, j := range response.GetJobs() {
			counts[j.GetState()]++
		}
		if request.PageToken = response.GetNextPageToken(); request.GetPageToken() == "" {
			return counts, err
		}
	}
}
