//go:build !linux

package machine

import (
	"errors"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

var errNotLinux = errors.New("an agent runs only on Linux")

func capacity() (cpus resource.Amount, memory int64, err error) { return 0, 0, errNotLinux }

func diskSize(string) (int64, error) { return 0, errNotLinux }
