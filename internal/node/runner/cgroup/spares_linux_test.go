package cgroup

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// sibling returns a group beside another, and removes it in the end.
func sibling(t *testing.T, of Group, task string) Group {
	if of.Unified != "" {
		t.Skip("only v1 has spares")
	}
	g := Group{Dirs: map[string]string{}, Pooled: of.Pooled}
	for controller, dir := range of.Dirs {
		g.Dirs[controller] = path.Join(path.Dir(dir), taskPrefix+task)
	}
	t.Cleanup(func() { must(t, g.Remove()) })
	return g
}

func inode(t *testing.T, dir string) uint64 {
	var stat unix.Stat_t
	must(t, unix.Stat(dir, &stat))
	return stat.Ino
}

func TestASpareIsAsGoodAsNew(t *testing.T) {
	limits := Limits{MilliCPUs: 10, MemoryBytes: 64 << 20, Processes: 5}
	first := newGroup(t, limits)
	next := sibling(t, first, "b")
	cmd, _ := start(t, first, "dd if=/dev/zero of=/dev/null bs=16777216 count=1")
	must(t, cmd.Wait())
	must(t, first.Tighten(limits))
	first.Doom()
	was := inode(t, first.Dirs["pids"])
	var spares Spares
	spares.Keep(first, limits)
	must(t, first.Remove())

	spares.Give(next)
	must(t, next.Create(Limits{Processes: 9}, nil))
	if inode(t, next.Dirs["pids"]) != was {
		t.Error("its group is a new one")
	}
	if cpu, peak, weight := next.CPU(), next.Peak(), readNumber(next.Dirs["cpu"], "cpu.shares"); cpu != 0 || peak != 0 || weight != 1024 {
		t.Errorf("it begins with %v of CPU, a peak of %d and a weight of %d", cpu, peak, weight)
	}
	cmd, output := start(t, next, "cat /proc/self/cgroup; true")
	if must(t, cmd.Wait()); strings.Contains(output.String(), "/task-a") || strings.Contains(output.String(), "/spare-") {
		t.Errorf("its task is in %s", output)
	}

	spares.Keep(next, Limits{})
	spares.Drop()()
	if left, _ := filepath.Glob(path.Dir(next.Dirs["pids"]) + "/*-b"); len(left) > 0 {
		t.Errorf("%s is left", left)
	}
}

func TestAGroupThatCannotBeResetIsNoSpare(t *testing.T) {
	group := newGroup(t, Limits{})
	wantKept := func(why string, limits Limits) {
		t.Helper()
		var spares Spares
		spares.Keep(group, limits)
		if _, err := os.Stat(group.Dirs["cpu"]); err != nil {
			t.Fatalf("%s was taken: %v", why, err)
		}
	}
	wantKept("a capped group", Limits{MilliCPUs: 1000, CPUCap: true})
	wantKept("a revocable group", Limits{Revocable: true})
	cmd, _ := start(t, group, "exec sleep 600")
	wantKept("a group with a process", Limits{})
	_, _ = cmd.Process.Kill(), cmd.Wait()
	must(t, os.Mkdir(group.Dirs["cpu"]+"/inner", 0o755))
	wantKept("a group with another in it", Limits{})
}
