package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const hadoopQueues = `yarn.scheduler.capacity.root.queues=web,ml
yarn.scheduler.capacity.root.web.capacity=40
yarn.scheduler.capacity.root.web.maximum-capacity=[memory=8192,vcores=8]
yarn.scheduler.capacity.root.ml.capacity=60
yarn.scheduler.capacity.root.ml.state=STOPPED
yarn.scheduler.capacity.node-locality-delay=40
`

func runQueueVerb(stdin string, args ...string) (stdout, stderr string, code int) {
	var out, messages strings.Builder
	code = Main(append([]string{"queue"}, args...), strings.NewReader(stdin), &out, &messages)
	return out.String(), messages.String(), code
}

func checkedShares(t *testing.T, stdin string, flags ...string) string {
	t.Helper()
	stdout, stderr, code := runQueueVerb(stdin, append([]string{"check", "-", "-o", "json"}, flags...)...)
	var rows []struct{ Path, GuaranteedPercent, MaxPercent, State any }
	if err := json.Unmarshal([]byte(stdout), &rows); err != nil || code != 0 {
		t.Fatalf("exit %d, %v: %s", code, err, stderr)
	}
	return fmt.Sprint(rows)
}

func TestQueueCheckResolvesAmountsOnlyWithACluster(t *testing.T) {
	const want = "[{root 100 100 RUNNING} {root.web 40 %s RUNNING} {root.ml 60 100 STOPPED}]"
	if got := checkedShares(t, hadoopQueues); got != fmt.Sprintf(want, "<nil>") {
		t.Errorf("without a cluster: %s", got)
	}
	if got := checkedShares(t, hadoopQueues, "--cluster", "cpus:16;mem:16GiB;ports:[1-9]"); got != fmt.Sprintf(want, "50") {
		t.Errorf("with a cluster: %s", got)
	}
}

func TestQueueConvertKeepsSharesAndListsWhatItDrops(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		converted, stderr, _ := runQueueVerb(hadoopQueues, "convert", "-", "-o", format)
		if !strings.Contains(stderr, "stdin:6: yarn.scheduler.capacity.node-locality-delay has no effect") {
			t.Errorf("messages: %s", stderr)
		}
		if got, want := checkedShares(t, converted, "--cluster=cpus:16"), checkedShares(t, hadoopQueues, "--cluster=cpus:16"); got != want {
			t.Errorf("%s gives %s, want %s", converted, got, want)
		}
	}
}

func TestQueueCheckRefusals(t *testing.T) {
	for _, c := range []struct {
		stdin, cluster, message string
		code                    int
	}{
		{"kind: queues\nqueues:\n- {name: a, capacity: 70%}\n- {name: b, capacity: 40%}", "cpus:1", "stdin:4:", 1},
		{strings.Replace(hadoopQueues, "=60", "=70", 1), "cpus:1", "root sum to 110", 1},
		{"kind: quota\nrole: a\nquota: {cpus: 1}", "cpus:1", "no queue tree", 1},
		{hadoopQueues, "cpu:1", "write cpus", 2},
	} {
		stdout, stderr, code := runQueueVerb(c.stdin, "check", "-", "--cluster", c.cluster)
		if code != c.code || stdout != "" || !strings.Contains(stderr, c.message) {
			t.Errorf("exit %d, output %q, messages %q; want exit %d and %q", code, stdout, stderr, c.code, c.message)
		}
	}
}
