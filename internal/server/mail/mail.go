// Package mail sends the notices that jobs ask to have mailed.
//
// The leader talks only to the relay that its operator names, and writes only to
// the operator's domains, so a user can make it neither call nor mail a stranger.
// A notice stays marked in the state until the relay has taken it: each is sent
// at least once, and after a failover perhaps twice.
package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/smtp"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const (
	// timeout bounds the sending of one mail.
	timeout = 30 * time.Second
	// A mail that the relay does not take is tried again after a pause that
	// doubles between these, until it is too old to be news.
	firstPause, longestPause = time.Second, 5 * time.Minute
	patience                 = 24 * time.Hour
)

// Config is what the operator decides. Without a Relay nothing is sent.
type Config struct {
	// Relay is the host and port of an SMTP server that takes mail from the servers without a password.
	Relay string
	// Domains are those that may be written to. The first completes a bare name.
	Domains []string
	// From is by default stint in the first domain.
	From string
}

// Validate names the flag that is at fault.
func (c Config) Validate() error {
	if c.Relay == "" && len(c.Domains) == 0 && c.From == "" {
		return nil
	}
	if _, _, err := net.SplitHostPort(c.Relay); err != nil {
		return errors.New("--mail-relay must be a host and a port, such as localhost:25")
	}
	if len(c.Domains) == 0 || slices.ContainsFunc(c.Domains, func(domain string) bool { return !job.IsMailAddress("name@" + domain) }) {
		return errors.New("--mail-domain must name the domains that users may have mail sent to, such as example.org")
	}
	if c.From != "" && (!job.IsMailAddress(c.From) || !strings.Contains(c.From, "@")) {
		return errors.New("--mail-from must be one plain address, such as stint@example.org")
	}
	return nil
}

// Recipient returns the whole address for what a job states, or why it gets no mail.
func (c Config) Recipient(stated string) (string, error) {
	_, domain, whole := strings.Cut(stated, "@")
	switch {
	case c.Relay == "":
		return "", errors.New("the servers have no --mail-relay")
	case !whole:
		return stated + "@" + c.Domains[0], nil
	case !slices.ContainsFunc(c.Domains, func(allowed string) bool { return strings.EqualFold(allowed, domain) }):
		return "", fmt.Errorf("the servers write only to %s", strings.Join(c.Domains, " and "))
	}
	return stated, nil
}

// Start sends mail whenever the replica leads. Without a relay it does nothing, and
// what is marked goes with its notice.
func Start(r *replica.Replica, config Config, logger *slog.Logger) {
	if config.Relay == "" {
		return
	}
	r.Lead(func(term *replica.Term) {
		term.Unsubscribe()
		for ctx, pause := term.Context(), firstPause; ctx.Err() == nil; {
			view, newer := r.Watch()
			var retry <-chan time.Time
			if err := config.sendAll(term, view, logger); err != nil && ctx.Err() == nil {
				logger.Warn("cannot send mail", "relay", config.Relay, "retry_in", pause, "error", err)
				newer, retry, pause = nil, time.After(pause), min(2*pause, longestPause)
			} else {
				pause = firstPause
			}
			select {
			case <-newer:
			case <-retry:
			case <-ctx.Done():
			}
		}
	})
}

// sendAll returns an error if some mail is to be tried again.
func (c Config) sendAll(term *replica.Term, view *state.State, logger *slog.Logger) (deferred error) {
	for name, notice := range view.Unmailed() {
		to, err := c.Recipient(notice.Mail)
		if err == nil && term.Now().Sub(notice.At) > patience {
			err = fmt.Errorf("the relay has not taken it for %s", patience)
		} else if err == nil {
			err = c.send(term.Context(), to, notice, view.Wall(notice.At).UTC())
			// An answer may concern this mail alone, so the others still get their turn.
			if answer, answered := errors.AsType[*textproto.Error](err); err != nil && !answered {
				return err
			} else if answered && answer.Code < 500 {
				deferred = err
				continue
			}
		}
		if err != nil {
			logger.Warn("a notice is not mailed", "job", notice.Job, "to", notice.Mail, "error", err)
		}
		done := state.DeleteRecord{RecordKind: state.UnmailedRecords, Name: name}
		if err := term.Do(term.Context(), func(e *engine.Engine) error { return e.Do(done) }); err != nil {
			return err
		}
	}
	return deferred
}

func (c Config) send(ctx context.Context, to string, notice state.Notice, at time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.Relay)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	host, _, _ := net.SplitHostPort(c.Relay) // Validate has checked it
	client, err := smtp.NewClient(conn, host)
	if err != nil {
		return err
	}
	// A relay on this machine seldom has a certificate for its loopback address, and needs none.
	if offered, _ := client.Extension("STARTTLS"); offered && !conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
		if err := client.StartTLS(&tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}); err != nil {
			return err
		}
	}
	from := cmp.Or(c.From, "stint@"+c.Domains[0])
	if err := client.Mail(from); err != nil {
		return err
	}
	if err := client.Rcpt(to); err != nil {
		return err
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := data.Write([]byte(compose(from, to, notice, at))); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	_ = client.Quit() // the mail has been taken
	return nil
}

// compose encodes all text that a user chose, so that none of it can become a header.
func compose(from, to string, n state.Notice, at time.Time) string {
	name := n.Job.String()
	if n.Title != "" {
		name += " (" + n.Title + ")"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "From: %s\r\nTo: %s\r\nDate: %s\r\nSubject: %s\r\n", from, to, at.Format(time.RFC1123Z), mime.QEncoding.Encode("utf-8", n.Status()+": "+name))
	fmt.Fprintf(&text, "Message-ID: <notice.%d.%d.%s>\r\n", n.Number, n.At, from)
	text.WriteString("Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n")
	body := quotedprintable.NewWriter(&text)
	fmt.Fprintf(body, "Job %s of user %s: %s at %s.\n", name, n.User, n.Status(), at.Format(time.RFC3339))
	if n.Message != "" {
		fmt.Fprintf(body, "%s\n", n.Message)
	}
	fmt.Fprintf(body, "\nSee: stint job status %s\n", n.Job)
	_ = body.Close() // a Builder never fails
	return text.String()
}
