package schema

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/testing/fuzztest"
)

const accept = `{"framework_id":{"value":"f"},"type":"ACCEPT","accept":{"offer_ids":[{"value":"o"}],"operations":[{"type":"LAUNCH","launch":{"task_infos":[{"name":"\u00e9\ud83d\ude00",` +
	`"task_id":{"value":"t"},"agent_id":{"value":"a"},"resources":[{"name":"cpus","type":"SCALAR","scalar":{"value":0.5}},{"name":"ports","type":"RANGES","ranges":{"range":[{"begin":80,"end":81}]}}],` +
	`"data":"AP8=","command":{"uris":[{"value":"/x","extract":false}],"shell":false,"arguments":["a",""]},"max_completion_time":{"nanoseconds":-1},"limits":{"cpus":{"value":"Infinity"}}}]}}],"filters":{"refuse_seconds":0}}}`

func decoded(t testing.TB, text string) *Call {
	t.Helper()
	var call Call
	if err := JSON.Decode([]byte(text), &call); err != nil {
		t.Fatal(err)
	}
	return &call
}

func TestACallComesThroughBothEncodingsUnchanged(t *testing.T) {
	var again Call
	if err := Protobuf.Decode(Protobuf.Append(nil, decoded(t, accept)), &again); err != nil {
		t.Fatal(err)
	}
	if got := string(JSON.Append(nil, &again)); got != accept {
		t.Errorf("got  %s\nwant %s", got, accept)
	}
}

func TestARecordIsItsLengthAndThenProtobuf(t *testing.T) {
	record := Protobuf.AppendRecord(nil, &Event{Type: "UPDATE", Update: &Update{Status: TaskStatus{TaskID: "t", State: Starting, Timestamp: 1}}})
	// TASK_STARTING is numbered 0, and is required.
	if want := hex.EncodeToString([]byte("22\n")) + "0804" + "2a12" + "0a10" + "0a030a0174" + "1000" + "31000000000000f03f"; hex.EncodeToString(record) != want {
		t.Errorf("got  %x\nwant %s", record, want)
	}
}

func TestJSONIsReadAsClientsWriteIt(t *testing.T) {
	want := decoded(t, `{"type":"ACKNOWLEDGE","acknowledge":{"agent_id":{"value":"a"},"task_id":{"value":"t"},"uuid":"AP8="},"reconcile":{"tasks":[{"task_id":{"value":"t"}}]}}`)
	got := decoded(t, `{"type":8,"kill":null,"new":[{"x":1}],"acknowledge":{"agent_id":{"value":"a"},"task_id":{"value":"t"},"uuid":"AP8=\n"},"reconcile":{"tasks":{"task_id":{"value":"t"}}}}`)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, text := range []string{`3000000000`, `"3000000000"`, `3e9`, `3000000000.0`} {
		var n Nanoseconds
		if err := JSON.Decode([]byte(`{"nanoseconds":`+text+`}`), &n); err != nil || n.Nanoseconds != 3e9 {
			t.Errorf("%s: got %d, %v", text, n.Nanoseconds, err)
		}
	}
}

func TestARefusalNamesTheField(t *testing.T) {
	for text, want := range map[string]string{
		`{"kill":{}}`:                                      "kill.task_id: it is required",
		`{"kill":{"task_id":{"value":1}}}`:                 "kill.task_id.value: it has the wrong type",
		`{"accept":{"filters":{"refuse_seconds":"soon"}}}`: `accept.filters.refuse_seconds: "soon" is not a number`,
		`{} {}`: "more follows",
		`{"revive":{"roles":[` + strings.Repeat(`"",`, MaxValues) + `""]}}`: "more than 250000 values",
	} {
		if err := JSON.Decode([]byte(text), new(Call)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", text, err, want)
		}
	}
}

func fuzzCalls(f *testing.F, encoding Encoding) {
	f.Add(encoding.Append(nil, decoded(f, accept)))
	f.Add(encoding.Append(nil, &ExecutorCall{ExecutorID: "e", FrameworkID: "f", Type: "UPDATE", Update: &Update{Status: TaskStatus{TaskID: "t", State: Running, Healthy: new(false)}}}))
	f.Add(encoding.Append(nil, &OperatorCall{Type: "UPDATE_QUOTA", UpdateQuota: &UpdateQuota{QuotaConfigs: []QuotaConfig{{Role: "r", Limits: map[string]Scalar{"cpus": {1}}}}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range []reflect.Type{reflect.TypeFor[Call](), reflect.TypeFor[ExecutorCall](), reflect.TypeFor[OperatorCall]()} {
			call := reflect.New(kind).Interface()
			var err error
			if fuzztest.Linear(t, len(data), func() { err = encoding.Decode(data, call) }); err != nil {
				fuzztest.Readable(t, err)
				continue
			}
			text := JSON.Append(nil, call)
			if !json.Valid(text) {
				t.Fatalf("it is written as %s", text)
			}
			for _, other := range []Encoding{JSON, Protobuf} {
				again := reflect.New(kind).Interface()
				if err := other.Decode(other.Append(nil, call), again); err != nil || !bytes.Equal(JSON.Append(nil, again), text) {
					t.Fatalf("through %s, %s became %s, %v", other, text, JSON.Append(nil, again), err)
				}
			}
		}
	})
}

func FuzzJSON(f *testing.F)     { fuzzCalls(f, JSON) }
func FuzzProtobuf(f *testing.F) { fuzzCalls(f, Protobuf) }
