package slurm

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
)

// The flags of sbatch, srun and salloc, in the notation that flags reads.
const (
	sharedFlags = `account/A= begin/b= chdir|workdir/D= clusters|cluster/M= comment= constraint/C= cpus-per-gpu= cpus-per-task|cpus/c= dependency/d=
		distribution/m= exclude/x= exclusive? gpus/G= gpus-per-node= gpus-per-task= gres= help|usage/h hold/H job-name/J= licenses/L= mail-type= mail-user=
		mem= mem-per-cpu= mem-per-gpu= mincpus= nice? nodefile/F= nodelist/w= nodes/N= ntasks/n= ntasks-per-gpu= ntasks-per-node|tasks-per-node=
		overcommit/O partition/p= priority= qos/q= quiet/Q reservation= signal= switches= time/t= use-min-nodes verbose/v version/V wckey=`
	sbatchFlags = `array/a= error/e= export= ignore-pbs input/i= kill-on-invalid-dep= no-requeue open-mode= output/o= parsable requeue test-only
		wait/W wait-all-nodes= wrap= get-user-env?`
	srunFlags = `error/e= exact export= immediate/I? input/i= interactive jobid= kill-on-bad-exit/K? label/l mpi= multi-prog open-mode= output/o= overlap
		preserve-env/E pty? relative/r= test-only unbuffered/u wait/W= whole quit-on-interrupt disable-status/X`
	sallocFlags = `immediate/I? no-shell no-bell wait-all-nodes=`

	// bindingFlags draw a notice, since a job computes the same without them.
	bindingFlags = `accel-bind= core-spec/S= cores-per-socket= cpu-bind|cpu_bind= extra-node-info/B= gpu-bind= gres-flags= hint= mem-bind|mem_bind=
		ntasks-per-core= ntasks-per-socket= sockets-per-node= thread-spec= threads-per-core= tres-bind=`
	// So do idleFlags.
	idleFlags = `acctg-freq= bell cluster-constraint= contiguous cpu-freq= delay-boot= extra= gpu-freq= mcs-label= msg-timeout= network= no-kill/k?
		oversubscribe|share/s power= prefer= profile= propagate? reboot resv-ports? slurmd-debug= spread-job time-min= tmp=`
	// refusedFlags would change what a job does.
	refusedFlags = `batch= bb= bbf= bcast? container= container-image= container-mounts= container-name= deadline= epilog= export-file= gid=
		gpus-per-socket= het-group|pack-group= prolog= task-epilog= task-prolog= tres-per-task= uid= x11?`
)

func jobFlags(own string) []syntax.Flag {
	return flags(strings.Join([]string{sharedFlags, own, bindingFlags, idleFlags, refusedFlags}, " "))
}

// judge refuses the options without which the result would differ, and says
// which of the others have no effect.
func (c *command) judge(options syntax.Options) error {
	among := func(table string) (given []string) {
		for _, flag := range flags(table) {
			// These values ask for what happens anyway.
			if value, ok := options.Lookup(flag.Name()); ok && (flag.Name() != "cpu-bind" || !slices.Contains([]string{"q", "quiet", "no", "none"}, value)) {
				given = append(given, "--"+flag.Name())
			}
		}
		return given
	}
	if given := among(refusedFlags); given != nil {
		return fmt.Errorf("%s is not supported, and the job would not be the same without it", given[0])
	}
	if order, _, _ := strings.Cut(strings.Replace(options.Get("distribution"), ",", ":", 1), ":"); keyword(order, "plane arbitrary") != "" || strings.HasPrefix(order, "plane=") {
		return fmt.Errorf("--distribution=%.40s is not supported, and would give the ranks other nodes; use block or cyclic", order)
	}
	for _, flag := range among(bindingFlags) {
		c.notef("%s is ignored: Stint shares cpus by weight, and binds tasks to no cores", flag)
	}
	for _, flag := range among(idleFlags) {
		c.notef("%s is ignored: it has no counterpart in Stint", flag)
	}
	if options.Get("kill-on-invalid-dep") == "no" {
		c.notef("--kill-on-invalid-dep=no is ignored: a job that can never start is cancelled")
	}
	c.noteOtherClusters(options)
	return nil
}

// optionsFromEnvironment returns those that variables with a prefix state, such as SBATCH_ACCOUNT.
func optionsFromEnvironment(prefix string, known []syntax.Flag) (options syntax.Options) {
	unlike := map[string]string{"time": "TIMELIMIT", "array": "ARRAY_INX", "mem": "MEM_PER_NODE"}
	for _, flag := range known {
		name := flag.Name()
		suffix, ok := unlike[name]
		if !ok {
			suffix = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		}
		if !slices.Contains(strings.Fields(flagsWithVariables), name) {
			continue
		}
		if value, set := os.LookupEnv(prefix + suffix); set && (flag.Takes != syntax.Value || value != "") && (flag.Takes != syntax.Nothing || value != "0" && value != "no") {
			options = append(options, syntax.Option{Name: name, Value: value})
		}
	}
	return options
}

// flagsWithVariables are those that Slurm takes from the environment too.
const flagsWithVariables = `account array clusters constraint container cpus-per-gpu distribution error exclusive export gpus gpus-per-node gpus-per-task gres
	hint ignore-pbs input job-name mem mem-per-cpu mem-per-gpu no-requeue open-mode output overcommit partition qos requeue reservation signal time wait wckey`

// optionError names the flag whose value is at fault.
func optionError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("--%s: %w", name, err)
}

// values reads options' values, and keeps the first error.
type values struct {
	syntax.Options
	err error
}

func (v *values) note(name string, err error) {
	if v.err == nil {
		v.err = optionError(name, err)
	}
}

// count is 0 for a flag that was not given.
func (v *values) count(name string, least int) int {
	text, given := v.Lookup(name)
	if !given {
		return 0
	}
	n, err := syntax.ParseCount(text, least)
	v.note(name, err)
	return n
}
