package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/sim/workload"
)

const sample = `kind: scenario
start: 2026-03-01T12:00:00+01:00
until: 2h
nodes:
  - {name: n, count: 2, resources: {cpus: 8, mem: 32GiB}, attributes: {rack: a, disks: [ssd, hdd]}}
  - {name: solo, resources: "cpus:2;cpus(shop):1;ports:[80-81]"}
  - {name: one, count: 1, resources: {gpus: 2, ports: [80-81, 90-91]}}
events:
  - {at: 5m, kill: ann/dev/x}
  - at: 0s
    apply: {kind: batch, job: ann/dev/x, instances: 4, command: work}
    startsIn: 30s
    runsFor: [10m, forever]
    exits: 3
  - {at: 5m, drain: [n1, n2], timeout: 1h}
  - {at: 8m, failover: 30s}
`

func TestReadsNodesAndOrdersEvents(t *testing.T) {
	load, err := Read("f", sample)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{fmt.Sprint(load.Start, " ", load.Until)}
	for _, node := range load.Nodes {
		got = append(got, fmt.Sprint(node.Name, " ", node.Resources.Quantities(), " ", node.Attributes))
	}
	for _, event := range load.Events {
		got = append(got, fmt.Sprint(event.At, " line ", event.Line, " ", event.Action))
	}
	want := []string{
		"2026-03-01 11:00:00 +0000 UTC 2h0m0s",
		"n1 cpus:8; mem:32768; ports:12001 map[disks:[ssd hdd] rack:[a]]",
		"n2 cpus:8; mem:32768; ports:12001 map[disks:[ssd hdd] rack:[a]]",
		"solo cpus:3; ports:2 map[]",
		"one1 gpus:2; ports:4 map[]",
		"0s line 10 apply ann/dev/x", "5m0s line 9 kill ann/dev/x", "5m0s line 15 drain n1 and others", "8m0s line 16 failover",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	behaviour := load.Events[0].Action.(workload.Apply).Behaviour
	if got, want := behaviour.Of(2), (workload.Conduct{StartsIn: 30 * time.Second, RunsFor: 10 * time.Minute, Exits: 3}); got != want {
		t.Errorf("instance 2 does %+v, want %+v", got, want)
	}
	if got := behaviour.Of(3).RunsFor; got != workload.Never {
		t.Errorf("instance 3 runs for %v, want for ever", got)
	}
}

func TestAMistakeNamesItsPlace(t *testing.T) {
	for _, test := range []struct{ from, to, want string }{
		{"until:", "untyl:", `f:3:1: unknown field "untyl"; did you mean "until"?`},
		{"kind: scenario", "kind: service", "f:1:1: this is neither a scenario"},
		{"2026-03-01T12", "March 1 12", "f:2:8: start: "},
		{"cpus: 8", "cpu: 8", "f:5:37: "},
		{"count: 2", "count: 2000000", "f:5:5: nodes: count is 2000000"},
		{"name: solo", "name: n2", "f:6:5: nodes: there is already a node n2, from line 5"},
		{"at: 8m", "at: 8", "f:16:10: at: "},
		{"at: 8m", "at: 60000d", "f:16:10: at: "},
		{"instances: 4", "instance: 4", `f:11:42: unknown field "instance"`},
		{", failover: 30s", "", "f:16:5: events: this event does nothing"},
		{"failover: 30s", "failover: 30s, nodeUp: n1", "f:16:29: an event does one thing"},
		{"failover: 30s", "failover: 30s, runsFor: 1s", "f:16:29: runsFor goes with apply"},
		{"kill:", "scale:", "f:9:21: scale: add the number"},
		{"[n1, n2]", "[]", "f:15:21: drain: the list is empty"},
	} {
		if _, err := Read("f", strings.Replace(sample, test.from, test.to, 1)); err == nil || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("with %q: got %v, want %s", test.to, err, test.want)
		}
	}
}

func TestADocumentThatAnyClusterRefusesIsARefusedEvent(t *testing.T) {
	load, err := Read("f", sample+"  - {at: 9m, apply: {kind: queues, queues: [{name: a, capacity: 70%}, {name: b, capacity: 40%}]}}\n")
	if err != nil {
		t.Fatal(err)
	}
	if invalid, ok := load.Events[4].Action.(workload.Invalid); !ok || !strings.Contains(invalid.Err.Error(), "110") {
		t.Errorf("got %v, want a refusal that quotes the sum", load.Events[4].Action)
	}
}

func TestTooManyItemsAreRefusedBeforeParsing(t *testing.T) {
	text := "kind: scenario\nnodes: [" + strings.Repeat("a,", maxFileItems)
	_, asScenario := Read("f", text)
	_, asNodes := ReadNodes("f", text)
	for _, err := range []error{asScenario, asNodes} {
		if err == nil || !strings.HasPrefix(err.Error(), "f:2: the file passes the limit") {
			t.Errorf("got %v, want the limit", err)
		}
	}
}
