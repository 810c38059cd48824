package mesos

import (
	"crypto/rand"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/server/driver"
)

// batch is what a session has decided and not yet written.
type batch struct {
	kill, remove []string
	put          map[string][]byte
	launches     []*launch
	answers      []chan error
	// writeBy is set while its changes wait for others to go with them.
	writeBy time.Time
}

// A request is cut off at these, well below what the API takes.
const (
	namesInARequest = 1000
	bytesInARequest = 512 << 10
)

func (b *batch) changes() int { return len(b.kill) + len(b.remove) + len(b.put) + len(b.launches) }

// isDue reports whether to commit now. What no call waits for, such as an acknowledgement, gathers first.
func (b *batch) isDue() bool {
	if b.writeBy.IsZero() && b.changes() > 0 {
		b.writeBy = time.Now().Add(gather)
	}
	return len(b.answers) > 0 || b.changes() > 0 && !time.Now().Before(b.writeBy)
}

func (s *session) putEntry(name string, value []byte) {
	if s.batch.put == nil {
		s.batch.put = map[string][]byte{}
	}
	s.batch.put[name] = value
}

func (s *session) removeEntry(name string) {
	delete(s.batch.put, name)
	s.batch.remove, s.written[name] = append(s.batch.remove, name), math.MaxUint64
}

// save writes a task's record. Nothing more is sent of the task until that has committed.
func (s *session) save(t *task) {
	s.putEntry(t.entry, schema.Protobuf.Append(nil, &t.record))
	t.unsaved = true
}

// commit writes the batch, and answers the calls that wait for it.
func (s *session) commit() (err error) {
	for err == nil && s.batch.changes() > 0 {
		err = s.commitSome()
	}
	for _, answer := range s.batch.answers {
		answer <- err
	}
	s.batch.answers, s.batch.writeBy = nil, time.Time{}
	return err
}

func (s *session) commitSome() error {
	b := &s.batch
	request := &stintv1.ChangeDriverRequest{
		Id: string(s.id), Holder: s.stream, Kill: b.kill[:min(len(b.kill), namesInARequest)], Delete: b.remove[:min(len(b.remove), namesInARequest)],
	}
	// What is written or launched may reuse the name of what is deleted.
	size, jobs, caughtUp := 0, 0, len(request.Kill) == len(b.kill) && len(request.Delete) == len(b.remove)
	fits := func(more int) bool {
		fitted := caughtUp && (size == 0 || size+more <= bytesInARequest)
		size += more
		return fitted
	}
	for _, name := range slices.Sorted(maps.Keys(b.put)) {
		if len(request.Put) == namesInARequest || !fits(len(name)+len(b.put[name])) {
			break
		}
		request.Put = append(request.Put, &stintv1.DriverEntry{Name: name, Value: b.put[name]})
	}
	for _, l := range b.launches {
		message := l.message()
		if jobs += len(l.tasks); jobs > driver.MaxLaunched || !fits(proto.Size(message)) {
			break
		}
		// The rest is harmless to repeat, and its reply need not be stored.
		request.Launches, request.RequestId = append(request.Launches, message), rand.Text()
	}
	response, err := ask(s.ctx, s.api.Drivers.ChangeDriver, request)
	if err != nil {
		return err
	}
	launched := b.launches[:len(request.Launches)]
	b.kill, b.remove, b.launches = b.kill[len(request.Kill):], b.remove[len(request.Delete):], b.launches[len(launched):]
	for _, name := range request.Delete {
		s.written[name] = response.GetVersion()
	}
	for _, entry := range request.Put {
		delete(b.put, entry.GetName())
		if t := s.tasks[entry.GetName()]; t != nil {
			t.unsaved, s.due[t] = false, struct{}{}
		}
	}
	refusals := make([]*stintv1.RefusedLaunch, len(launched))
	for _, refused := range response.GetRefused() {
		refusals[refused.GetLaunch()] = refused
	}
	for i, l := range launched {
		s.settle(l, refusals[i], response.GetVersion())
	}
	return nil
}
