package inside

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

const (
	// maxUnwrittenBytes bounds what waits while the servers are away.
	maxUnwrittenBytes = 16 << 20
	lettersInAWrite   = 500
	retryPause        = 250 * time.Millisecond
)

// post carries an executor's updates and messages into the driver's entries, in
// order and for as long as it takes, and the scheduler's messages out of them.
type post struct {
	drivers          stintv1connect.DriverServiceClient
	driver, executor string
	stopReading      context.CancelFunc
	ready            chan struct{}
	written          chan struct{}

	mu      sync.Mutex
	letters []letter
	bytes   int
	number  uint64
	closed  bool
}

// letter has no entry if there is nothing to write, and it only waits its turn.
type letter struct {
	entry   *stintv1.DriverEntry
	durable func()
}

func startPost(drivers stintv1connect.DriverServiceClient, driver, executor string, deliver func([]byte)) *post {
	ctx, cancel := context.WithCancel(context.Background())
	p := &post{drivers: drivers, driver: driver, executor: executor, stopReading: cancel, ready: make(chan struct{}, 1), written: make(chan struct{})}
	go p.write()
	go p.read(ctx, deliver)
	return p
}

// send queues what an executor has said. Unless durable is nil, it is called once that is written.
func (p *post) send(said Said, durable func()) error {
	value := schema.Protobuf.Append(nil, &said)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(value) > MaxDataBytes:
		return exchange.BadRequest("The update or message is %d KiB; send up to %d KiB", len(value)>>10, MaxDataBytes>>10)
	case p.bytes+len(value) > maxUnwrittenBytes || p.closed:
		return exchange.Refusef(http.StatusServiceUnavailable, "The cluster has yet to take the earlier updates; try again")
	}
	l := letter{durable: durable}
	if p.number++; len(value) > 0 {
		l.entry = &stintv1.DriverEntry{Name: EntryName(p.executor, FromExecutor, p.number), Value: value}
	}
	p.letters, p.bytes = append(p.letters, l), p.bytes+len(value)
	p.wake()
	return nil
}

func (p *post) wake() {
	select {
	case p.ready <- struct{}{}:
	default:
	}
}

// close returns once all is written.
func (p *post) close() {
	p.stopReading()
	p.mu.Lock()
	p.closed = true
	p.wake()
	p.mu.Unlock()
	<-p.written
}

func (p *post) take() (letters []letter, closed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n, size := 0, 0
	for ; n < min(len(p.letters), lettersInAWrite) && size < MaxDataBytes; n++ {
		size += len(p.letters[n].entry.GetValue())
	}
	letters, p.letters, p.bytes = p.letters[:n], p.letters[n:], p.bytes-size
	return letters, p.closed
}

func (p *post) write() {
	defer close(p.written)
	for {
		letters, closed := p.take()
		if len(letters) == 0 && closed {
			return
		} else if len(letters) == 0 {
			<-p.ready
			continue
		}
		// With one id, a repeat cannot bring back an update that has since been acknowledged.
		request := &stintv1.ChangeDriverRequest{RequestId: rand.Text(), Id: p.driver}
		for _, l := range letters {
			if l.entry != nil {
				request.Put = append(request.Put, l.entry)
			}
		}
		for told := false; len(request.Put) > 0; time.Sleep(retryPause) {
			// A framework that has ended has nobody to hear.
			_, err := p.drivers.ChangeDriver(context.Background(), request)
			if err == nil || connect.CodeOf(err) == connect.CodeNotFound {
				break
			} else if !told {
				told = true
				fmt.Fprintln(os.Stderr, "stint: cannot pass on the executor's updates yet:", err)
			}
		}
		for _, l := range letters {
			if l.durable != nil {
				l.durable()
			}
		}
	}
}

func (p *post) read(ctx context.Context, deliver func([]byte)) {
	// delivered has the messages that are yet to be seen deleted, which a new watch would send again.
	for delivered := map[string]bool{}; ctx.Err() == nil; time.Sleep(retryPause) {
		stream, err := p.drivers.WatchDriver(ctx, &stintv1.WatchDriverRequest{Id: p.driver, Prefix: entryPrefix(p.executor, ToExecutor)})
		if err != nil {
			continue
		}
		for err == nil {
			var message *stintv1.WatchDriverResponse
			message, err = stream.Receive()
			request := &stintv1.ChangeDriverRequest{Id: p.driver}
			for _, entry := range message.GetEntries() {
				if entry.GetDeleted() {
					delete(delivered, entry.GetName())
					continue
				} else if !delivered[entry.GetName()] {
					deliver(entry.GetValue())
				}
				delivered[entry.GetName()], request.Delete = true, append(request.Delete, entry.GetName())
			}
			if len(request.Delete) > 0 {
				_, err = p.drivers.ChangeDriver(ctx, request)
			}
		}
		stream.Close()
	}
}
