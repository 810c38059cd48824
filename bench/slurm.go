//go:build linux

package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// slurmConfig is tuned to schedule at once, and keeps no accounts.
const slurmConfig = `
ClusterName=bench
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=nobody
SlurmdUser=nobody
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=%[1]s/spool
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd.pid
SlurmctldDebug=error
SlurmdDebug=error
JobCompType=jobcomp/filetxt
JobCompLoc=%[1]s/ended
MaxArraySize=100001
MaxJobCount=200000
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=%[2]d
PartitionName=all Nodes=ALL Default=YES
`

type slurmCluster struct {
	t        *trial
	programs []string
	// submitted counts the tasks that are meant to end.
	submitted int
}

func (t *trial) startSlurm(slots int) *slurmCluster {
	t.requireSandbox()
	t.check(os.Setenv("SLURM_CONF", t.file("slurm.conf", fmt.Sprintf(slurmConfig, t.dir, slots))))
	// Nothing uses cgroups, but slurmd would look for their version and give up.
	t.file("cgroup.conf", "CgroupPlugin=cgroup/v1\n")
	t.check(errors.Join(os.Mkdir("/run/munge", 0o755), os.Mkdir(filepath.Join(t.dir, "spool"), 0o755)))
	t.start(exec.Command("munged", "--foreground", "--key-file", t.file("munge.key", rand.Text()+rand.Text()),
		"--seed-file", filepath.Join(t.dir, "munge.seed")))
	t.await(func() bool {
		sockets, _ := filepath.Glob("/run/munge/munge.socket.?")
		return sockets != nil
	})
	t.start(exec.Command("slurmctld", "-D"))
	// Its clients wait a second before they try again, which is no part of its start.
	t.await(func() bool {
		connection, err := net.Dial("tcp", "127.0.0.1:6817")
		return err == nil && connection.Close() == nil
	})
	t.start(exec.Command("slurmd", "-D"))
	t.await(func() bool { return t.run("sinfo", "--noheader", "--format=%T") == "idle\n" })
	s := &slurmCluster{t: t}
	for _, name := range peerPrograms[slurm] {
		program, err := exec.LookPath(name)
		t.check(err)
		s.programs = append(s.programs, program)
	}
	return s
}

// submit makes a job array, which is Slurm's cheapest way to run many tasks.
func (s *slurmCluster) submit(tasks int, command []string) {
	script := "#!/bin/sh\nexec"
	for _, word := range command {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	args := []string{"--output=/dev/null", "--chdir=" + s.t.dir}
	if tasks > 1 {
		args = append(args, fmt.Sprint("--array=1-", tasks))
	}
	s.t.run("sbatch", append(args, s.t.file("job.sh", script+"\n"))...)
}

// succeeded reads the log of ended jobs, since asking the controller would slow it.
func (s *slurmCluster) succeeded() int {
	text, _ := os.ReadFile(filepath.Join(s.t.dir, "ended"))
	whole := string(text[:bytes.LastIndexByte(text, '\n')+1])
	count := strings.Count(whole, "JobState=COMPLETED")
	if count != strings.Count(whole, "\n") {
		s.t.fatalf("tasks failed:\n%s", tail(whole))
	}
	return count
}

func (s *slurmCluster) complete(tasks int, command ...string) {
	s.submit(tasks, command)
	s.submitted += tasks
	s.t.await(func() bool { return s.succeeded() == s.submitted })
}

func (s *slurmCluster) launch(tasks int, command ...string) {
	s.submit(tasks, command)
	s.t.await(func() bool { return s.succeeded() == s.submitted && len(processesOf(command[0])) == tasks })
}

func (s *slurmCluster) footprint() footprint { return footprintOf(processesOf(s.programs...)...) }
