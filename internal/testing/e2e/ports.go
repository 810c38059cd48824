package e2e

import (
	"fmt"
	"os"
	"sync/atomic"
)

var portRanges atomic.Int32

// ownPorts returns a range for one cluster's tasks. Clusters do not know of one
// another, so those that run side by side must not hand out the same ports.
func ownPorts() string {
	const lowest, size, ranges = 10_000, 50, 400
	first := lowest + (os.Getpid()*37+int(portRanges.Add(1)))%ranges*size
	return fmt.Sprintf("ports:[%d-%d]", first, first+size-1)
}
