package control

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// Each file in testdata is a transcript of a controller alone on a state. A line that
// begins with > is what a user, the scheduler or an agent does (see steps_test.go), and
// those below it are what the controller does about it, each with its time.
var update = flag.Bool("update", false, "rewrite the transcripts with what happens now")

func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want := must(os.ReadFile(file))
			got := play(t, string(want), false)
			if *update {
				want = []byte(got)
				if err := os.WriteFile(file, want, 0o644); err != nil {
					t.Fatal(err)
				}
			}
			compare(t, "with one leader", got, string(want))
			// Only who is connected, and where tasks have lately failed, is a leader's own knowledge.
			if !strings.Contains(got, "> disconnect") && !strings.Contains(got, "set aside") {
				compare(t, "with a new leader after each step", play(t, got, true), got)
			}
		})
	}
}

func compare(t *testing.T, how, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got+"(the end)", "\n"), strings.Split(want+"(the end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s, line %d is\n%s\nand not\n%s", how, i+1, gotLines[i], wantLines[i])
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var start = state.TimeOf(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))

// stage is a controller with nothing around it.
type stage struct {
	t          *testing.T
	writer     *state.Writer
	state      *state.State
	journal    *state.Follower
	controller *Controller
	// full is set while no replacement has room, and asked has those that seek it.
	full  bool
	asked map[state.InstanceKey]state.ConfigID
	// shown is the last thing said of each job and node, so that only changes are.
	shown map[string]string
	out   strings.Builder
}

func play(t *testing.T, script string, failovers bool) string {
	s := &stage{t: t, shown: map[string]string{}, asked: map[state.InstanceKey]state.ConfigID{}}
	s.lead(state.New(), start)
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		s.out.WriteString(line)
		if step, isStep := strings.CutPrefix(line, "> "); isStep {
			s.perform(strings.Fields(step))
			if s.settle(); failovers {
				s.lead(s.state.Freeze(), s.writer.Now())
			}
		}
	}
	return s.out.String()
}

// lead starts a new controller, to which all nodes connect at once.
func (s *stage) lead(committed *state.State, now state.Time) {
	s.writer = state.NewWriter(committed, now)
	s.state, s.journal, s.controller = s.writer.State(), s.writer.Follow(), New(s.writer, s, DefaultOptions())
	for n := range s.state.Nodes() {
		s.controller.Connected(n.ID)
	}
	s.settle()
}

func (s *stage) do(commands ...state.Command) {
	for _, command := range commands {
		if err := s.writer.Do(command); err != nil {
			s.t.Fatalf("%s%T: %v", &s.out, command, err)
		}
	}
}

// settle lets the controller act, and writes down what it did.
func (s *stage) settle() {
	// Of the step's own changes, only that it has ended a job is news.
	for _, change := range s.journal.Next() {
		if change.Kind == state.JobChanged {
			s.show(change)
		}
	}
	s.controller.FireTimers()
	if err := s.controller.Settle(); err != nil {
		s.t.Fatalf("%s%v", &s.out, err)
	}
	if err := s.state.Check(); err != nil {
		s.t.Fatalf("%s%v", &s.out, err)
	}
	for _, change := range s.journal.Next() {
		s.show(change)
	}
}

func (s *stage) wait(d time.Duration) {
	end := s.writer.Now().Add(d)
	for at, due := s.controller.NextTimer(); due && at <= end; at, due = s.controller.NextTimer() {
		s.writer.SetTime(at)
		s.settle()
	}
	s.writer.SetTime(end)
}

func (s *stage) say(words ...string) {
	line := strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
	fmt.Fprintf(&s.out, "    %-7v %s\n", s.writer.Now().Sub(start), line)
}

func (s *stage) sayIfNew(subject, fact, message string) {
	if s.shown[subject] != fact {
		s.shown[subject] = fact
		s.say(subject, fact, message)
	}
}

func (s *stage) show(change state.Change) {
	switch task, j, n := change.Task, s.state.Job(change.Job), s.state.Node(change.Node); change.Kind {
	case state.TaskChanged:
		name, version := j.Key.Name+"/"+strconv.Itoa(int(task.Instance)), ""
		if change.From == 0 {
			version = s.state.Config(task.Config).Command.Shell
		}
		s.say(task.ID.String(), name, task.State.String(), version, task.Reason.String())
	case state.TaskReconfigured:
		s.say(task.ID.String(), "takes the edit")
	case state.NodeChanged:
		s.sayIfNew(n.Name, n.Status.String()+" "+n.Mode.String()+strings.TrimSuffix(", set aside: "+n.Fault, ", set aside: "), "")
	case state.JobChanged:
		if u := j.LastUpdate(); u != nil && u.State != state.RollingForward {
			s.sayIfNew(fmt.Sprint("update ", u.Number, " of ", j.Key.Name), u.State.String(), "("+u.Message+")")
		}
		for _, f := range j.Firings {
			s.sayIfNew(fmt.Sprint("run ", f.Due.Sub(start), " of ", j.Key.Name), f.Status.String(), "")
		}
		if j.Ended {
			s.sayIfNew(j.Key.Name, j.Outcome.String(), "")
		}
	}
}
