package client

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

// Jobs yields the jobs of every page. Like the other iterators it ends after
// yielding an error, and takes a nil request as an empty one.
func (c *Client) Jobs(ctx context.Context, request *stintv1.ListJobsRequest) iter.Seq2[*stintv1.Job, error] {
	return pages(ctx, c.ListJobs, request, (*stintv1.ListJobsResponse).GetJobs)
}

// Tasks yields the tasks of every page.
func (c *Client) Tasks(ctx context.Context, request *stintv1.ListTasksRequest) iter.Seq2[*stintv1.Task, error] {
	return pages(ctx, c.ListTasks, request, (*stintv1.ListTasksResponse).GetTasks)
}

// Nodes yields the nodes of every page.
func (c *Client) Nodes(ctx context.Context, request *stintv1.ListNodesRequest) iter.Seq2[*stintv1.Node, error] {
	return pages(ctx, c.ListNodes, request, (*stintv1.ListNodesResponse).GetNodes)
}

// Reservations yields the reservations of every page.
func (c *Client) Reservations(ctx context.Context, request *stintv1.ListReservationsRequest) iter.Seq2[*stintv1.Reservation, error] {
	return pages(ctx, c.ListReservations, request, (*stintv1.ListReservationsResponse).GetReservations)
}

// Roles yields the roles of every page.
func (c *Client) Roles(ctx context.Context, request *stintv1.ListRolesRequest) iter.Seq2[*stintv1.Role, error] {
	return pages(ctx, c.ListRoles, request, (*stintv1.ListRolesResponse).GetRoles)
}

// Updates yields the updates of every page.
func (c *Client) Updates(ctx context.Context, request *stintv1.ListUpdatesRequest) iter.Seq2[*stintv1.Update, error] {
	return pages(ctx, c.ListUpdates, request, (*stintv1.ListUpdatesResponse).GetUpdates)
}

// CronJobs yields the cron jobs of every page.
func (c *Client) CronJobs(ctx context.Context, request *stintv1.ListCronJobsRequest) iter.Seq2[*stintv1.CronJob, error] {
	return pages(ctx, c.ListCronJobs, request, (*stintv1.ListCronJobsResponse).GetCronJobs)
}

// Volumes yields the volumes of every page.
func (c *Client) Volumes(ctx context.Context, request *stintv1.ListVolumesRequest) iter.Seq2[*stintv1.Volume, error] {
	return pages(ctx, c.ListVolumes, request, (*stintv1.ListVolumesResponse).GetVolumes)
}

// Tokens yields the tokens of every page.
func (c *Client) Tokens(ctx context.Context, request *stintv1.ListTokensRequest) iter.Seq2[*stintv1.Token, error] {
	return pages(ctx, c.ListTokens, request, (*stintv1.ListTokensResponse).GetTokens)
}

// AuditRecords yields the audit records of every page.
func (c *Client) AuditRecords(ctx context.Context, request *stintv1.ListAuditRecordsRequest) iter.Seq2[*stintv1.AuditRecord, error] {
	return pages(ctx, c.ListAuditRecords, request, (*stintv1.ListAuditRecordsResponse).GetRecords)
}

// Collect gathers all that an iterator yields, up to its error.
func Collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

func pages[Request proto.Message, Response interface{ GetNextPageToken() string }, Item any](
	ctx context.Context, list func(context.Context, Request) (Response, error), first Request, items func(Response) []*Item,
) iter.Seq2[*Item, error] {
	return func(yield func(*Item, error) bool) {
		request := copyOf(first)
		pageToken := request.ProtoReflect().Descriptor().Fields().ByName("page_token")
		for {
			response, err := list(ctx, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range items(response) {
				if !yield(item, nil) {
					return
				}
			}
			if response.GetNextPageToken() == "" {
				return
			}
			request.ProtoReflect().Set(pageToken, protoreflect.ValueOfString(response.GetNextPageToken()))
		}
	}
}

// copyOf returns a request that may be changed, even for a nil one.
func copyOf[Request proto.Message](request Request) Request {
	copied := request.ProtoReflect().New().Interface()
	proto.Merge(copied, request)
	return copied.(Request)
}
