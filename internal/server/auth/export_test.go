package auth

import (
	"sync/atomic"
	"time"
)

// Clock makes the age of the issuer's keys a matter of the test's word.
func (o *OIDC) Clock() (advance func(time.Duration)) {
	var passed atomic.Int64
	start := time.Now()
	o.keys.now = func() time.Time { return start.Add(time.Duration(passed.Load())) }
	return func(d time.Duration) { passed.Add(int64(d)) }
}
