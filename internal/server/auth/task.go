package auth

// A task's token is worked out from the task and the cluster's key, so nothing is
// stored for it, any server can check it, and it ends when the task does.

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

const taskPrefix = secretPrefix + "task_"

// ErrTaskEnded is the error of a task's token that is not valid in a view.
var ErrTaskEnded = errors.New("the token is that of a task which has ended, or of another cluster; a task's token works only while it runs")

// IsOfTask reports whether a bearer token has the form of a task's.
func IsOfTask(bearer string) bool { return strings.HasPrefix(bearer, taskPrefix) }

// TaskSecret returns the token of a task.
func TaskSecret(view *state.State, key []byte, task state.Task) string {
	// More than the id, which a cluster restored from a backup gives out again.
	salt := fmt.Sprintf("task token %d %s %d", task.ID, view.Job(task.Job).Key, task.Created)
	return taskPrefix + task.ID.String() + "_" + strings.TrimPrefix(DeriveSecret(string(key), salt), secretPrefix)
}

// LookupTask returns who a task's token stands for, if the task holds a node now.
func LookupTask(view *state.State, key []byte, bearer string) (access.Caller, error) {
	name, _, _ := strings.Cut(strings.TrimPrefix(bearer, taskPrefix), "_")
	id, _ := state.ParseTaskID(name)
	task, _ := view.Task(id)
	if !task.State.Placed() || subtle.ConstantTimeCompare([]byte(bearer), []byte(TaskSecret(view, key, task))) != 1 {
		return access.Caller{}, ErrTaskEnded
	}
	config := view.Config(task.Config)
	if config.API == "" {
		return access.Caller{}, ErrTaskEnded
	}
	caller := access.Caller{User: config.User, Task: &access.Task{ID: id, Role: config.Role, Queue: config.Queue, Submits: config.API == job.APISubmit}}
	if config.API == job.APIEntries {
		caller.Task.EntriesOf = new(view.Job(task.Job).Key)
	}
	return caller, nil
}
