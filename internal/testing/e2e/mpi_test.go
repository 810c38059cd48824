//go:build linux && outside

package e2e

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/step"
)

// wantRanks checks that each rank has run in the instance given for it.
func wantRanks(t *testing.T, output string, instances ...int) {
	t.Helper()
	size := len(instances)
	for rank, instance := range instances {
		wantText(t, output, fmt.Sprintf("rank %d of %d, sum %d, instance %d\n", rank, size, size*(size-1)/2, instance))
	}
}

func TestMPICHRunsAcrossAgents(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ranks := filepath.Join(dir, "ranks")
	if output, err := exec.Command("mpicc.mpich", "-o", ranks, "testdata/mpi/ranks.c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	dev := StartDev(t, "--agents", "2", "--resources", "cpus:2;mem:4GiB")
	gang := func(name, fields string) Result {
		result := dev.Try("apply", "--wait", dev.File(fmt.Sprintf("{kind: batch, job: ml/dev/%s, gang: true, resources: {cpus: 1}, workdir: %s, %s}", name, dir, fields)))
		result.Stdout = dev.Run("logs", "--all", "ml/dev/"+name)
		return result
	}
	succeeding := func(t *testing.T, name, fields string) string {
		t.Helper()
		result := gang(name, fields)
		if result.Code != 0 {
			t.Fatal(result)
		}
		return result.Stdout
	}

	t.Run("as a gang", func(t *testing.T) {
		output := succeeding(t, "gang", `instances: 3, command: "./ranks && ./ranks"`)
		if wantRanks(t, output, 0, 1, 2); strings.Count(output, "rank") != 6 {
			t.Errorf("two programs printed %q", output)
		}
		if result := gang("abort", "instances: 2, command: [./ranks, abort]"); result.Code == 0 ||
			!slices.ContainsFunc(dev.Tasks("ml/dev/abort"), func(task Task) bool { return task.ExitCode != nil && *task.ExitCode == 7 }) {
			t.Errorf("MPI_Abort gave %s", result)
		}
	})
	t.Run("under mpirun", func(t *testing.T) {
		wantRanks(t, dev.Run("run", "--", "mpirun.mpich", "-n", "2", ranks), 0, 0)
		wantRanks(t, succeeding(t, "local", "instances: 1, command: mpirun.mpich -n 2 ./ranks"), 0, 0)
		output := succeeding(t, "spread", "api: submit, groups: [{name: head, leads: true, command: mpirun.mpich ./ranks}, {name: rest, instances: 2, command: sleep 600}]")
		wantRanks(t, output, 0, 1, 2)
	})
	t.Run("as a step", func(t *testing.T) {
		dev.Run("apply", dev.File(`{kind: batch, job: ml/dev/idle, gang: true, instances: 2, resources: {cpus: 2}, command: "sleep 600"}`))
		c, tasks := tasksForSteps(t, dev, "ml/dev/idle", 2)
		run := func(args ...string) (string, []step.Exit) {
			var output bytes.Buffer
			s := step.Step{Command: append([]string{ranks}, args...), PMI: true}
			for _, i := range []int{0, 0, 1} {
				s.Ranks = append(s.Ranks, step.Rank{Task: tasks[i], Stdout: step.Lines(&output, ""), Stderr: t.Output()})
			}
			exits, err := step.Run(patient(t), c, s)
			if err != nil {
				t.Fatal(err)
			}
			return output.String(), exits
		}
		output, exits := run()
		if wantRanks(t, output, 0, 0, 1); slices.ContainsFunc(exits, func(exit step.Exit) bool { return exit.Code != 0 }) {
			t.Errorf("the ranks ended with %v", exits)
		}
		for how, code := range map[string]int{"abort": 7, "crash": 9} {
			if _, exits := run(how); exits[2].Code != code || exits[0].Code == 0 {
				t.Errorf("%s gave %v", how, exits)
			}
		}
	})
}
