package wire_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

// filler gives every field a value of its own, so that a field which is added
// to the core and not to the API fails the round trip.
type filler struct{ next int64 }

func (f *filler) fill(v reflect.Value, depth int) {
	f.next++
	switch v.Interface().(type) {
	case job.Instances:
		v.Set(reflect.ValueOf(job.Instances{{First: 1, Last: 3}, {First: 7, Last: 7}}))
		return
	case queue.Capacity:
		forms := []queue.Capacity{
			queue.Percent(queue.Decimal(f.next)), queue.Weight(queue.Decimal(f.next)),
			queue.Absolute(map[string]resource.Amount{"cpus": resource.Amount(f.next), "mem": 2048 * resource.One}),
		}
		v.Set(reflect.ValueOf(forms[f.next%3]))
		return
	case job.Signal:
		v.SetString("USR2")
		return
	case queue.Ordering:
		v.Set(reflect.ValueOf(queue.OrderFair))
		return
	case []queue.Spec:
		if depth++; depth > 2 {
			return
		}
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString("text" + resource.Amount(f.next).String())
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem(), depth)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		f.fill(v.Index(0), depth)
		f.fill(v.Index(1), depth)
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		f.fill(key, depth)
		f.fill(value, depth)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for i := range v.NumField() {
			f.fill(v.Field(i), depth)
		}
	default:
		v.SetInt(f.next)
	}
}

func roundTrip(t *testing.T, documents ...document.Document) {
	t.Helper()
	encoded, err := proto.Marshal(&stintv1.ApplyRequest{Documents: wire.FromDocuments(documents)})
	if err != nil {
		t.Fatal(err)
	}
	var request stintv1.ApplyRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		t.Fatal(err)
	}
	got, err := wire.ToDocuments(request.GetDocuments())
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(documents, got) {
		t.Errorf("changed on the way (-sent +received):\n%s", cmp.Diff(documents, got))
	}
}

func TestEveryFieldSurvivesTheRoundTrip(t *testing.T) {
	var all document.Document
	new(filler).fill(reflect.ValueOf(&all).Elem(), 0)
	all.Job.UseQueuePriority = false             // or the priority is not sent
	all.Job.Config.NoDefaultResources = false    // only traces may say so
	all.Job.Config.Group = ""                    // only groups have names
	all.Job.IfStarted = ""                       // it belongs to the request
	all.Job.Policy.Availability.UpAtOnce = false // or there is no UpFor
	all.Job.Config.Leads = false                 // only groups lead
	all.Job.NumberInstances = false              // it belongs to the request
	all.Job.Config.SecretRevisions = nil         // the cluster fills them in
	all.Job.SetGroups(all.Job.Groups)
	roundTrip(t, document.Document{Job: all.Job}, document.Document{Queues: all.Queues}, document.Document{Quota: all.Quota}, document.Document{Role: all.Role})
}

func TestStatedZerosAreNotTakenForDefaults(t *testing.T) {
	spec := job.NewSpec(job.Key{Role: "a", Env: "b", Name: "c"}, job.Batch)
	spec.Instances, spec.UseQueuePriority = 0, false
	spec.Config = job.Config{Scheduling: job.Scheduling{Tier: job.Preemptible}, Template: job.Template{Health: &job.Health{}, Resources: resource.Quantities{"cpus": 0}}}
	spec.Policy = job.Policy{Update: job.UpdatePolicy{Batch: []int{0}}}
	tree := queue.Config{Root: queue.Spec{Queues: []queue.Spec{{
		Name: "a", Capacity: queue.Percent(0), MaxJobs: new(int32(0)), Access: &queue.Access{}, DefaultPool: new(""),
		MinRunTime: new(time.Duration(0)), Preemptible: new(false), Ordering: new(queue.OrderDefault),
	}}}}
	roundTrip(t, document.Document{Job: &spec}, document.Document{Queues: &tree},
		document.Document{Quota: &document.Quota{Role: "a", Limit: resource.Limits{"gpus": 0}}})
}

func fromJSON(t *testing.T, documents string) ([]document.Document, error) {
	t.Helper()
	var request stintv1.ApplyRequest
	if err := protojson.Unmarshal([]byte(`{"documents": [`+documents+`]}`), &request); err != nil {
		t.Fatal(err)
	}
	return wire.ToDocuments(request.GetDocuments())
}

func TestOmittedFieldsGetTheirDefaults(t *testing.T) {
	got, err := fromJSON(t, `{"job": {"job": "a/b/c", "kind": "cron", "health": {}, "update": {}, "logs": {}, "availability": {}}}`)
	if err != nil {
		t.Fatal(err)
	}
	want := job.NewSpec(job.Key{Role: "a", Env: "b", Name: "c"}, job.Cron)
	want.Config.Health = job.NewHealth()
	if diff := cmp.Diff(&want, got[0].Job); diff != "" {
		t.Error(diff)
	}
}

func TestAmountsAreExact(t *testing.T) {
	sharedtest.CheckProperty(t, func(t *rapid.T) {
		amount := resource.Amount(rapid.Int64Range(0, int64(resource.MaxAmount)).Draw(t, "amount"))
		got, err := wire.ToAmounts("quota", wire.FromAmounts(resource.Limits{"cpus": amount}))
		if err != nil || got["cpus"] != amount {
			t.Fatalf("%v came back as %v, %v", amount, got, err)
		}
	})
	tenth := 0.1
	if got, err := wire.ToAmounts("quota", map[string]float64{"cpus": tenth + 2*tenth}); err != nil || got["cpus"] != 300 {
		t.Errorf("0.1 + 0.2 was read as %v, %v", got, err)
	}
	for _, value := range []float64{-1, -1e-9, 1e-9, 1e18, 1e300, math.NaN(), math.Inf(1)} {
		if got, err := wire.ToAmounts("quota", map[string]float64{"cpus": value}); err == nil {
			t.Errorf("%v was read as %v", value, got)
		}
	}
}

func TestRefusalsNameTheirDocumentAndField(t *testing.T) {
	for field, bad := range map[string]string{
		"kind":                    `{}`,
		"job":                     `{"job": {"job": "a/b"}}`,
		"resources.cpus":          `{"job": {"job": "a/b/c", "resources": {"cpus": -1}}}`,
		"after[1]":                `{"job": {"job": "a/b/c", "after": ["a/b/d", "e"]}}`,
		"update.instances":        `{"job": {"job": "a/b/c", "update": {"instances": "3-1"}}}`,
		"availability.minUp":      `{"job": {"job": "a/b/c", "availability": {"minUpPercent": "NaN"}}}`,
		"limit.gpus":              `{"quota": {"role": "a", "limit": {"gpus": 1e18}}}`,
		"queues":                  `{"queues": {}}`,
		"queues[1].queues[0].max": `{"queues": {"root": {"queues": [{}, {"queues": [{"max": "lots"}]}]}}}`,
		"queues[0].pools.gpu.max": `{"queues": {"root": {"queues": [{"pools": {"gpu": {"max": "x"}}}]}}}`,
		"queues[0].ordering":      `{"queues": {"root": {"queues": [{"ordering": "lifo"}]}}}`,
		"userLimitFactor":         `{"queues": {"root": {"userLimitFactor": -1}}}`,
	} {
		_, err := fromJSON(t, `{"role": {"role": "a"}}, `+bad)
		if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Field != field || refused.Document != 2 {
			t.Errorf("%s: got %#v, want a refusal of %s in document 2", bad, err, field)
		}
	}
	tooMany := slices.Repeat([]*stintv1.Document{{}}, document.MaxPerRequest+1)
	if _, err := wire.ToDocuments(tooMany); err == nil || !strings.Contains(err.Error(), "10000") {
		t.Errorf("too many documents: %v", err)
	}
}

func TestRefusalsSurviveTheRoundTrip(t *testing.T) {
	for code := refusal.Invalid; code <= refusal.Conflict; code++ {
		want := &refusal.Error{Code: code, Message: "no", Field: "resources.cpus", Document: 3}
		sent := wire.FromError(want).(*connect.Error) //nolint:errorlint // it must not be wrapped
		received := connect.NewError(sent.Code(), sent.Message()).WithDetail(sent.Details()[0])
		err := wire.ToError(received)
		if got, ok := errors.AsType[*refusal.Error](err); !ok || *got != *want || err.Error() != "no" || connect.CodeOf(err) != sent.Code() {
			t.Errorf("%+v came back as %+v", want, got)
		}
	}
	if err := wire.ToError(connect.NewError(connect.CodeUnavailable, "no quorum")); refusal.CodeOf(err) != 0 || err.Error() != "no quorum" {
		t.Errorf("an outage came back as %#v", err)
	}
}
