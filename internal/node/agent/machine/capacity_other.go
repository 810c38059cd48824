//go:build !linux

package machine

import (
	"errors"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

var errNotLinux = errors.New("an agent runs only on Linux")

func capacity() (cpus resource.Amount, memory int64, err error) { return 0, 0, errNotLinux }

// DiskSpace fails: only Linux machines are nodes.
func DiskSpace(string) (free, total int64, err error) { return 0, 0, errNotLinux }
