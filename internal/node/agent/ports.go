package agent

import (
	"context"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/port"
)

// portPatience is how long a task waits for a port that is in use. A lost task is
// replaced without back-off, so this also paces one that has no other port to get.
const portPatience = time.Second

// awaitPorts checks what the scheduler cannot know: that no process outside the
// cluster has the ports that it assigned.
func awaitPorts(ctx context.Context, ports []uint32) error {
	taken := slices.IndexFunc(ports, port.InUse)
	if taken >= 0 && sleep(ctx, portPatience) {
		taken = slices.IndexFunc(ports, port.InUse)
	}
	if taken < 0 {
		return nil
	}
	return port.Taken(ports[taken])
}
