package webhook

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

const (
	// A delivery is closed at maxEvents, or once their messages pass maxText bytes.
	maxEvents = 500
	maxText   = 256 << 10
	// gatherPause lets a busy cluster's events travel together.
	gatherPause = 20 * time.Millisecond
	// maxUnsaved is how many unwanted events a cursor may pass without being
	// logged. Far fewer than are kept, so that a new leader misses none.
	maxUnsaved = state.KeptEvents / 20
)

// courier delivers one hook's events for one term.
type courier struct {
	*Config
	term    *replica.Term
	hook    Hook
	dismiss context.CancelFunc

	mu              sync.Mutex
	progress, saved Progress
	saving          *time.Timer
}

func (c *courier) run(ctx context.Context) {
	client := newClient(c.Timing.Timeout)
	defer client.CloseIdleConnections()
	for ctx.Err() == nil {
		view, newer := c.Replica.Watch()
		if !c.servesIn(view) {
			return
		}
		last := view.Counters().LastEvent
		delivery, cursor := c.gather(view)
		count := uint64(len(delivery.GetEvents()))
		var err error
		if count > 0 {
			if err = c.deliver(ctx, client, delivery); ctx.Err() != nil {
				return
			} else if err != nil {
				c.Logger.Warn("webhook dropped events", "webhook", c.hook.Name, "events", count, "error", err)
			}
		}
		c.update(func(p *Progress) {
			if p.Cursor, p.Missed = cursor, delivery.GetMissed(); err != nil {
				p.Dropped += count
			} else if count > 0 {
				p.Delivered, p.Error = p.Delivered+count, ""
			}
		})
		if cursor >= last {
			select {
			case <-newer:
				pause(ctx, gatherPause)
			case <-ctx.Done():
			}
		}
	}
}

func (c *courier) servesIn(view *state.State) bool {
	hook, err := get[Hook](view, hookKind, c.hook.Name)
	return err == nil && hook.ID == c.hook.ID
}

// gather returns the next delivery, and the cursor that follows it.
func (c *courier) gather(view *state.State) (*stintv1.WebhookDelivery, uint64) {
	progress := c.progressNow()
	delivery := &stintv1.WebhookDelivery{Webhook: c.hook.Name, Dropped: progress.Dropped, Missed: progress.Missed}
	cursor, text := progress.Cursor, 0
	dropped := view.LastDropped(cmp.Or(c.hook.Role, c.hook.Job.Role), c.hook.Kinds...)
	for event := range view.Events(cursor) {
		delivery.Missed += state.MissedEvents(cursor, event.Seq, dropped)
		cursor = event.Seq
		if described := c.Describe(view, &c.hook, event); described != nil {
			delivery.Events = append(delivery.Events, described)
			if text += len(described.GetMessage()); len(delivery.GetEvents()) == maxEvents || text > maxText {
				break
			}
		}
	}
	if missed := delivery.GetMissed() - progress.Missed; missed > 0 {
		c.Logger.Warn("webhook missed events", "webhook", c.hook.Name, "events", missed)
	}
	return delivery, cursor
}

// deliver returns the last attempt's error.
func (c *courier) deliver(ctx context.Context, client *http.Client, delivery *stintv1.WebhookDelivery) error {
	events := delivery.GetEvents()
	id := fmt.Sprintf("%s-%d-%d", c.hook.ID, events[0].GetSequence(), events[len(events)-1].GetSequence())
	body, err := protojson.Marshal(delivery)
	if err != nil {
		return c.failed(err)
	}
	clusterKey, err := c.ClusterKey()
	if err != nil {
		return c.failed(err)
	}
	key, err := KeyOf(clusterKey, c.hook.ID)
	if err != nil {
		return c.failed(err)
	}
	for attempt, wait := 1, c.Timing.FirstPause; ; attempt, wait = attempt+1, min(2*wait, c.Timing.LongestPause) {
		if err = post(ctx, client, c.hook.URL, key, id, body); err == nil || ctx.Err() != nil {
			return err
		}
		if err = c.failed(err); attempt >= c.Timing.Attempts {
			return err
		}
		pause(ctx, wait)
	}
}

func (c *courier) failed(err error) error {
	c.update(func(p *Progress) { p.Error = wire.Text(fmt.Sprintf("%.300s", err)) })
	return err
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

func (c *courier) progressNow() Progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.progress
}

// update changes the progress, and has it logged in a while if that is worth an
// entry. Logging it is not an event, so an idle cluster comes to rest.
func (c *courier) update(change func(*Progress)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.progress)
	now, saved := c.progress, c.saved
	worth := now.Delivered != saved.Delivered || now.Dropped != saved.Dropped || now.Cursor-saved.Cursor >= maxUnsaved || now.Missed != saved.Missed
	if worth && c.saving == nil {
		c.saving = time.AfterFunc(c.Timing.SaveAfter, c.save)
	}
}

// save may lose its write with the term, and then the next leader repeats some events.
func (c *courier) save() {
	c.mu.Lock()
	defer c.mu.Unlock()
	progress := c.progress
	c.saved, c.saving = progress, nil
	c.term.Go(func(e *engine.Engine) error {
		if !c.servesIn(e.State()) {
			return nil
		}
		return put(e, progressKind, c.hook.Name, progress)
	}, nil)
}
