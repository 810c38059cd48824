// Package keeper is the process that is the parent of all of a node's tasks, so
// that the agent can die and return without disturbing them. It runs each
// task's processes by its plan, carries their logs, enforces time limits and
// leases, and records how tasks end.
//
// A task's record exists before its first process does, and its exit is
// recorded only after its last process is gone and its output is written. One
// goroutine owns all state and alone waits for children; whatever may block on a
// disk or a peer runs elsewhere and posts its result back.
package keeper

// As the first argument of a binary that imports this package, Command makes it
// the keeper, and AnchorCommand the first process of an anchored container.
const (
	Command       = "keeper"
	AnchorCommand = "anchor"
)
