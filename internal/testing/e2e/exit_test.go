package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestAScriptCanTellWhatWentWrong(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	expect := func(kind string, args ...string) {
		t.Helper()
		if result := dev.Try(append(args, "-o", "json")...); result.Code != 1 || !strings.HasSuffix(result.Stderr, `{"error":"`+kind+`"}`+"\n") {
			t.Errorf("%v gave %s, want the error %s", args, result, kind)
		}
	}
	expect("refused", "apply", dev.File("{kind: batch, job: shop/dev/a, queue: none, command: 'true'}"))
	expect("failed", "apply", "--wait", dev.File("{kind: batch, job: shop/dev/b, command: exit 3}"))
	expect("unfinished", "apply", "--wait", "--timeout", "100ms", dev.File("{kind: batch, job: shop/dev/c, command: exec sleep 100}"))
	// This one is cancelled in the very entry that submits it, so apply cannot miss it.
	expect("failed", "apply", dev.File("{kind: batch, job: shop/dev/d, command: 'true', after: [shop/dev/b]}"))
	dev.Run("job", "kill", "--wait", "shop/dev/c")
	dev.Stop(syscall.SIGKILL)
	expect("unreachable", "job", "list")
}

func TestApplyShowsTheFailureThatOtherJobsWaitBehind(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	result := dev.Try("apply", "--wait", "--timeout", "30s", dev.File(`[
		{kind: service, job: shop/dev/app, after: [shop/dev/migrate], command: exec sleep 100},
		{kind: batch, job: shop/dev/migrate, after: [shop/dev/db], command: 'true'},
		{kind: service, job: shop/dev/db, health: {command: 'false'}, command: echo no disk; exit 1},
		{kind: batch, job: shop/dev/other, command: 'true'}]`))
	for _, want := range []string{"| no disk", "shop/dev/db does not stay up", "shop/dev/app, which comes after shop/dev/migrate", "shop/dev/other: 1 succeeded"} {
		if result.Code != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("want exit code 1 and %q, got %s", want, result)
		}
	}
}

func TestRestartWaitsForEveryNewTask(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Run("apply", "--wait", dev.File("{kind: service, job: shop/dev/web, instances: 2, availability: {upFor: 1500ms}, command: exec sleep 100}"))
	dev.Run("job", "restart", "--wait", "shop/dev/web")
	states := map[string]int{}
	for _, task := range dev.Tasks("shop/dev/web") {
		states[task.State]++
	}
	if states["RUNNING"] != 2 || states["KILLED"] != 2 {
		t.Errorf("after the restart the tasks are %v", states)
	}
}
