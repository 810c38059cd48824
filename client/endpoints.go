package client

import (
	"cmp"
	"context"
	"iter"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

// Endpoints yields the endpoints of every page.
func (c *Client) Endpoints(ctx context.Context, request *stintv1.ListEndpointsRequest) iter.Seq2[*stintv1.Endpoint, error] {
	return pages(ctx, c.ListEndpoints, request, (*stintv1.ListEndpointsResponse).GetEndpoints)
}

// FollowEndpoints yields all of a job's endpoints for a port, or for "" every
// port, in order of instance: now, and whenever they may have changed.
func (c *Client) FollowEndpoints(ctx context.Context, job, port string) iter.Seq2[[]*stintv1.Endpoint, error] {
	responses := watch(ctx, c.WatchEndpoints, &stintv1.WatchEndpointsRequest{Job: job, PortName: port},
		func(_ *stintv1.WatchEndpointsRequest, response *stintv1.WatchEndpointsResponse) *stintv1.WatchEndpointsResponse {
			return response
		})
	return func(yield func([]*stintv1.Endpoint, error) bool) {
		var all []*stintv1.Endpoint
		for response, err := range responses {
			if err != nil {
				yield(nil, err)
				return
			}
			if response.GetFirst() {
				all = nil
			}
			if removed := slices.Sorted(slices.Values(response.GetRemovedTasks())); len(removed) > 0 {
				all = slices.DeleteFunc(all, func(e *stintv1.Endpoint) bool {
					_, gone := slices.BinarySearch(removed, e.GetTask())
					return gone
				})
			}
			if all = append(all, response.GetAdded()...); response.GetMore() {
				continue
			}
			slices.SortStableFunc(all, func(a, b *stintv1.Endpoint) int { return cmp.Compare(a.GetInstance(), b.GetInstance()) })
			if !yield(slices.Clone(all), nil) {
				return
			}
		}
	}
}
