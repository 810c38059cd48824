//go:build browser && linux

package browser

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/stint-scheduler/stint/internal/server/servertest"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

// pane returns the lines of one stream.
const pane = `[...document.querySelectorAll("pre[aria-label=" + %s + "] > div")].map((line) => line.textContent).join("|")`

// colourful writes as programs do for a terminal.
const colourful = `
for i in $(seq 0 100); do printf '\r%3d%% [%-10s]' $i $(printf '#%.0s' $(seq 0 $((i/11)))); done; echo
printf '\033[1;31mred\033[0m \033[38;5;16mblack\033[0m \033[30;47mon white\033[0m \033[38;2;0;0;255mblue\033[m\n'
printf 'a long line\r\033[Kshort\n'
printf 'one: 0%%\ntwo: 0%%\n\033[2Aone: done\n\033[2Ktwo: done\n'
printf '\033]0;title\007\033]8;;http://127.0.0.1:1/\033\\link\033]8;;\033\\ \033[2J\033[?25lab\bc\r\n'
echo warning >&2`

func TestLogsLookAsInATerminal(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t)
	dev.Run("apply", "--wait", dev.File(fmt.Sprintf(`{kind: batch, job: ml/dev/bars, command: %q,
		init: [{name: fetch, command: echo fetched}], sidecars: [{name: ship, command: "echo shipping; touch shipped; exec sleep 600"}]}`,
		colourful+"; until [ -e shipped ]; do sleep 0.1; done; sleep 0.5")))
	b := signedIn(t, dev.Config())
	b.visit("/jobs/ml/dev/bars?tab=logs", "The task has ended", "peak memory", "cpu seconds")
	b.await(pane+` === %s`, "stdout", "100% [##########]|red black on white blue|short|one: done|two: done|link ac|")
	b.await(pane+` === %s`, "stderr", "warning|")
	b.await(`(([r, g]) => r > g + 60)(((pen) => (pen.fillStyle = getComputedStyle(document.querySelector("pre .bold")).color, pen.fillRect(0, 0, 1, 1), pen.getImageData(0, 0, 1, 1).data))(
		new OffscreenCanvas(1, 1).getContext("2d")))`)
	b.await(`!document.querySelector("pre a")`)
	b.lacks("cut off")
	b.isLegible("coloured output")
	b.save("logs-coloured")
	b.visit("/jobs/ml/dev/bars?tab=logs&process=fetch", "fetched")
	b.visit("/jobs/ml/dev/bars?tab=logs&process=ship", "shipping")

	// However the output is cut into pieces, it looks the same.
	if !eval[bool](b, `import("./ui/parts/terminal.js").then(({Terminal}) => {
		const [whole, pieces] = [new Terminal(), new Terminal()];
		whole.write(%[1]s);
		for (const character of %[1]s) pieces.write(character);
		const look = ({lines}) => JSON.stringify(lines.map(({runs}) => runs.flatMap(({text, style}) => [...text].map((c) => [c, style]))));
		return look(whole) === look(pieces);
	})`, "a\x1b[1;38;5;200mbc\x1b]0;t\x1b\\d\re\x1b[0m\n\x1b[1A\x1b[2Cf\x1b(B\n") {
		t.Error("output that comes in pieces looks different")
	}
}

func TestTerminalBoundsItsRunsAndIgnoresPrivateSequences(t *testing.T) {
	t.Parallel()
	b := pageOf(t, servertest.Start(t))
	const runsOf = `import("./ui/parts/terminal.js").then(({Terminal}) => {
		const terminal = new Terminal();
		terminal.write(%s);
		return terminal.lines.flatMap(({runs}) => runs);
	})`
	if n := eval[int](b, runsOf+`.then((runs) => runs.length)`, strings.Repeat(strings.Repeat("\x1b[31ma\x1b[32mb", 50)+"\n", 600)); n > 50_000 {
		t.Errorf("%d runs are kept", n)
	}
	if got := eval[string](b, runsOf+`.then(JSON.stringify)`, "\x1b[>4;1mplain"); got != `[{"text":"plain","style":{}}]` {
		t.Errorf("the runs are %s", got)
	}
}

func TestChattyTaskAndTheInstanceThatFailed(t *testing.T) {
	t.Parallel()
	dev, downloads := e2e.StartDev(t), t.TempDir()
	gate := filepath.Join(downloads, "gate")
	dev.Run("apply", "--detach", dev.File(fmt.Sprintf(`{kind: batch, job: ml/dev/sweep, instances: 3, command: 'echo I am $STINT_INSTANCE; [ $STINT_INSTANCE != 2 ]'}
---
{kind: batch, job: ml/dev/bounded, logs: {files: 2, fileSize: 1KiB}, command: seq 5000}
---
{kind: batch, job: ml/dev/chatty, command: "seq 5000; until [ -e %s ]; do sleep 0.1; done; seq 5001 200000"}`, gate)))
	dev.AwaitTasks("ml/dev/sweep", "FAILED", 1)
	dev.AwaitTasks("ml/dev/chatty", "RUNNING", 1)
	e2e.Eventually(t, func() error {
		if !strings.HasSuffix(dev.Run("logs", "ml/dev/chatty"), "5000\n") {
			return errors.New("the task has not written its first part")
		}
		return nil
	})
	b := signedIn(t, dev.Config())
	b.visit("/jobs/ml/dev/sweep?tab=logs", "I am 2", "exit code 1")
	b.visit("/jobs/ml/dev/sweep?tab=logs&instance=0", "I am 0", "Instances that failed: 2")

	b.visit("/jobs/ml/dev/bounded?tab=logs", "1 2 3 4", "bytes of output were dropped here", "4999 5000")

	b.visit("/jobs/ml/dev/chatty?tab=logs", "Earlier output is cut off", "4999 5000")
	eval[any](b, `document.querySelector("pre").scrollTop = 0`)
	b.check(os.WriteFile(gate, nil, 0o600))
	b.sees("The task has ended", "Scroll down for newer output", "4001 4002")
	eval[any](b, `document.querySelector("pre").scrollTop = 1e9`)
	b.await(`((lines) => lines.length === 10000 && lines.slice(0, -1).every((line, i) => line === String(190002 + i)))(`+pane+`.split("|"))`, "stdout")

	_, err := chromedp.Call(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads, BrowserContextID: chromedp.FromContext(b.ctx).BrowserContextID})
	b.check(err)
	b.press("Download stdout")
	written, saved := dev.Run("logs", "ml/dev/chatty"), filepath.Join(downloads, dev.Tasks("ml/dev/chatty")[0].ID+".stdout.log")
	e2e.Eventually(t, func() error {
		if got, err := os.ReadFile(saved); string(got) != written {
			return fmt.Errorf("the download has %d of %d bytes: %w", len(got), len(written), err)
		}
		return nil
	})
}

func TestLogsOnARemoteNodeAndOnALostOne(t *testing.T) {
	t.Parallel()
	dev := e2e.StartDev(t, "--agents", "2")
	dev.Run("apply", "--wait", dev.File(`{kind: service, job: shop/prod/web, lostAfter: 1s, constraints: [{attribute: node, in: [agent-2]}], command: "echo far away; exec sleep 600"}`))
	b := signedIn(t, dev.Config())
	b.expectRefusals()
	b.visit("/jobs/shop/prod/web?tab=logs&task=t1", "t1 on agent-2", "far away")
	thaw := signal(t, dev, "agent-2", syscall.SIGSTOP)
	b.sees("lost", "far away", "out of reach until it is back")
	run(b, chromedp.Reload())
	b.sees("out of reach until it is back")
	thaw()
	b.sees("far away", "The task has ended")
}
