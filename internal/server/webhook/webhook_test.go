package webhook_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/replica/replicatest"
	"github.com/stint-scheduler/stint/internal/server/servertest"
	"github.com/stint-scheduler/stint/internal/server/webhook"
)

func TestEventsFromCreationOnArriveFilteredAndInOrder(t *testing.T) {
	t.Parallel()
	c := start(t, replicatest.Start(t), brisk)
	c.emit("earlier")
	all := c.hook(&stintv1.CreateWebhookRequest{Name: "all"})
	role := c.hook(&stintv1.CreateWebhookRequest{Name: "role", Role: "b", Kinds: []string{"ROLE"}})
	job := c.hook(&stintv1.CreateWebhookRequest{Name: "job", Job: "b/dev/two", Kinds: []string{"job"}})
	c.emit("a", "b", "c")
	all.expect("a", "b", "c")
	role.expect("b")
	for _, name := range []string{"one", "two"} {
		c.Submit(`{"job": {"kind": "batch", "job": "b/dev/` + name + `", "command": {"shell": "work"}}}`)
	}
	if event := job.expect("b").Events[0]; event.Job != "b/dev/two" || event.State != "SUBMITTED" {
		t.Errorf("got %v", event)
	}
}

func TestRetriesAreBoundedAndWhatIsDroppedIsCounted(t *testing.T) {
	t.Parallel()
	c := start(t, replicatest.Start(t), brisk)
	r := c.hook(&stintv1.CreateWebhookRequest{Name: "h"})
	c.emit("a", "b")
	first := r.expect("a", "b")
	c.emit("c")
	first.answer <- http.StatusServiceUnavailable
	second := r.expect("a", "b")
	if second.header.Get("Webhook-Id") != first.header.Get("Webhook-Id") {
		t.Error("a retry has another id")
	}
	second.answer <- http.StatusNotFound
	r.expect("a", "b").answer <- http.StatusTemporaryRedirect

	after := r.expect("c")
	if status := c.awaitStatus("h", func(h *stintv1.Webhook) bool { return h.Dropped == 2 }); after.Dropped != 2 || status.Behind != 1 || !strings.Contains(status.Error, "redirects") {
		t.Errorf("the receiver got %s, and the list has %v", after.body, status)
	}
	after.answer <- http.StatusNoContent
	c.awaitStatus("h", func(h *stintv1.Webhook) bool { return h.Delivered == 1 && h.Behind == 0 && h.Error == "" })
}

func TestSilentReceiverTimesOut(t *testing.T) {
	t.Parallel()
	hasty := brisk
	hasty.Timeout = 20 * time.Millisecond
	c := start(t, replicatest.Start(t), hasty)
	c.hook(&stintv1.CreateWebhookRequest{Name: "h"})
	c.emit("a")
	if status := c.awaitStatus("h", func(h *stintv1.Webhook) bool { return h.Dropped == 1 }); status.Error != "no answer within 20ms" {
		t.Errorf("got %v", status)
	}
}

func TestStalledReceiverHoldsBackOnlyItself(t *testing.T) {
	t.Parallel()
	c := start(t, replicatest.Start(t), brisk)
	slow, quick := c.hook(&stintv1.CreateWebhookRequest{Name: "slow"}), c.hook(&stintv1.CreateWebhookRequest{Name: "quick"})
	c.emit("a")
	stalled := slow.expect("a")
	a := quick.expect("a")
	a.answer <- http.StatusOK
	const half, halves = state.KeptEvents / 2, 2 * state.MostEvents / state.KeptEvents
	next := a.Events[0].Sequence + 1
	for range halves {
		c.emit(slices.Repeat([]string{"b"}, half)...)
		for end := next + half; next < end; {
			a := quick.next()
			for _, event := range a.Events {
				if event.Sequence != next {
					t.Fatalf("got event %d, want %d", event.Sequence, next)
				}
				next++
			}
			a.answer <- http.StatusOK
		}
	}
	stalled.answer <- http.StatusOK
	resumed := slow.next()
	missed := resumed.Events[0].Sequence - a.Events[0].Sequence - 1
	if missed == 0 || resumed.Missed != missed || len(resumed.Events) != 500 {
		t.Errorf("missed %d of %d, and got %d", resumed.Missed, missed, len(resumed.Events))
	}
	resumed.answer <- http.StatusOK
	c.awaitStatus("slow", func(h *stintv1.Webhook) bool { return h.Missed == missed && h.Behind == half*halves-missed-500 })
}

func TestASlowReceiverMissesNothingByAnotherRolesFlood(t *testing.T) {
	t.Parallel()
	c := start(t, replicatest.Start(t), brisk)
	slow := c.hook(&stintv1.CreateWebhookRequest{Name: "slow", Role: "a"})
	c.emit("a")
	stalled := slow.expect("a")
	c.emit(slices.Concat([]string{"a"}, slices.Repeat([]string{"b"}, state.MostEvents), []string{"a"})...)
	stalled.answer <- http.StatusOK
	if resumed := slow.expect("a", "a"); resumed.Missed != 0 {
		t.Errorf("it is told of %d missed events", resumed.Missed)
	}
}

func TestDeliveryResumesAfterARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := start(t, replicatest.StartIn(t, dir, engine.DefaultOptions()), brisk)
	r := c.hook(&stintv1.CreateWebhookRequest{Name: "h"})
	c.emit("a")
	a, before := r.expect("a"), c.Replica.View().Version()
	a.answer <- http.StatusOK
	c.Await(func(view *state.State) bool { return view.Version() > before })
	c.emit("b")
	r.expect("b")
	servertest.Must(0, c.Replica.Close())

	c = start(t, replicatest.StartIn(t, dir, engine.DefaultOptions()), brisk)
	r.expect("b").answer <- http.StatusOK
	c.awaitStatus("h", func(h *stintv1.Webhook) bool { return h.Delivered == 2 && h.Dropped == 0 })
}

func TestDeliveriesAreNotLoggedOneByOne(t *testing.T) {
	t.Parallel()
	thrifty := brisk
	thrifty.SaveAfter = time.Hour
	c := start(t, replicatest.Start(t), thrifty)
	r := c.hook(&stintv1.CreateWebhookRequest{Name: "h"})
	before, _ := c.Replica.View().Record("webhook-progress", "h")
	for range 5 {
		c.emit("a")
		r.expect("a").answer <- http.StatusOK
	}
	c.awaitStatus("h", func(h *stintv1.Webhook) bool { return h.Delivered == 5 })
	if after, _ := c.Replica.View().Record("webhook-progress", "h"); len(after.Value) == 0 || !bytes.Equal(after.Value, before.Value) {
		t.Errorf("the logged progress went from %x to %x", before.Value, after.Value)
	}
}

func TestDeletingEndsDeliveryAndANamesakeStartsAfresh(t *testing.T) {
	t.Parallel()
	c := start(t, replicatest.Start(t), brisk)
	old := c.hook(&stintv1.CreateWebhookRequest{Name: "h"})
	c.emit("a")
	stalled := old.expect("a")
	servertest.Must(c.DeleteWebhook(t.Context(), &stintv1.DeleteWebhookRequest{Name: "h"}))
	<-stalled.abandoned
	renewed := c.hook(&stintv1.CreateWebhookRequest{Name: "h"})
	c.emit("b")
	if renewed.expect("b"); renewed.key == old.key || len(old.attempts) > 0 {
		t.Errorf("same key: %t; %d more attempts at the old address", renewed.key == old.key, len(old.attempts))
	}
}

func TestKeyIsShownOnlyToItsRequestAndNeverStored(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := start(t, replicatest.StartIn(t, dir, engine.DefaultOptions()), brisk)
	request := &stintv1.CreateWebhookRequest{RequestId: "once", Name: "h"}
	r := c.hook(request)
	if retried := servertest.Must(c.CreateWebhook(t.Context(), request)); retried.Key != r.key {
		t.Error("a retry got another key")
	}
	if audit := fmt.Sprint(servertest.Must(client.Collect(c.AuditRecords(t.Context(), nil)))); !strings.Contains(audit, "CreateWebhook") || strings.Contains(audit, "s3cret") {
		t.Errorf("the audit trail has %s", audit)
	}
	var disk []byte
	for _, path := range servertest.Must(filepath.Glob(filepath.Join(dir, "*", "*"))) {
		content, _ := os.ReadFile(path) // or a directory
		disk = append(disk, content...)
	}
	text := strings.TrimPrefix(r.key, "whsec_")
	if !bytes.Contains(disk, []byte(r.url)) {
		t.Fatal("the log cannot be searched")
	} else if bytes.Contains(disk, []byte(text)) || bytes.Contains(disk, servertest.Must(base64.StdEncoding.DecodeString(text))) {
		t.Error("the log holds the key")
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"": "not a URL", "hooks.example.com/x": "not a URL", "ftp://example.com": "not a URL", "https:///x": "not a URL",
		"https://example.com/a b": "not a URL", "https://example.com/\n": "not a URL", "https://example.com:99999": "port",
		"https://ann:pw@example.com": "password", "http://example.com": "--allow-http",
		"https://example.com/" + strings.Repeat("x", webhook.MaxURLBytes): "shorten",
	} {
		if _, err := webhook.CheckURL(address, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", address, err, want)
		}
	}
	if _, err := webhook.CheckURL("http://example.com", true); err != nil {
		t.Error(err)
	}
	c := start(t, replicatest.Start(t), brisk)
	r := c.hook(&stintv1.CreateWebhookRequest{Name: "taken"})
	refused := func(request *stintv1.CreateWebhookRequest, want connect.Code) {
		t.Helper()
		request.Url = r.url
		if _, err := c.CreateWebhook(t.Context(), request); connect.CodeOf(err) != want {
			t.Errorf("%v: got %v, want %s", request, err, want)
		}
	}
	refused(&stintv1.CreateWebhookRequest{Name: "taken"}, connect.CodeFailedPrecondition)
	refused(&stintv1.CreateWebhookRequest{Name: "a/b"}, connect.CodeInvalidArgument)
	refused(&stintv1.CreateWebhookRequest{Name: "h", Kinds: []string{"tasks"}}, connect.CodeInvalidArgument)
	refused(&stintv1.CreateWebhookRequest{Name: "h", Job: "shop/prod/web", Role: "ml"}, connect.CodeInvalidArgument)
	c.Do(func(e *engine.Engine) (err error) {
		for i := 1; i < webhook.MaxHooks && err == nil; i++ {
			_, err = webhook.Create(e, webhook.Hook{Name: fmt.Sprint(i), URL: r.url})
		}
		return err
	})
	refused(&stintv1.CreateWebhookRequest{Name: "h"}, connect.CodeResourceExhausted)
}

func TestFirstFormatStillOpensAndANewerOneIsRefused(t *testing.T) {
	t.Parallel()
	c := start(t, replicatest.Start(t), brisk)
	const (
		hook     = "02a6016168027168747470733a2f2f682e696e76616c69640381646e6f64650662696407010864616e6e61"
		progress = "02a3020703020401"
	)
	for name, version := range map[string]string{"old": "a20101", "new": "a20102"} {
		c.Do(func(e *engine.Engine) error {
			_ = e.Do(state.PutRecord{RecordKind: "webhook-progress", Name: name, Value: servertest.Must(hex.DecodeString(version + progress))})
			return e.Do(state.PutRecord{RecordKind: "webhook", Name: name, Value: servertest.Must(hex.DecodeString(version + hook))})
		})
	}
	c.awaitStatus("old", func(h *stintv1.Webhook) bool {
		return h.Url == "https://h.invalid" && slices.Equal(h.Kinds, []string{"node"}) && h.CreatedBy == "anna" && h.Delivered == 7 && h.Dropped == 2 && h.Missed == 1
	})
	c.awaitStatus("new", func(h *stintv1.Webhook) bool { return strings.Contains(h.Error, "upgrade the server") })
}
