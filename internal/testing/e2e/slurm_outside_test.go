//go:build outside || slow

package e2e

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// inSandbox runs a command as nobody, cut off from the machine, in a copy of
// testdata/slurm that has the binary too. It returns that directory.
func inSandbox(t *testing.T, command ...string) string {
	if os.Geteuid() != 0 {
		t.Skip("it takes root to make the sandbox")
	}
	dir, err := os.MkdirTemp("", "stint-slurm") // t.TempDir is closed to other users
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	if err := cmp.Or(os.CopyFS(dir, os.DirFS("testdata/slurm")), os.CopyFS(filepath.Join(dir, "stint"), os.DirFS(filepath.Dir(Binary())))); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", append([]string{"sandbox.sh"}, command...)...)
	// STINT_PYTHON is the directory of a Python that has the tools.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "SANDBOX_PATH="+dir+"/bin:"+dir+"/stint:"+cmp.Or(os.Getenv("STINT_PYTHON"), "/usr/bin")+":/usr/sbin:/usr/bin:/sbin:/bin")
	if output, err := cmd.CombinedOutput(); err != nil {
		logs := exec.Command("sh", "-c", `find . -name '*.log' -o -name '*.out' -o -name '*err' | grep -v same/ | xargs tail -n 20`)
		logs.Dir = dir
		tails, _ := logs.CombinedOutput()
		t.Fatalf("%v\n%s\n%s", err, output, tails)
	}
	return dir
}

func TestSlurmToolSubmitit(t *testing.T) {
	t.Parallel()
	inSandbox(t, "bash", "tools/dev.sh", "python", "tools/with_submitit.py")
}

func TestSlurmToolDask(t *testing.T) {
	t.Parallel()
	inSandbox(t, "bash", "tools/dev.sh", "python", "tools/with_dask.py")
}

func TestSlurmToolParsl(t *testing.T) {
	t.Parallel()
	inSandbox(t, "bash", "tools/dev.sh", "python", "tools/with_parsl.py")
}
