//go:build slow

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// These need root, and Debian's snakemake, slurm-wlm, slurmdbd and mariadb-server.

func TestSlurmToolSnakemake(t *testing.T) {
	t.Parallel()
	inSandbox(t, "bash", "tools/dev.sh", "bash", "tools/with_snakemake.sh")
}

// TestDebiansSlurm shows that what Stint is held to is what Slurm does.
func TestDebiansSlurm(t *testing.T) {
	t.Parallel()
	dir := inSandbox(t, "bash", "debian.sh")
	for name, c := range slurmCases(t) {
		if got, err := os.ReadFile(filepath.Join(dir, "same", name+".got")); err != nil || string(got) != c.output {
			t.Errorf("%s: %s (%v)\n%s", name, firstDifference(string(got), c.output), err, got)
		}
	}
}
