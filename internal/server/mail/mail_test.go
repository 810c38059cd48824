package mail_test

import (
	"log/slog"
	"net"
	netmail "net/mail"
	"net/textproto"
	"strings"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/mail"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

// startRelay is an SMTP server that puts off the first mail, and knows no user called nobody.
func startRelay(t *testing.T) (address string, taken chan *netmail.Message) {
	listener := servertest.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	taken, busy := make(chan *netmail.Message, 10), true
	go func() {
		for raw, err := listener.Accept(); err == nil; raw, err = listener.Accept() {
			conn := textproto.NewConn(raw)
			for answer := "220 ready"; conn.PrintfLine("%s", answer) == nil; {
				line, err := conn.ReadLine()
				if answer = "250 ok"; err != nil {
					break
				}
				switch {
				case strings.HasPrefix(line, "RCPT TO:<nobody@"):
					answer = "550 no such user"
				case strings.HasPrefix(line, "RCPT") && busy:
					answer, busy = "451 later", false
				case line == "DATA":
					_ = conn.PrintfLine("354 go on")
					text, _ := conn.ReadDotBytes()
					taken <- servertest.Must(netmail.ReadMessage(strings.NewReader(string(text))))
				}
			}
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), taken
}

func TestNoticesReachTheirUserAndOnlyTheOperatorsDomains(t *testing.T) {
	relay, taken := startRelay(t)
	config := mail.Config{Relay: relay, Domains: []string{"example.org"}}
	c := servertest.Start(t, func(api *apiserver.Config) { api.Mail = config })
	mail.Start(c.Replica, config, slog.New(slog.DiscardHandler))
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	run := func(name, notify string, end job.State) []string {
		warnings := c.Submit(`{"job": {"job": "ml/dev/` + name + `", "kind": "batch", "command": {"shell": "work"}, "notify": ` + notify + `}}`).GetWarnings()
		c.Advance("ml/dev/"+name, 1, job.Assigned, engine.Report{State: job.Running})
		c.Advance("ml/dev/"+name, 1, job.Running, engine.Report{State: end, Message: "boom\r\nBcc: eve@example.com"})
		return warnings
	}
	run("a", `{"when": ["failure"], "mail": "ann"}`, job.Failed)
	run("b", `{"when": ["failure"], "mail": "ann"}`, job.Finished)
	run("c", `{"when": ["start", "end"], "mail": "nobody"}`, job.Finished)
	if warnings := run("d", `{"mail": "eve@example.com"}`, job.Finished); len(warnings) != 1 || !strings.Contains(warnings[0], "write only to example.org") {
		t.Errorf("an address elsewhere drew %q", warnings)
	}
	c.Await(func(view *state.State) bool {
		for range view.Unmailed() {
			return false
		}
		return true
	})
	if len(taken) != 1 {
		t.Fatalf("the relay took %d mails, want 1", len(taken))
	}
	if header := (<-taken).Header; header.Get("To") != "ann@example.org" || header.Get("Subject") != "FAILED: ml/dev/a" || header.Get("Bcc") != "" {
		t.Errorf("got %v", header)
	}

	read := func(c *client.Client) (told string) {
		for batch, err := range c.Notices(t.Context(), &stintv1.StreamNoticesRequest{}) {
			for _, n := range servertest.Must(batch, err).GetNotices() {
				told += strings.TrimPrefix(n.GetJob(), "ml/dev/") + " " + n.GetState() + "; "
			}
		}
		return told
	}
	if own, others := read(c.Client), read(c.As("roo")); own != "a FAILED; c STARTED; c SUCCEEDED; d SUCCEEDED; " || others != "" {
		t.Errorf("the jobs' user was told %q, and another %q", own, others)
	}
}
