//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

const waitingTasks = 100_000

func init() {
	register(workload{
		name: "sbatch", about: "an array of short scripts through sbatch --wait", runs: runs{stint: runSbatch, slurm: runSbatch},
		figures: []figure{{key: "time", title: "an array of 1,000 scripts through sbatch --wait, 32 slots", unit: "s", kind: total, timesBestPeer: 20}},
	})
	register(workload{
		name: "squeue", about: "squeue over 100,000 waiting tasks", runs: runs{stint: runSqueue, slurm: runSqueue},
		figures: []figure{
			{key: "array", title: "squeue -r over an array of 100,000 that wait", unit: "s", kind: total, atMost: 1},
			{key: "jobs", title: "squeue over 100,000 jobs that wait", unit: "s", kind: total, atMost: 1},
		},
	})
}

// startForSlurmCommands starts either system, and returns a way to run its commands. The daemon is nil on Slurm.
func (t *trial) startForSlurmCommands() (run func(name string, args ...string) string, d *stintDaemon) {
	var dir string
	var env []string
	if t.system == slurm {
		t.startSlurm(slots)
	} else {
		d, dir = t.startDev("--isolation", "none", "--resources", room(slots)), filepath.Join(t.dir, "bin")
		d.cli("slurm", "install", dir)
		// The same few variables as in Slurm's sandbox, since each job carries them.
		env = []string{"PATH=/usr/bin:/bin", "HOME=" + t.dir, "STINT_CONFIG=" + d.configPath()}
	}
	return func(name string, args ...string) string {
		cmd := exec.CommandContext(t.ctx, filepath.Join(dir, name), args...)
		cmd.Dir, cmd.Env = t.dir, env
		text, err := output(cmd)
		t.check(err)
		return text
	}, d
}

func runSbatch(t *trial) {
	run, _ := t.startForSlurmCommands()
	script, tasks := t.file("short.sh", "#!/bin/sh\necho $SLURM_ARRAY_TASK_ID\n"), t.scaled(shortTasks)
	run("sbatch", "--wait", script)
	t.report("time", median(t.rounds(), func() float64 {
		var id string
		took := timed(func() {
			id = strings.TrimSpace(run("sbatch", "--wait", "--parsable", fmt.Sprint("--array=1-", tasks), script))
		})
		for index := 1; index <= tasks; index++ {
			if text, _ := os.ReadFile(filepath.Join(t.dir, fmt.Sprintf("slurm-%s_%d.out", id, index))); string(text) != fmt.Sprintln(index) {
				t.fatalf("member %d of job %s wrote %q", index, id, text)
			}
		}
		return took
	}))
}

func runSqueue(t *trial) {
	run, d := t.startForSlurmCommands()
	tasks := t.scaled(waitingTasks)
	list := func(args ...string) float64 {
		return median(t.rounds(), func() float64 {
			var text string
			took := timed(func() { text = run("squeue", args...) })
			if lines := strings.Count(text, " PD "); lines != tasks {
				t.fatalf("squeue listed %d waiting tasks of %d", lines, tasks)
			}
			return took
		})
	}
	id := strings.TrimSpace(run("sbatch", "--parsable", "--hold", fmt.Sprint("--array=1-", tasks), "--wrap=true"))
	if t.report("array", list("-r")); d == nil {
		return // Slurm takes jobs one sbatch at a time
	}
	// Each differs from the others, and is what sbatch would send. As many runs of that would take minutes.
	number, err := strconv.ParseUint(id, 10, 64)
	t.check(err)
	sent, err := d.client.GetJob(t.ctx, &stintv1.GetJobRequest{Number: number})
	t.check(err)
	run("scancel", id)
	var workers errgroup.Group
	workers.SetLimit(slots)
	for n := range tasks {
		workers.Go(func() error {
			spec := proto.CloneOf(sent.GetSpec())
			spec.Hold, spec.Indices, spec.Instances, spec.Command.Args = true, "", nil, append(spec.Command.Args, fmt.Sprint(n))
			_, err := d.client.CreateJob(t.ctx, &stintv1.CreateJobRequest{Spec: spec, Numbered: "job"})
			return err
		})
	}
	t.check(workers.Wait())
	t.report("jobs", list())
}
