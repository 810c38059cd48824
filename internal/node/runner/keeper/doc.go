// Package keeper is the process that is the parent of all of a node's tasks, so
// that the agent can die and return without disturbing them. It carries their
// logs, enforces their time limits and leases, and records how they end.
//
// A task's record exists before its first process does, and its exit is
// recorded only after its last process is gone and its output is written. One
// goroutine owns all state and alone waits for children; whatever may block on a
// disk or a peer runs elsewhere and posts its result back.
package keeper

// Command is the subcommand of the binary that must call Run.
const Command = "keeper"
