// Package faultsim is a test: it runs random workloads through a virtual cluster
// whose messages, commits, nodes and leaders all fail, checks every commit, and
// checks the cluster again once it has come to rest. A seed fixes a whole run.
//
//	go test ./internal/sim/faultsim                    # a few seeds; with -full, more
//	go test ./internal/sim/faultsim -run Faults -for 10m   # fresh seeds, for that long
//	go test ./internal/sim/faultsim -run Faults -seed 7    # one seed, with its story
package faultsim
