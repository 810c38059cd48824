// Package inside is the part of Mesos's API that runs within tasks, as hidden
// commands of stint: fetching URIs, checks of both kinds, and the executor API.
//
// A framework's own executor runs as a job under a host (host.go), which serves
// it the executor API on loopback. Each of its tasks is a job too, whose process
// is a stand-in (standin.go): that hands the task to the host on the same node, and
// lasts as long as the task does. So an executor gets a task only once it has room,
// and an eviction reaches it with no help from the framework or the servers.
//
// The host writes what the executor says into the driver's entries (post.go), with
// its task's token. An executor therefore never notices a change of leader.
package inside

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
)

// Command is the hidden command of stint, and the others are its own.
const (
	Command         = "mesos"
	FetchCommand    = "fetch"
	ProbeCommand    = "probe"
	CheckCommand    = "check"
	ExecutorCommand = "executor"
	TaskCommand     = "task"
)

// The files of the sandbox that those read, in JSON.
const (
	FetchFile    = ".mesos/uris.json"     // a schema.CommandInfo
	CheckFile    = ".mesos/check.json"    // a CheckOrder
	ExecutorFile = ".mesos/executor.json" // a Charter
	TaskFile     = ".mesos/task.json"     // a Handover
)

// FrameworkVariable is set in every job of a framework's.
const FrameworkVariable = "MESOS_FRAMEWORK_ID"

// MaxDataBytes bounds a message, and a status update.
const MaxDataBytes = 512 << 10

// helperBytes is what these commands may use on top of a task's mem. Mesos allows its own executors as much.
const helperBytes = 32 << 20

// Plan returns the processes of a framework's task, and none for any other.
func Plan(template *job.Template) job.Plan {
	if template.Env[FrameworkVariable] == "" || template.LendsTo != "" {
		return job.Plan{}
	}
	plan := template.Plan()
	plan.HelperBytes += helperBytes
	if len(template.Sidecars) > 0 { // its check
		plan.HelperBytes += helperBytes
	}
	return plan
}

// NameSandbox tells a framework's task its sandbox, which only the node knows. Any other task stays as it is.
func NameSandbox(template *job.Template, sandbox string) {
	if template.Env[FrameworkVariable] != "" && template.Image == "" {
		template.Env = maps.Clone(template.Env)
		template.Env["MESOS_SANDBOX"], template.Env["MESOS_DIRECTORY"] = sandbox, sandbox
	}
}

// Charter is what a host is to run.
type Charter struct {
	// Secret is known to the stand-ins of its tasks, and to nobody outside the role.
	Secret string `m:"1"`
	// Entry is that of the executor's job.
	Entry string   `m:"2"`
	Argv  []string `m:"3"`
	// Grace is the nanoseconds that the executor has to shut down.
	Grace      int64                     `m:"4"`
	Subscribed schema.ExecutorSubscribed `m:"5,required"`
}

// Handover is a task for a host.
type Handover struct {
	Secret string          `m:"1"`
	Task   schema.TaskInfo `m:"2,required"`
	// Group is the same for so many tasks that are to be launched as one.
	Group     string `m:"3"`
	GroupSize int32  `m:"4"`
}

// Said is the value of an entry FromExecutor. Its field numbers are stored.
type Said struct {
	Status  *schema.TaskStatus `m:"1"`
	Message *schema.Message    `m:"2"`
}

// The kinds of a job's further entries. One ToExecutor holds the data of a message, and a CheckResult a schema.CheckStatus.
const (
	FromExecutor = "from"
	ToExecutor   = "to"
	CheckResult  = "check"
)

func entryPrefix(executor, kind string) string {
	role, name, _ := strings.Cut(executor, "/")
	return role + "/" + kind + "/" + name + "/"
}

// EntryName returns ROLE/KIND/JOB/NUMBER for a job's own entry. Names sort by number.
func EntryName(executor, kind string, number uint64) string {
	return fmt.Sprintf("%s%016x", entryPrefix(executor, kind), number)
}

// SplitEntry undoes EntryName. The entry of a job has no kind.
func SplitEntry(name string) (role, kind, job string) {
	if parts := strings.SplitN(name, "/", 4); len(parts) >= 3 {
		return parts[0], parts[1], parts[2]
	}
	return "", "", ""
}

// sandbox is where a task's files are, wherever its command starts.
func sandbox() string { return os.Getenv("STINT_SANDBOX") }

func readFile(name string, message any) error {
	data, err := os.ReadFile(filepath.Join(sandbox(), name))
	if err == nil {
		err = schema.JSON.Decode(data, message)
	}
	if err != nil {
		return fmt.Errorf("read %s, which a framework's task is given: %w", name, err)
	}
	return nil
}
