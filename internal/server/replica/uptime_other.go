//go:build !linux

package replica

import "time"

var started = time.Now()

func uptime() time.Duration { return time.Since(started) }
