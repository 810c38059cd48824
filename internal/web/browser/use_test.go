//go:build browser && linux

package browser

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

// sleepers is a service whose update stays on its first instance for an hour.
func sleepers(key string, instances int, word string) string {
	return fmt.Sprintf(`{kind: service, job: %s, instances: %d, command: "echo this is %s; exec sleep 600", update: {watch: 1h, deadline: 2h}}`, key, instances, word)
}

func TestEveryAction(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t)
	dev.Run("apply", "--wait", dev.File(sleepers("shop/prod/web", 2, "one")))
	b := signedIn(t, dev.Config())
	b.visit("/jobs/shop/prod/web", "2 running")
	b.act("Scale", "3")
	dev.AwaitTasks("shop/prod/web", "RUNNING", 3)
	b.act("Restart", "1")
	if replaced := dev.AwaitTasks("shop/prod/web", "KILLED", 1); replaced[0].Instance != 1 {
		t.Errorf("restarted %+v", replaced)
	}

	dev.Run("apply", "--detach", dev.File(sleepers("shop/prod/web", 3, "two")))
	b.sees("rolling forward")
	b.act("Pause", "")
	b.sees("roll forward paused")
	b.act("Resume", "")
	b.sees("rolling forward")

	b.expectRefusals()
	b.press("Scale")
	b.keys("5\r")
	b.await(`document.querySelector("dialog .refusal").textContent.includes("update")`)
	b.keys(kb.Escape)
	b.act("Roll back", "")
	b.sees("rolling back")
	b.act("Abort", "")
	b.visit("/jobs/shop/prod/web?tab=updates", "aborted", "echo this is one", "echo this is two")
	b.act("Restore", "")
	b.sees("Update 2")
	b.act("Kill", "")
	b.sees("shop/prod/webkilled")
	b.act("Run again", "")
	b.visit("/jobs/shop/prod/web", "3 running")

	dev.Run("apply", dev.File(`{kind: cron, job: shop/prod/sweep, schedule: "0 0 1 1 *", command: "true"}`))
	b.visit("/jobs/shop/prod/sweep", "It has not fired yet")
	b.act("Run now", "")
	b.sees("succeeded run by hand")

	dev.Run("job", "kill", "shop/prod/web")
	b.visit("/nodes/local", "in service")
	b.act("Drain", "5")
	b.sees("drained")
	b.act("Return", "")
	b.sees("in service")
}

func TestPageGivesNoMoreThanTheUsersRights(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t)
	dev.Run("apply", "--wait", dev.File(sleepers("shop/prod/web", 1, "private")))
	eve := filepath.Join(t.TempDir(), "eve.yaml")
	dev.Run("token", "create", "eve", "--save", eve)
	b := signedIn(t, eve)
	b.visit("/nodes/local", "shop/prod/web")
	b.lacks("Drain", "administrator")
	b.visit("/jobs/shop/prod/web?tab=spec", "Read only", "killGrace")
	b.lacks("Kill", "Scale", "private")
	b.visit("/jobs/shop/prod/web?tab=logs", "Not yours to read")

	b.expectRefusals()
	if code := eval[string](b, `import("./ui/api.js").then((api) => api.call("KillJob", {job: "shop/prod/web"})).catch((error) => error.code)`); code != "permission_denied" {
		t.Errorf("a kill with the page's session: %q", code)
	}
	dev.Run("apply", dev.File(`{kind: role, role: shop, members: [eve]}`))
	b.sees("Kill", "this is private")
}

func TestWhatUsersWroteStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=document.title='run'><script>document.title='run'</script>`
	dev := e2e.StartDev(t, "--attribute", "rack=<b>bold</b>")
	documents := fmt.Sprintf(`{kind: role, role: shop, members: [%[1]q]}
---
{kind: batch, job: shop/prod/odd, env: {WORD: %[1]q}, annotations: {note: %[1]q}, command: 'echo "$WORD"; printf "\033[31mred\033[0m \377 é\n" >&2'}`, markup)
	dev.Run("apply", "--wait", dev.File(documents))
	config := filepath.Join(t.TempDir(), "odd.yaml")
	dev.Run("token", "create", markup, "--save", config)
	b := signedIn(t, config)
	b.expectRefusals()
	escaped := url.PathEscape(markup)
	for view, text := range map[string]string{
		"/jobs/shop/prod/odd?tab=logs": "red \uFFFD é", "/jobs/shop/prod/odd?tab=spec": "env.WORD " + markup, "/roles/shop": "Members " + markup,
		"/nodes/local": "<b>bold</b>", "/jobs?user=" + escaped: "user: " + markup, "/jobs/" + escaped: "<img src=x", "/queues/" + escaped: "no queue " + markup,
		"/jobs/%": "This address is not valid", "/nowhere": "no such address", "/nodes/gone": "Not found",
		"/jobs/long/since/gone?tab=logs": "See all jobs",
	} {
		b.visit(view, text, markup)
		if eval[bool](b, `document.title === "run" || !!document.querySelector("body script, body b, img[onerror]")`) {
			t.Errorf("%s made markup of text", view)
		}
	}
	b.expectConsole("TrustedHTML")
	if !eval[bool](b, `(() => { try { document.body.innerHTML = "<i>"; return false } catch { return true } })()`) {
		t.Error("the policy lets text be parsed as markup")
	}
}

func TestViewsFollowTheClusterAndOutlastItsRestart(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t)
	b := signedIn(t, dev.Config())
	b.visit("/jobs", "No jobs yet")
	gate := filepath.Join(t.TempDir(), "gate")
	dev.Run("apply", "--detach", dev.File(fmt.Sprintf(
		`{kind: batch, job: ann/dev/talk, command: "echo first; until [ -e %s ]; do sleep 0.1; done; echo second"}`, gate)))
	b.sees("ann/dev/talk running")
	b.visit("/jobs/ann/dev/talk?tab=logs", "first Following")

	b.expectRefusals()
	dev.Stop(syscall.SIGKILL)
	b.sees("Not up to date", "first")
	dev.Start()
	b.check(os.WriteFile(gate, nil, 0o600))
	b.sees("succeeded", "first second The task has ended")
	b.lacks("Not up to date", "first first")
}

func TestKeyboardAndAddresses(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t)
	dev.Run("apply", "--wait", dev.File(sleepers("shop/prod/web", 3, "one")+"\n---\n"+sleepers("shop/prod/cart", 1, "one")))
	b := signedIn(t, dev.Config())
	b.keys("gj")
	b.sees("shop/prod/cart")
	b.keys("/WE")
	b.await(`location.hash === "#/jobs?search=WE" && !document.body.innerText.includes("cart")`)
	b.keys("B")
	b.await(`location.hash === "#/jobs?search=WEB"`)
	run(b, chromedp.Reload())
	b.await(`document.querySelector("input[type=search]")?.value === "WEB"`)
	b.lacks("cart")

	b.press("shop/prod/web")
	b.sees("3 running")
	run(b, chromedp.Focus(chromedp.CSS("canvas")))
	b.keys(kb.ArrowRight + kb.ArrowRight + kb.ArrowRight)
	b.sees("Instance 2: running")
	dev.Run("job", "scale", "shop/prod/web", "4")
	b.sees("4 running", "Instance 2: running")
	b.keys("\r")
	b.sees("Task history")
	if address := eval[string](b, `location.hash`); !strings.HasSuffix(address, "?tab=tasks&instance=2") {
		t.Errorf("the grid opened %s", address)
	}
	eval[any](b, `history.back() ?? true`)
	b.sees("4 running")

	b.keys("/")
	b.await(`document.activeElement.name === "search"`)
	eval[any](b, `document.activeElement.blur() ?? true`)
	b.keys("?")
	b.sees("Move in a grid")
	b.keys(kb.Escape)
	before := eval[string](b, `getComputedStyle(document.body).backgroundColor`)
	b.press("Theme")
	run(b, chromedp.Reload())
	b.await(`getComputedStyle(document.body).backgroundColor !== %s`, before)
}
