package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/node/runner/port"
)

// portPatience is how long a task waits for a port that is in use. A lost task is
// replaced without back-off, so this also paces one that has no other port to get.
const portPatience = time.Second

// awaitPorts checks what the scheduler cannot know: that no process outside the
// cluster has the ports that it assigned.
func awaitPorts(ctx context.Context, ports []uint32, isFixed func(int) bool) error {
	taken := slices.IndexFunc(ports, port.InUse)
	if taken >= 0 && sleep(ctx, portPatience) {
		taken = slices.IndexFunc(ports, port.InUse)
	}
	if taken < 0 {
		return nil
	}
	if isFixed(int(ports[taken])) {
		// The next task will want the same number, so this one fails, which backs off and prefers another node.
		return fmt.Errorf("port %d is in use by another process on the node; stop that, or fix another number", ports[taken])
	}
	return port.Taken(ports[taken])
}
