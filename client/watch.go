package client

import (
	"context"
	"errors"
	"io"
	"iter"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

// FollowJob yields a job now and whenever it has changed. Like the other
// watches it resumes by itself on another server, and ends after yielding an error.
func (c *Client) FollowJob(ctx context.Context, job string) iter.Seq2[*stintv1.Job, error] {
	return watch(ctx, c.WatchJob, &stintv1.WatchJobRequest{Job: job},
		func(_ *stintv1.WatchJobRequest, response *stintv1.WatchJobResponse) *stintv1.Job {
			return response.GetJob()
		})
}

// FollowTasks yields a job's tasks and then their changes. On resuming it
// starts afresh, with a response whose First is set.
func (c *Client) FollowTasks(ctx context.Context, job string) iter.Seq2[*stintv1.WatchTasksResponse, error] {
	return watch(ctx, c.WatchTasks, &stintv1.WatchTasksRequest{Job: job},
		func(_ *stintv1.WatchTasksRequest, response *stintv1.WatchTasksResponse) *stintv1.WatchTasksResponse {
			return response
		})
}

// Summaries yields the messages of SummarizeJobs. If its server fails it starts
// afresh, with a response whose First is set.
func (c *Client) Summaries(ctx context.Context, request *stintv1.SummarizeJobsRequest) iter.Seq2[*stintv1.SummarizeJobsResponse, error] {
	return watch(ctx, c.SummarizeJobs, request,
		func(_ *stintv1.SummarizeJobsRequest, response *stintv1.SummarizeJobsResponse) *stintv1.SummarizeJobsResponse {
			return response
		})
}

// FollowUpdate yields an update until it has ended. An id of 0 means the job's newest.
func (c *Client) FollowUpdate(ctx context.Context, job string, id uint64) iter.Seq2[*stintv1.Update, error] {
	return watch(ctx, c.WatchUpdate, &stintv1.WatchUpdateRequest{Job: job, Id: id},
		func(next *stintv1.WatchUpdateRequest, response *stintv1.WatchUpdateResponse) *stintv1.Update {
			next.Id = response.GetUpdate().GetId()
			return response.GetUpdate()
		})
}

// Events yields events in order, each once.
func (c *Client) Events(ctx context.Context, request *stintv1.StreamEventsRequest) iter.Seq2[*stintv1.StreamEventsResponse, error] {
	return watch(ctx, c.StreamEvents, request,
		func(next *stintv1.StreamEventsRequest, response *stintv1.StreamEventsResponse) *stintv1.StreamEventsResponse {
			next.After, next.OnlyNew = response.GetCursor(), false
			return response
		})
}

// Notices yields the caller's notices in order, each once.
func (c *Client) Notices(ctx context.Context, request *stintv1.StreamNoticesRequest) iter.Seq2[*stintv1.StreamNoticesResponse, error] {
	return watch(ctx, c.StreamNotices, request,
		func(next *stintv1.StreamNoticesRequest, response *stintv1.StreamNoticesResponse) *stintv1.StreamNoticesResponse {
			next.After, next.OnlyNew = response.GetCursor(), false
			return response
		})
}

// Logs yields a task's output, each byte once. A response may have no data.
func (c *Client) Logs(ctx context.Context, request *stintv1.StreamLogsRequest) iter.Seq2[*stintv1.StreamLogsResponse, error] {
	return watch(ctx, c.StreamLogs, request,
		func(next *stintv1.StreamLogsRequest, response *stintv1.StreamLogsResponse) *stintv1.StreamLogsResponse {
			next.Task, next.Job, next.Instance = response.GetTask(), "", 0
			switch {
			case len(response.GetData()) == 0:
			case response.GetStderr():
				next.StderrFrom = new(response.GetEnd())
			default:
				next.StdoutFrom = new(response.GetEnd())
			}
			return response
		})
}

type receiver[Response any] interface {
	Receive() (*Response, error)
	Close() error
}

// watch yields what take makes of each response, and reopens a stream that
// breaks. take also moves the request on to where the stream would resume.
func watch[Request proto.Message, Response, Item any, Stream receiver[Response]](
	ctx context.Context, open func(context.Context, Request) (Stream, error), first Request, take func(Request, *Response) *Item,
) iter.Seq2[*Item, error] {
	return func(yield func(*Item, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		next := copyOf(first)
		for resumed := context.WithValue(ctx, resuming{}, true); ; ctx = resumed {
			stream, err := open(ctx, next)
			if err != nil {
				yield(nil, err)
				return
			}
			received := false
			response, err := stream.Receive()
			for ; err == nil && yield(take(next, response), nil); response, err = stream.Receive() {
				received = true
			}
			broke := connect.CodeOf(err) == connect.CodeUnavailable
			if !broke {
				cancel() // or Close would read the stream to its end
			}
			_ = stream.Close()
			if broke && received { // before that, the transport has done the retrying
				if err = sleep(ctx, longestPause); err == nil {
					continue
				}
			}
			if err != nil && (broke || !errors.Is(err, io.EOF)) {
				yield(nil, err)
			}
			return
		}
	}
}
