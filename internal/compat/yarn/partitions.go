package yarn

import (
	"context"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/queue"
)

// partition is how the queues stand in one pool, or for the name "" on the nodes that are in none.
type partition struct {
	name  string
	live  map[string]*stintv1.Queue
	total map[string]float64
	// pools are all that the cluster has.
	pools []string
}

// partition reads each at most once for a request.
func (c *call) partition(ctx context.Context, name string) (*partition, error) {
	if known := c.partitions[name]; known != nil {
		return known, nil
	}
	response, err := c.api.Queues.GetQueueTree(ctx, &stintv1.GetQueueTreeRequest{Pool: name})
	if err != nil {
		return nil, err
	}
	p := &partition{name: name, live: make(map[string]*stintv1.Queue, len(response.GetQueues())), pools: response.GetPools()}
	for _, q := range response.GetQueues() {
		p.live[q.GetPath()] = q
	}
	p.total = p.live[queue.RootName].GetMaximum()
	if c.partitions == nil {
		c.partitions = map[string]*partition{}
	}
	c.partitions[name] = p
	return p, nil
}

// mostUsed returns the largest percentage that is used of any resource.
func mostUsed(used, of map[string]float64) float32 {
	most := 0.0
	for name, amount := range used {
		if of[name] > 0 {
			most = max(most, 100*amount/of[name])
		}
	}
	return float32(most)
}
