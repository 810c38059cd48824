//go:build linux && packages

package runner

import (
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/runner/image/imagetest"
)

// debianLayer returns files and directories of this machine, with the libraries that they need.
func debianLayer(t *testing.T, paths ...string) []byte {
	var entries []imagetest.Entry
	added := map[string]bool{}
	add := func(path string) {
		if content, err := os.ReadFile(path); err == nil && !added[path] {
			added[path], entries = true, append(entries, imagetest.File(path[1:], string(content)))
		}
	}
	for _, path := range paths {
		must(t, filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
			add(path)
			return err
		}))
		libraries, _ := exec.Command("ldd", path).Output() // fails for all but programs
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			add(library)
		}
	}
	return imagetest.Archive(t, entries...)
}

// The images of these servers start as root, give their data to a user of their
// own, and change to that user. These do so too, with Debian's programs.
func TestStockImagesRunAsTheyExpect(t *testing.T) {
	const (
		drop     = "/usr/bin/setpriv --reuid=app --regid=app --clear-groups "
		postgres = "/usr/lib/postgresql/15/"
	)
	for name, c := range map[string]struct {
		paths              []string
		script, stopSignal string
		probe, answer      string
	}{
		"redis": {
			paths:  []string{"/usr/bin/redis-check-rdb"}, // which is the server too, by another name
			script: "ln -s /usr/bin/redis-check-rdb /bin/redis-server; chown app . && exec " + drop + "/bin/redis-server --bind 127.0.0.1 --port $PORT",
			probe:  `printf 'SAVE\r\nQUIT\r\n' | nc 127.0.0.1 $PORT; stat -c %U /data/dump.rdb`, answer: "+OK +OK app",
		},
		"nginx": {
			paths: []string{"/usr/sbin/nginx"}, stopSignal: "SIGQUIT",
			script: `mkdir -p /var/lib/nginx /run; echo "user app; daemon off; events {} http { access_log /dev/stdout;
				server { listen 127.0.0.1:80; root /sandbox/www; } }" >/etc/nginx.conf; exec /usr/sbin/nginx -e /dev/stderr -c /etc/nginx.conf`,
			probe: "wget -qO- http://127.0.0.1:$PORT/; ps -o user,args | grep '[w]orker'", answer: "page app nginx: worker process",
		},
		"postgres": {
			paths:      []string{postgres + "bin/postgres", postgres + "bin/initdb", postgres + "bin/psql", postgres + "lib/plpgsql.so", postgres + "lib/dict_snowball.so", "/usr/share/postgresql/15"},
			stopSignal: "SIGINT",
			script: "chown app /data && chmod 700 /data && " + drop + postgres + "bin/initdb --no-sync --locale=C /data && " +
				"exec " + drop + postgres + "bin/postgres -D /data -k /tmp -h '' -p $PORT",
			probe: postgres + "bin/psql -h /tmp -p $PORT -U app -tc 'select current_user' postgres", answer: "app",
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newContainerNode(t, Options{})
			free, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			_, port, _ := net.SplitHostPort(free.Addr().String())
			must(t, free.Close())
			users := imagetest.Archive(t, imagetest.File("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:999:999::/data:/bin/sh\n"),
				imagetest.File("etc/group", "root:x:0:\napp:x:999:\n"))
			task := program("a")
			task.Account, task.Env = tenant, []string{"PORT=" + port}
			task.Ports = []uint32{uint32(free.Addr().(*net.TCPAddr).Port)}
			task.Config.Image = n.registry.Push(name+":1", v1.Config{
				Entrypoint: sh(c.script), WorkingDir: "/data", Volumes: map[string]struct{}{"/data": {}}, StopSignal: c.stopSignal,
			}, n.layer, users, debianLayer(t, append(c.paths, "/usr/bin/setpriv")...))
			sandbox, err := n.Prepare("a", tenant)
			must(t, err)
			must(t, sandbox.WriteFile("www/index.html", strings.NewReader("page\n"), false))
			n.start(task)
			var output strings.Builder
			defer func() { t.Logf("its last answer: %s\nstderr: %s", &output, n.log("a", Stderr)) }()
			eventually(t, "it answers", func() bool {
				time.Sleep(200 * time.Millisecond)
				output.Reset()
				_, err := n.Exec(t.Context(), "a", Command{Argv: sh(c.probe), Stdout: &output})
				must(t, err)
				return strings.Join(strings.Fields(output.String()), " ") == c.answer
			})
			n.Stop("a", time.Hour, job.ReasonKilled, "")
			n.wantExit("a", job.ReasonKilled, 0)
		})
	}
}
