package replica

import (
	"time"

	"golang.org/x/sys/unix"
)

// uptime goes on while the machine is suspended, which Go's monotonic clock does not.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel that Go runs on has it
	return time.Duration(now.Nano())
}
