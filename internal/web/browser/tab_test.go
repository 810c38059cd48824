//go:build browser && linux

package browser

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

var screenshots = flag.String("screenshots", "", "save a picture of every view in this `directory`")

// shared is the browser of most tabs, since starting one takes longer than most tests.
var shared struct {
	sync.Once
	ctx   context.Context
	close func()
	err   error
}

func TestMain(m *testing.M) {
	if e2e.Main(m); shared.close != nil {
		shared.close()
	}
}

// tab is a window with a profile of its own. Its test fails on a console
// error, a breach of the content security policy, or a request to another machine.
type tab struct {
	t   testing.TB
	ctx context.Context

	mu sync.Mutex
	// refusalsExpected lets the browser report failed requests.
	refusalsExpected bool
	// expected holds texts that the console may say, and whether it has.
	expected map[string]bool
	requests []string
}

func newBrowser(more ...chromedp.ExecAllocatorOption) (context.Context, func()) {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(cmp.Or(os.Getenv("STINT_CHROMIUM"), "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("hide-scrollbars", true), chromedp.WSURLReadTimeout(e2e.Patience),
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(append(chromedp.DefaultExecAllocatorOptions[:], options...), more...)...)
	ctx, closeTab := chromedp.NewContext(allocator)
	return ctx, func() {
		closeTab()
		release()
	}
}

func newTab(t testing.TB) *tab {
	shared.Do(func() {
		shared.ctx, shared.close = newBrowser()
		_, shared.err = chromedp.Run(shared.ctx, chromedp.Navigate("about:blank"))
	})
	succeeds(t)(nil, shared.err)
	ctx, closeTab := chromedp.NewContext(shared.ctx, chromedp.WithNewBrowserContext())
	return watchTab(ctx, t, closeTab)
}

// newTabApart is newTab in a browser of its own.
func newTabApart(t testing.TB, options ...chromedp.ExecAllocatorOption) *tab {
	ctx, closeBrowser := newBrowser(options...)
	return watchTab(ctx, t, closeBrowser)
}

func watchTab(ctx context.Context, t testing.TB, closeTab func()) *tab {
	b := &tab{t: t, ctx: ctx, expected: map[string]bool{}}
	var watching sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		watching.Wait()
	})
	b.check(chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok {
			b.noteRequest(sent.Request.URL)
		}
	}))
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.noteMessage(message)
		}
	})
	return b
}

func (b *tab) noteRequest(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests = append(b.requests, address)
	if parsed, err := url.Parse(address); err != nil || parsed.Hostname() != "127.0.0.1" && parsed.Scheme != "data" && parsed.Scheme != "blob" {
		b.t.Errorf("the page asked for %s", address)
	}
}

func (b *tab) noteMessage(message chromedp.ConsoleMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for text := range b.expected {
		if strings.Contains(message.Text, text) {
			b.expected[text] = true
			return
		}
	}
	if message.Type != "debug" && (message.Source != "network" || !b.refusalsExpected) {
		b.t.Errorf("the console says: %s (%s:%d)", message, message.URL, message.Line+1)
	}
}

func (b *tab) expectConsole(texts ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, text := range texts {
		b.expected[text] = false
	}
}

// awaitConsole waits until the console has said all that is expected of it.
func (b *tab) awaitConsole() {
	b.t.Helper()
	e2e.Eventually(b.t, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		for text, said := range b.expected {
			if !said {
				return fmt.Errorf("the console has not said %q", text)
			}
		}
		return nil
	})
}

func (b *tab) expectRefusals() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusalsExpected = true
}

func (b *tab) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, e2e.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	b.check(err)
	return value
}

// eval runs a script, in which each %s stands for a text as a literal.
func eval[T any](b *tab, script string, texts ...string) T {
	b.t.Helper()
	literals := make([]any, len(texts))
	for i, text := range texts {
		literals[i], _ = json.Marshal(text)
	}
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(script, literals...), chromedp.EvalAwaitPromise))
}

// load opens an address in a fresh document.
func (b *tab) load(address string) {
	b.t.Helper()
	run(b, chromedp.Navigate("about:blank"))
	run(b, chromedp.Navigate(address))
}

// visit goes to a view of the open page, and waits until it shows the texts.
func (b *tab) visit(view string, texts ...string) {
	b.t.Helper()
	eval[any](b, `location.hash === %[1]s || new Promise((done) => { addEventListener("hashchange", () => done(true)); location.hash = %[1]s })`, "#"+view)
	b.await(`!document.querySelector("main[aria-busy]")`)
	b.sees(texts...)
}

func (b *tab) text() string {
	b.t.Helper()
	return strings.Join(strings.Fields(eval[string](b, `document.body.innerText`)), " ")
}

// sees waits until the page shows every text, with white space folded.
func (b *tab) sees(texts ...string) {
	b.t.Helper()
	e2e.Eventually(b.t, func() error {
		shown := b.text()
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return fmt.Errorf("%q is not in: %s", text, shown)
			}
		}
		return nil
	})
}

func (b *tab) lacks(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		if shown := b.text(); strings.Contains(shown, text) {
			b.t.Errorf("%q is in: %s", text, shown)
		}
	}
}

func (b *tab) await(condition string, texts ...string) {
	b.t.Helper()
	e2e.Eventually(b.t, func() error {
		if !eval[bool](b, "Boolean("+condition+")", texts...) {
			return fmt.Errorf("%s %q does not hold of: %s", condition, texts, b.text())
		}
		return nil
	})
}

// press reaches the button or link with a label, in the open dialog if there is one, and presses Enter.
func (b *tab) press(label string) {
	b.t.Helper()
	b.await(`((found) => (found?.focus(), found))(
		[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("button, a")].find((e) => e.textContent === %s))`, label)
	b.keys("\r")
}

// keys types as a keyboard does. chromedp sends a key's text as an event of its own, which a page cannot prevent.
func (b *tab) keys(text string) {
	b.t.Helper()
	for _, key := range text {
		events := kb.Encode(key)
		down, up := *events[0], *events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
			b.check(err)
		}
	}
}

// ask presses an action's button, types into its dialog, and waits until that shows the texts.
func (b *tab) ask(verb, value string, texts ...string) {
	b.t.Helper()
	b.press(verb)
	b.await(`document.querySelector("dialog[open]")`)
	b.keys(value)
	b.sees(texts...)
}

func (b *tab) confirm(verb string) {
	b.t.Helper()
	b.press(verb)
	b.await(`!document.querySelector("dialog")`)
}

func (b *tab) act(verb, value string, texts ...string) {
	b.t.Helper()
	b.ask(verb, value, texts...)
	b.confirm(verb)
}

//go:embed testdata/contrast.js
var contrast string

// isLegible checks the contrast of every text, and that nothing makes the page wider than its window.
func (b *tab) isLegible(name string) {
	b.t.Helper()
	if faults := run(b, chromedp.Evaluate[[]string](contrast)); len(faults) > 0 {
		b.t.Errorf("%s has too little contrast in %q", name, faults)
	}
	if eval[bool](b, `[document.documentElement, ...document.querySelectorAll("dialog, #bar nav, .scrolls")].some((e) => e.scrollWidth > e.clientWidth + 1)`) {
		b.t.Errorf("%s is wider than its window", name)
	}
}

// save keeps a picture of the page, if pictures are wanted.
func (b *tab) save(name string) {
	if *screenshots != "" {
		b.check(os.WriteFile(filepath.Join(*screenshots, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644))
	}
}

var signInLink = regexp.MustCompile(`https?://\S+code=\w+`)

// signedIn returns a browser that has followed the link of `stint ui` for a client configuration.
func signedIn(t testing.TB, config string) *tab {
	t.Helper()
	b := newTab(t)
	b.load(linkFor(t, config))
	b.sees("Sign out", "Who holds the cluster")
	return b
}

func linkFor(t testing.TB, config string, args ...string) string {
	t.Helper()
	cmd := e2e.Command(t, append([]string{"ui"}, args...)...)
	cmd.Env = append(os.Environ(), "STINT_CONFIG="+config)
	result := e2e.Wait(t, cmd)
	if result.Code != 0 {
		t.Fatalf("stint ui: %s", result)
	}
	return strings.TrimSpace(result.Stdout)
}
