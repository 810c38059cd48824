//go:build linux && manual

package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

var (
	startsDev = regexp.MustCompile(`^stint dev\b`)
	onlyReads = regexp.MustCompile(`^(\w+=\S+ )*stint (\w+ )?(status|list|tree|get|why|logs|endpoints|events|history|top|usage)\b`)
	offline   = regexp.MustCompile(`^(stint (sim|init|schema|version|queue check|queue convert)|cat|sed)\b`)
)

func TestExamples(t *testing.T) {
	for _, p := range pages(t) {
		if !slices.ContainsFunc(p.blocks, block.runs) {
			continue
		}
		t.Run(path.Base(p.name), func(t *testing.T) {
			t.Parallel()
			s := newSession(t)
			for _, b := range p.blocks {
				if name := b.mark("file"); name != "" {
					s.write(name, b.text)
				}
				if b.runs() {
					for _, step := range must(parseSteps(b.text)) {
						s.take(b.place, step)
					}
				}
			}
		})
	}
}

func (b block) runs() bool { return b.language == "console" && !b.notRun() }

// session is a reader's terminal.
type session struct {
	t   *testing.T
	dir string
	env []string
	dev *e2e.Dev
	// address is what the cluster has in place of shownAddress.
	address string
}

func newSession(t *testing.T) *session {
	s := &session{t: t, dir: t.TempDir(), address: shownAddress}
	s.env = []string{"PATH=" + filepath.Dir(e2e.Binary()) + ":" + os.Getenv("PATH"), "HOME=" + s.dir, "TZ=UTC"}
	if err := os.CopyFS(filepath.Join(s.dir, "examples"), os.DirFS(root+"/examples")); err != nil {
		t.Fatal(err)
	}
	s.write(".exports", "")
	return s
}

func (s *session) write(name, text string) {
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *session) take(place string, step step) {
	command := strings.Replace(step.command, "go run ./cmd/stint", "stint", 1)
	run, repeat := func() (string, int) { return s.shell(command) }, onlyReads.MatchString(command)
	if startsDev.MatchString(command) {
		s.start(command)
		run, repeat = func() (string, int) { return s.dev.Log(), 0 }, true
	} else if s.dev == nil && !offline.MatchString(command) {
		s.start("stint dev examples/quickstart")
	}
	check := func() error {
		output, code := run()
		if output = strings.ReplaceAll(output, s.address, shownAddress); code != step.code || !step.shows(output) {
			return fmt.Errorf("%s:\n$ %s%s\nbut it exits %d with:\n%s", place, step.command, step.shown, code, output)
		}
		s.t.Logf("\n$ %s%s", step.command, output)
		return nil
	}
	if repeat {
		e2e.Eventually(s.t, check)
	} else if err := check(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *session) start(command string) {
	if s.dev != nil {
		s.dev.Stop(os.Interrupt)
	}
	words, _ := s.shell(`printf '%s\n' ` + command)
	s.dev = e2e.NewDev(s.t, strings.Split(strings.TrimSpace(words), "\n")[2:]...)
	s.dev.WorkDir = s.dir
	s.dev.Start()
	if strings.Contains(command, "examples/quickstart") {
		s.dev.AwaitTasks("shop/prod/frontend", "RUNNING", 2) // a reader is never quicker
	}
	config := must(client.ReadConfig(s.dev.Config()))
	s.address = strings.TrimPrefix(config.Address, "http://")
	s.env = append(s.env, "STINT_CONFIG="+s.dev.Config(), "TOKEN="+config.Token)
	s.write(".exports", "")
}

// shell runs a command with what the earlier ones exported.
func (s *session) shell(command string) (output string, code int) {
	ctx, cancel := context.WithTimeout(s.t.Context(), e2e.Patience)
	defer cancel()
	script := ". ./.exports\n" + strings.ReplaceAll(command, shownAddress, s.address) + "\ncode=$?; export -p > .exports; exit $code"
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.WaitDelay = s.dir, s.env, e2e.Patience/10
	printed, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		s.t.Fatal(err)
	}
	return string(printed), cmd.ProcessState.ExitCode()
}
