// Package inside is what Stint runs within a task: as its account, in its cgroup
// and in its container. Whatever is done here can reach no more than the task
// itself could, and a file system that hangs holds up only that task.
//
// Enter opens a command's directory and files, and becomes the command. A holder
// is the parent of one step's ranks, and keeps their streams while servers and
// agents come and go. A relay joins one stream of a client to a holder.
package inside

import (
	"fmt"
	"os"
	"os/signal"
)

// As the first argument of a binary that imports this package, each of these makes it that program.
const (
	enterCommand  = "task-enter"
	HoldCommand   = "step-hold"
	detachCommand = "step-detach"
	relayCommand  = "step-relay"
)

const (
	// CodeCannotStart is the exit code of a command that never ran. The last line
	// of its standard error is then CannotStart and the cause.
	CodeCannotStart = 126
	CannotStart     = "stint: cannot start: "
	// WorkdirVariable tells a task's processes its workdir.
	WorkdirVariable = "STINT_WORKDIR"

	self  = "/proc/self/exe"
	shell = "/bin/sh"
)

// The programs run from here, since they have no use for what the binary's other packages set up.
func init() {
	if len(os.Args) < 3 {
		return
	}
	var program func(args []string) (code int, err error)
	switch os.Args[1] {
	case enterCommand:
		program = enter
	case HoldCommand:
		program = hold
	case detachCommand:
		program = detach
	case relayCommand:
		program = relay
	default:
		return
	}
	code, err := program(os.Args[2:])
	if err != nil {
		fmt.Fprintln(os.Stderr, CannotStart+err.Error())
		code = CodeCannotStart
	}
	os.Exit(code)
}

// catchAll keeps a signal that is meant for all of a task's processes from ending
// this one. Ignoring them would do that too, but children would inherit it.
func catchAll() { signal.Notify(make(chan os.Signal, 1)) }
