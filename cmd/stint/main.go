// Command stint is the Stint cluster scheduler: server, agent, client and
// simulator in one binary.
package main

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/stint-scheduler/stint/internal/cli"
	"github.com/stint-scheduler/stint/internal/compat/slurm"
)

func main() {
	if name := filepath.Base(os.Args[0]); slices.Contains(slurm.Commands(), name) {
		os.Exit(slurm.Main(name, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
