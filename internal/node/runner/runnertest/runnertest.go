// Package runnertest lets a test binary stand in for Stint's as the keeper.
package runnertest

import (
	"fmt"
	"os"
	"testing"

	"github.com/stint-scheduler/stint/internal/node/runner/keeper"
)

// Main is the TestMain of a package whose tests open a runner.Runner.
func Main(m *testing.M) {
	BecomeKeeperIfAsked()
	os.Exit(m.Run())
}

// BecomeKeeperIfAsked does not return in a process that was started as a keeper.
// It is for the top of a TestMain that has more to do than Main.
func BecomeKeeperIfAsked() {
	if len(os.Args) < 2 || os.Args[1] != keeper.Command {
		return
	}
	if err := keeper.Run(os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
