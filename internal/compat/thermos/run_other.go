//go:build !linux

package thermos

import (
	"context"
	"errors"
)

var errNotLinux = errors.New("tasks run only on Linux")

// Run needs Linux.
func Run() (int, error) { return 0, errNotLinux }

// Check needs Linux.
func Check(context.Context) error { return errNotLinux }
