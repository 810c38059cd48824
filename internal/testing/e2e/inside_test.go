//go:build linux

package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestATaskGetsItsSecretAndDownloadAndNobodyElseSeesTheSecret(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-battery"
	dev := StartDev(t)
	set := dev.Command("secret", "set", "shop/db")
	set.Stdin = strings.NewReader(password + "\r\n")
	if result := Wait(t, set); result.Code != 0 {
		t.Fatal(result)
	}
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "weights") }))
	defer files.Close()
	dev.Run("apply", "--wait", dev.File(fmt.Sprintf(`
kind: batch
job: shop/dev/use
command: printf '%%s %%s' "${#PASSWORD}" "$(cat model)"
secrets: [{name: db, env: PASSWORD}]
downloads: [{url: %q, path: model, sha256: "%x"}]
`, files.URL, sha256.Sum256([]byte("weights")))))
	if got, want := dev.Run("logs", "shop/dev/use"), fmt.Sprint(len(password), " weights"); got != want {
		t.Errorf("the task saw %q, want %q", got, want)
	}

	shown := dev.Run("secret", "list", "shop", "-o", "json") + dev.Run("job", "status", "shop/dev/use", "-o", "json") + dev.Run("audit") + dev.Log()
	if !strings.Contains(shown, "shop/db") || strings.Contains(shown, password) {
		t.Errorf("want the secret's name and not its value in:\n%s", shown)
	}
	Eventually(t, func() error {
		return filepath.WalkDir(dev.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(password)) {
				return fmt.Errorf("%s holds the secret", path)
			}
			return nil
		})
	})

	dev.Run("secret", "delete", "shop/db")
	dev.Run("job", "restart", "--all", "shop/dev/use")
	dev.AwaitTasks("shop/dev/use", "FAILED", 1)
	if status := dev.Run("task", "list", "shop/dev/use", "-o", "json"); !strings.Contains(status, "role shop has no secret db") {
		t.Errorf("the failure does not name its cause:\n%s", status)
	}
}

func TestExecAndTopLookInsideATask(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Run("apply", "--detach", dev.File("{kind: service, job: shop/dev/web, resources: {cpus: 1.5}, command: exec sleep 100}"))
	dev.AwaitTasks("shop/dev/web", "RUNNING", 1)

	piped := dev.Command("exec", "shop/dev/web/0", "--", "sh", "-c", `cat; echo "$STINT_JOB" >&2; exit 5`)
	piped.Stdin = strings.NewReader("hello")
	if result := Wait(t, piped); result != (Result{Stdout: "hello", Stderr: "shop/dev/web\n", Code: 5}) {
		t.Errorf("through pipes: %v", result)
	}

	shell := dev.Command("exec", "shop/dev/web")
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 33, Cols: 99})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	fmt.Fprint(terminal, "stty size; exit 4\n")
	screen, _ := io.ReadAll(terminal) // ends with an error once the command has
	if _ = shell.Wait(); shell.ProcessState.ExitCode() != 4 || !bytes.Contains(screen, []byte("33 99")) {
		t.Errorf("on a terminal: %v, %q", shell.ProcessState, screen)
	}

	var top struct {
		Nodes, Tasks []struct{ Reserved, Used map[string]float64 }
	}
	dev.JSON(&top, "top")
	if len(top.Nodes) != 1 || len(top.Tasks) != 1 || top.Nodes[0].Reserved["cpus"] != 1.5 || top.Tasks[0].Used["mem"] <= 0 {
		t.Errorf("top: %+v", top)
	}
	if strays := dev.Run("node", "strays", "--stop", "-o", "json"); strings.TrimSpace(strays) != "[]" {
		t.Errorf("strays: %s", strays)
	}
}
