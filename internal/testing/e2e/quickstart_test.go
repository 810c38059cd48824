//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

const quickstart = "../../../examples/quickstart"

func get(task Task) (string, error) {
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d/", task.Ports["http"]))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func wantPage(t *testing.T, tasks []Task, want string) {
	t.Helper()
	for _, task := range tasks {
		if page, err := get(task); err != nil || !strings.Contains(page, want) {
			t.Errorf("instance %d answers %q (%v), want %q", task.Instance, page, err, want)
		}
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestTheQuickstartRunsOnASmallMachine(t *testing.T) {
	t.Parallel()
	dev := NewDev(t, "--resources", "cpus:1;mem:512MiB")
	dev.Start(quickstart)
	wantPage(t, dev.AwaitTasks("shop/prod/frontend", "RUNNING", 2), "The shop is open")
	dev.Run("job", "wait", "ml/dev/prepare")
	dev.AwaitTasks("ml/dev/train", "RUNNING", 3)
	wantText(t, dev.Run("why", "ml/dev/train"), "role-limit", "0.3")
	wantText(t, dev.Run("queue", "tree"), "├─ web", "└─ eval", "█")
	if result := dev.Try("run", "--", "sh", "-c", "echo hi; exit 3"); result.Code != 3 || result.Stdout != "hi\n" {
		t.Error(result)
	}
	var status struct{ Leader string }
	if dev.JSON(&status, "status"); status.Leader != "server-1" {
		t.Errorf("the leader is %q", status.Leader)
	}
}

func TestAGoodVersionRollsOutAndABadOneRollsBack(t *testing.T) {
	t.Parallel()
	const job = "shop/prod/frontend"
	original, err := os.ReadFile(quickstart + "/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	quick := strings.NewReplacer("watch: 3s", "watch: 200ms", "grace: 5s, interval: 1s", "grace: 30s, interval: 100ms").Replace(string(original))
	dev := NewDev(t)
	dev.Start(quickstart+"/cluster.yaml", dev.File(quick))
	dev.AwaitTasks(job, "RUNNING", 2)

	good := strings.Replace(quick, "is open", "has a sale", 1)
	dev.Run("apply", dev.File(good))
	before := dev.AwaitTasks(job, "RUNNING", 2)
	wantPage(t, before, "has a sale")

	bad := strings.NewReplacer("has a sale", "is broken", `" www`, `" no-such-directory`).Replace(good)
	result := dev.Try("apply", dev.File(bad))
	if result.Code != 1 {
		t.Error(result)
	}
	wantText(t, result.Stderr, "ROLLED_BACK", "| stint: open no-such-directory")
	after := dev.AwaitTasks(job, "RUNNING", 2)
	wantPage(t, after, "has a sale")
	if after[1].ID != before[1].ID {
		t.Errorf("the bad version reached the second instance: %+v became %+v", before[1], after[1])
	}
}

func TestTheStarterFileRunsAsItIs(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Run("apply", "--wait", dev.File(dev.Run("init", "-")))
	wantPage(t, dev.AwaitTasks("demo/dev/web", "RUNNING", 2), "Hello")
}
