package webhook_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/apiserver"
	"github.com/stint-scheduler/stint/internal/server/replica"
	"github.com/stint-scheduler/stint/internal/server/servertest"
	"github.com/stint-scheduler/stint/internal/server/webhook"
)

const patience = time.Minute

// brisk retries at once, and gives up on nothing that a test has not refused.
var brisk = webhook.Timing{Timeout: patience, Attempts: 3, FirstPause: time.Millisecond, LongestPause: time.Millisecond, SaveAfter: time.Millisecond}

type cluster struct {
	*servertest.Cluster
	t *testing.T
}

func start(t *testing.T, r *replica.Replica, timing webhook.Timing) cluster {
	return cluster{servertest.StartOn(t, r, func(config *apiserver.Config) { config.WebhookTiming = timing }), t}
}

// emit makes one event for each role, in one entry.
func (c cluster) emit(roles ...string) {
	c.Do(func(e *engine.Engine) error {
		for _, role := range roles {
			if err := e.Do(state.SetRole{Name: role}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c cluster) awaitStatus(name string, met func(*stintv1.Webhook) bool) *stintv1.Webhook {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		hooks := servertest.Must(c.ListWebhooks(c.t.Context(), &stintv1.ListWebhooksRequest{})).Webhooks
		hook := hooks[slices.IndexFunc(hooks, func(h *stintv1.Webhook) bool { return h.Name == name })]
		if met(hook) {
			return hook
		} else if time.Now().After(deadline) {
			c.t.Fatalf("the webhook stays at %v", hook)
		}
	}
}

// receiver holds each request until the test answers it.
type receiver struct {
	t        *testing.T
	url, key string
	attempts chan attempt
}

type attempt struct {
	*stintv1.WebhookDelivery
	header http.Header
	body   []byte
	// answer takes a status.
	answer chan int
	// abandoned is closed if the sender gives up.
	abandoned <-chan struct{}
}

func (c cluster) hook(request *stintv1.CreateWebhookRequest) *receiver {
	r := &receiver{t: c.t, attempts: make(chan attempt, 100)}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/hook/s3cret" {
			c.t.Errorf("a request went to %s", request.URL)
		}
		body, _ := io.ReadAll(request.Body)
		a := attempt{new(stintv1.WebhookDelivery), request.Header, body, make(chan int, 1), request.Context().Done()}
		r.attempts <- a
		select {
		case status := <-a.answer:
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
		case <-a.abandoned:
		case <-c.t.Context().Done():
		}
	}))
	c.t.Cleanup(listener.Close)
	r.url = listener.URL + "/hook/s3cret"
	request.Url = r.url
	r.key = servertest.Must(c.CreateWebhook(c.t.Context(), request)).Key
	return r
}

// next returns the next attempt, whose signature it checks as the manual says.
func (r *receiver) next() attempt {
	r.t.Helper()
	select {
	case a := <-r.attempts:
		mac := hmac.New(sha256.New, servertest.Must(base64.StdEncoding.DecodeString(strings.TrimPrefix(r.key, "whsec_"))))
		fmt.Fprintf(mac, "%s.%s.%s", a.header.Get("Webhook-Id"), a.header.Get("Webhook-Timestamp"), a.body)
		if want := "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)); a.header.Get("Webhook-Signature") != want {
			r.t.Fatalf("the signature is not %s: %v", want, a.header)
		}
		servertest.Must(0, protojson.Unmarshal(a.body, a.WebhookDelivery))
		return a
	case <-time.After(patience):
		r.t.Fatal("nothing was delivered")
		return attempt{}
	}
}

// expect returns the next attempt, which must hold an event of each role.
func (r *receiver) expect(roles ...string) attempt {
	r.t.Helper()
	a := r.next()
	if !slices.EqualFunc(a.Events, roles, func(event *stintv1.Event, role string) bool { return event.Role == role }) {
		r.t.Fatalf("got %s, want events of %v", a.body, roles)
	}
	return a
}
