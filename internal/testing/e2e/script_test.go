//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	// The binary is built from this, so go test must not reuse a result once it changes.
	_ "github.com/stint-scheduler/stint/internal/cli"
)

func TestMain(m *testing.M) { Main(m) }

// TestScripts runs the transcripts in testdata. Beside testscript's own commands they have:
//
//	dev [FILE...]           start the script's cluster, or start it again
//	halt TERM|KILL          signal it and wait for it to end
//	stint ARG...            run a command that must succeed
//	exits CODE ARG...       run a command that must exit with CODE
//	await PATTERN ARG...    run a command until its output matches
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			dev := NewDev(env.T().(testing.TB))
			env.Values["dev"] = dev
			env.Setenv("STINT_CONFIG", dev.Config())
			env.Setenv("DATA", dev.Dir)
			env.Setenv("PATH", filepath.Dir(Binary())+string(os.PathListSeparator)+env.Getenv("PATH"))
			return nil
		},
		Cmds: map[string]func(ts *testscript.TestScript, negated bool, args []string){
			"dev": func(ts *testscript.TestScript, _ bool, files []string) {
				for i := range files {
					files[i] = ts.MkAbs(files[i])
				}
				ts.Value("dev").(*Dev).Start(files...)
			},
			"halt": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Value("dev").(*Dev).Stop(map[string]os.Signal{"TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}[args[0]])
			},
			"stint": func(ts *testscript.TestScript, _ bool, args []string) { ts.Check(ts.Exec("stint", args...)) },
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err := ts.Exec("stint", args[1:]...)
				if exit, ok := err.(interface{ ExitCode() int }); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("got %v, want exit code %s", err, args[0])
				}
			},
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				dev, pattern := ts.Value("dev").(*Dev), regexp.MustCompile("(?m)"+args[0])
				Eventually(dev.t, func() error {
					if result := dev.Try(args[1:]...); !pattern.MatchString(result.Stdout) {
						return fmt.Errorf("stint %q does not match %s: %s", args[1:], pattern, result)
					}
					return nil
				})
			},
		},
	})
}
