// Command stint is the Stint cluster scheduler: server, agent, client and
// simulator in one binary.
package main

import (
	"os"

	"github.com/stint-scheduler/stint/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
