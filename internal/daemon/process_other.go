//go:build !linux

package daemon

import "syscall"

func tiedToParent() *syscall.SysProcAttr { return nil }
