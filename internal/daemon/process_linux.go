package daemon

import "syscall"

// tiedToParent makes a daemon die with dev, however that ends, and keeps it
// from the terminal's interrupt, so that dev can stop things in order.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
