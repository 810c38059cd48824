//go:build linux

package runner

import (
	"fmt"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
)

func TestTasksOfABurstHaveGroupsOfTheirOwnAndLeaveNone(t *testing.T) {
	t.Parallel()
	n := newCgroupNode(t, Options{})
	const count = 60
	var starting sync.WaitGroup
	for i := range count {
		starting.Go(func() {
			if err := n.Start(t.Context(), program(fmt.Sprint(i), "cat", "/proc/self/cgroup")); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	leaf := regexp.MustCompile(`(?m)/stint-[0-9a-f]+/.*/(.*)$`)
	for i := range count {
		id := fmt.Sprint(i)
		n.wantExit(id, job.ReasonExited, 0)
		groups := leaf.FindAllStringSubmatch(n.log(id, Stdout), -1)
		wantEqual(t, len(groups) > 0, true)
		for _, group := range groups {
			wantEqual(t, group[1], "task-"+id)
		}
	}
	for _, dir := range n.cgroups.Pool().Dirs {
		eventually(t, "no group is left in "+dir, func() bool {
			left, _ := filepath.Glob(dir + "/*/cgroup.procs")
			return len(left) == 0
		})
	}
}

func TestRemainsKeepTheirRolesWhicheverAreRemoved(t *testing.T) {
	t.Parallel()
	n := newNode(t, Options{NoCgroups: true})
	roles := map[string]string{"a": "ml", "b": "ml", "c": "ml", "d": "shop"}
	for _, id := range []string{"a", "b", "c", "d"} {
		task := program(id, "true")
		task.Job = roles[id] + "/dev/work"
		n.output(task)
		if n.Forget(id); id == "b" {
			must(t, n.Remove(id))
		}
	}
	remains, err := n.Ended()
	must(t, err)
	wantEqual(t, len(remains), 3)
	for _, remain := range remains {
		wantEqual(t, remain.Role, roles[remain.ID])
	}
}
