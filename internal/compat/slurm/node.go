package slurm

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// Placement is the agent's type of that name.
type Placement struct {
	Job                string
	JobNumber          uint64
	Instance, Restarts int
	Node               string
	Peers              func() []string
	GPUs               []int
	Sandbox            string
	UID, GID           int
	Binary, Programs   string
}

// Node is the part of Slurm that runs in an agent. Its zero value is ready.
type Node struct {
	mu     sync.Mutex
	linked bool
	// array is the last list of indices that was read, since its members come in crowds.
	array   string
	indices job.Instances
}

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Rewrite gives a task of a Slurm job its variables, its files and the commands on
// its PATH. It leaves any other task alone. The annotations are the user's own
// words, and give the task nothing that its document could not have stated.
func (n *Node) Rewrite(config *job.Config, p Placement) error {
	notes := config.Annotations
	if notes[noteTasks] == "" {
		return nil
	}
	indices, err := n.prepare(p, notes[noteArray])
	if err != nil {
		return err
	}
	env, number, nodes, nodeID := maps.Clone(config.Env), p.JobNumber, p.Peers(), p.Instance
	if env == nil {
		env = map[string]string{}
	}
	if len(nodes) == 0 {
		nodes, nodeID = []string{p.Node}, 0
	}
	if array, index := seriesOf(p.Job); array != 0 {
		number = ownNumber(number, array)
		env["SLURM_ARRAY_JOB_ID"], env["SLURM_ARRAY_TASK_ID"] = strconv.FormatUint(array, 10), strconv.Itoa(int(index))
	} else if indices != nil {
		number = memberNumber(p.JobNumber, indices, uint32(p.Instance))
		env["SLURM_ARRAY_JOB_ID"], env["SLURM_ARRAY_TASK_ID"] = strconv.FormatUint(p.JobNumber, 10), strconv.Itoa(p.Instance)
	}
	maps.Copy(env, placedVariables(number, nodes, cmp.Or(notes[notePartition], partitionOf(config.Pool)), config.Queue, string(config.Tier)))
	if p.UID < 0 {
		p.UID, p.GID = os.Getuid(), os.Getgid()
	}
	maps.Copy(env, map[string]string{
		"SLURMD_NODENAME": p.Node, "SLURM_NODEID": strconv.Itoa(nodeID), "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_GTIDS": "0",
		"SLURM_JOB_UID": strconv.Itoa(p.UID), "SLURM_JOB_GID": strconv.Itoa(p.GID), "SLURM_PRIO_PROCESS": "0",
		"SLURM_TOPOLOGY_ADDR": p.Node, "SLURM_TOPOLOGY_ADDR_PATTERN": "node", "HOSTNAME": p.Node,
		"SLURM_CPUS_ON_NODE": strconv.Itoa(int(config.Resources[resource.CPUs] / resource.One)),
		"PATH":               p.Programs + ":" + cmp.Or(strings.TrimPrefix(env["PATH"], p.Programs+":"), defaultPath),
	})
	if len(p.GPUs) > 0 {
		env["SLURM_JOB_GPUS"], env["SLURM_GPUS_ON_NODE"] = joinNumbers(p.GPUs), strconv.Itoa(len(p.GPUs))
	}
	// Scripts take it for granted, as in rm -r $TMPDIR/*.
	env["TMPDIR"] = cmp.Or(env["TMPDIR"], "/tmp")
	if mem := config.Resources[resource.Mem]; mem > 0 && cmp.Or(env["SLURM_MEM_PER_NODE"], env["SLURM_MEM_PER_CPU"], env["SLURM_MEM_PER_GPU"]) == "" {
		env["SLURM_MEM_PER_NODE"] = strconv.FormatInt(int64(mem/resource.One), 10) // the queue's default, or all of a node's
	}
	if p.Restarts > 0 {
		env["SLURM_RESTART_COUNT"] = strconv.Itoa(p.Restarts)
	}
	config.Env = env
	if nodeID > 0 {
		// It only holds its room, and a warning that is meant for the script would end it.
		if config.Files, config.Attached, config.Workdir = nil, false, ""; config.Checkpoint != nil && config.Checkpoint.To != job.ToSteps {
			config.Checkpoint = nil
		}
		return nil
	}
	if args := config.Command.Args; len(args) == 0 || args[0] != scriptFile || len(config.Files) != 1 {
		return nil
	}
	return placeScript(config, p)
}

func placeScript(config *job.Config, p Placement) error {
	script := config.Files[0].Content
	if config.Annotations[noteEncoding] != "" {
		text, err := base64.StdEncoding.DecodeString(script)
		if err != nil {
			return fmt.Errorf("decode the batch script: %w", err)
		}
		script = string(text)
	}
	if at, resets := loginShellStart(script); resets {
		config.Env["STINT_SLURM_BIN"], script = p.Programs, script[:at]+restorePath+strings.TrimPrefix(script[at:], restorePath)
	}
	config.Files = []job.File{{Path: scriptFile, Content: script, Executable: true}}
	config.Command.Args = append([]string{filepath.Join(p.Sandbox, scriptFile)}, config.Command.Args[1:]...)
	path := func(note string) string {
		return job.LiteralPath(syntax.ExpandPattern(config.Annotations[note], patternValues(func(name string) string { return config.Env[name] })))
	}
	config.Output = job.Output{Stdout: path(noteStdout), Stderr: path(noteStderr), Stdin: path(noteStdin), Truncate: config.Env[openModeVariable] != "a"}
	if config.Output.Stderr == config.Output.Stdout {
		config.Output.Stderr = ""
	}
	config.Env["ENVIRONMENT"] = "BATCH"
	return nil
}

// restorePath goes before the first command of a login shell, whose profile may have
// reset PATH. It shares that command's line, so that messages have the right numbers.
const restorePath = `PATH="$STINT_SLURM_BIN:$PATH"; `

// loginShellStart returns where the first command is, if a script starts with a line such as #!/bin/bash -l.
func loginShellStart(script string) (at int, isLogin bool) {
	first, _, _ := strings.Cut(script, "\n")
	words := strings.Fields(strings.TrimPrefix(first, "#!"))
	isShell := func(word string) bool {
		return slices.Contains([]string{"bash", "sh", "dash", "ksh", "zsh"}, filepath.Base(word))
	}
	logsIn := func(word string) bool {
		return word == "--login" || word[0] == '-' && !strings.HasPrefix(word, "--") && strings.Contains(word, "l")
	}
	if !slices.ContainsFunc(words, isShell) || !slices.ContainsFunc(words, logsIn) {
		return 0, false
	}
	for line := range strings.Lines(script) {
		if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed[0] != '#' {
			return at, true
		}
		at += len(line)
	}
	return 0, false
}

// prepare makes the links to the commands once, and reads an array's indices.
func (n *Node) prepare(p Placement, array string) (indices job.Instances, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.linked {
		if err := cmp.Or(link(p.Programs, p.Binary), os.Chmod(p.Programs, 0o755)); err != nil {
			return nil, fmt.Errorf("link Slurm's commands: %w", err)
		}
		n.linked = true
	}
	if array == "" {
		return nil, nil
	}
	if array != n.array {
		if indices, err = job.ParseInstances(array); err != nil {
			return nil, err
		}
		n.array, n.indices = array, indices
	}
	return n.indices, nil
}

// placedVariables returns those that an allocation has once it has nodes.
func placedVariables(number uint64, nodes []string, partition, queue, tier string) map[string]string {
	id, list := strconv.FormatUint(number, 10), syntax.FoldHosts(nodes)
	return map[string]string{
		"SLURM_JOB_ID": id, "SLURM_JOBID": id, "SLURM_JOB_NODELIST": list, "SLURM_NODELIST": list,
		"SLURM_JOB_PARTITION": partition, "SLURM_JOB_ACCOUNT": accountOf(queue), "SLURM_JOB_QOS": qosOf(tier),
	}
}

// patternValues returns what the letters in a file's name stand for, given a task's variables.
func patternValues(getenv func(string) string) func(byte) (string, bool) {
	return func(letter byte) (string, bool) {
		id, step := getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID")
		switch letter {
		case 'A':
			return cmp.Or(getenv("SLURM_ARRAY_JOB_ID"), id), true
		case 'a':
			return cmp.Or(getenv("SLURM_ARRAY_TASK_ID"), "4294967294"), true // as Slurm names a job that is in no array
		case 'J':
			return strings.TrimSuffix(id+"."+step, "."), true
		case 's':
			return cmp.Or(step, "batch"), true
		}
		i := strings.IndexByte("jNntux", letter)
		if i < 0 {
			return "", false
		}
		return getenv([]string{"SLURM_JOB_ID", "SLURMD_NODENAME", "SLURM_NODEID", "SLURM_PROCID", "SLURM_JOB_USER", "SLURM_JOB_NAME"}[i]), true
	}
}

// memberNumber returns the id of an array's member. As in Slurm, the last has the
// array's own, and the others those that follow it.
func memberNumber(array uint64, indices job.Instances, index uint32) uint64 {
	if index == indices[len(indices)-1].Last {
		return array
	}
	i := slices.IndexFunc(indices, func(span job.Span) bool { return index <= span.Last })
	if i < 0 || index < indices[i].First {
		return array
	}
	return array + 1 + uint64(indices[:i].Len()) + uint64(index-indices[i].First)
}

func joinNumbers(numbers []int) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.Itoa(n)
	}
	return strings.Join(texts, ",")
}
