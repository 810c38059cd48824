package inside

// A stand-in and its host talk over an abstract socket, which tasks share even in
// containers, since they share the node's network. Any account can reach such a
// socket or take its name, so each side first shows that it knows the secret.
//
//	stand-in: a challenge
//	host:     its proof of that, and a challenge
//	stand-in: its proof of that, the Handover, and later perhaps "kill"
//	host:     the state in which the task has ended

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

const killLine = "kill"

func proof(secret, side, challenge string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(side + " " + challenge))
	return hex.EncodeToString(mac.Sum(nil))
}

func socketName(secret string) string { return "@stint-mesos-" + proof(secret, "socket", "")[:32] }

// line is a connection that carries lines of text.
type line struct {
	net.Conn
	reader *bufio.Reader
}

func newLine(conn net.Conn) line { return line{conn, bufio.NewReader(conn)} }

func (l line) say(words ...string) { _, _ = l.Write([]byte(strings.Join(words, "\n") + "\n")) }

// hear returns a short line, or "" if the other side has gone.
func (l line) hear() string {
	text, err := l.reader.ReadSlice('\n')
	if err != nil {
		return ""
	}
	return string(text[:len(text)-1])
}

// StandIn hands the task of its job to the host, and returns nil if it has finished
// well. When ctx ends it asks for the task to be killed, and still waits for its end.
func StandIn(ctx context.Context) error {
	var handover Handover
	if err := readFile(TaskFile, &handover); err != nil {
		return err
	}
	return standIn(ctx, handover)
}

func standIn(ctx context.Context, handover Handover) error {
	secret := handover.Secret
	// The host may be pulling its image. If it never comes, the framework's session kills this job.
	conn, err := net.Dial("unix", socketName(secret))
	for pause := 2 * time.Millisecond; err != nil; pause = min(2*pause, 200*time.Millisecond) {
		select {
		case <-ctx.Done():
			return errors.New("it was stopped before its executor had started")
		case <-time.After(pause):
		}
		conn, err = net.Dial("unix", socketName(secret))
	}
	defer conn.Close()
	host, challenge := newLine(conn), rand.Text()
	if host.say(challenge); !hmac.Equal([]byte(host.hear()), []byte(proof(secret, "host", challenge))) {
		return errors.New("its executor has ended")
	}
	host.say(proof(secret, "task", host.hear()), string(schema.JSON.Append(nil, &handover)))
	defer context.AfterFunc(ctx, func() { host.say(killLine) })()
	switch state := schema.TaskState(host.hear()); state {
	case schema.Finished:
		return nil
	case "":
		return errors.New("its executor has ended")
	default:
		return fmt.Errorf("its executor reports %s", state)
	}
}

// greet is the host's side of that, up to the Handover.
func greet(standIn line, secret string) (handover Handover, err error) {
	challenge := rand.Text()
	_ = standIn.SetReadDeadline(time.Now().Add(time.Minute))
	if standIn.say(proof(secret, "host", standIn.hear()), challenge); !hmac.Equal([]byte(standIn.hear()), []byte(proof(secret, "task", challenge))) {
		return handover, errors.New("it does not know the secret")
	}
	text, err := standIn.reader.ReadBytes('\n')
	if err == nil {
		err = schema.JSON.Decode(text, &handover)
	}
	return handover, errors.Join(err, standIn.SetReadDeadline(time.Time{}))
}
