package spec

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/testing/fuzztest"
)

var placed = regexp.MustCompile(`^stdin(:[1-9]\d*|: there are no documents)`)

func FuzzDocuments(f *testing.F) {
	text, err := os.ReadFile(everything)
	if err != nil {
		f.Fatal(err)
	}
	for part := range strings.SplitSeq(string(text), "---\n") {
		f.Add(part)
	}
	f.Add(`[{"kind": "batch", "job": "a/b/c", "command": ["x", 1, null]}]`)
	f.Add("kind: queues\nqueues: [&a {name: a}, {<<: *a, name: b}]")
	f.Add("\xff\xfek\x00:\x00 \x00=\xd8\x00\xde\r\x00\n\x00")
	for _, text := range awkwardJobs {
		f.Add(text)
	}
	f.Fuzz(checkFile)
}

func FuzzHadoopFiles(f *testing.F) {
	const prefix = "yarn.scheduler.capacity."
	lines := func(settings string) string { return prefix + strings.ReplaceAll(settings, "|", "\n"+prefix) }
	f.Add(lines("root.queues=a,b|root.a.capacity=[memory=1w,vcores=50%]|root.b.capacity=2w|legacy-queue-mode.enabled=false|queue-mappings=u:%user:a"))
	f.Add(lines("root.queues=a|root.a.capacity=100|root.a.accessible-node-labels.g.capacity=${x}|root.a.accessible-node-labels=g|root.a.acl_submit_applications=a b") + "\nx=100")
	f.Add(lines("root.queues=a|root.a.capacity=100|root.a.user-limit-factor=1.5|root.a.minimum-user-limit-percent=25|user.ann.max-parallel-apps=3|root.a.state=STOPPED"))
	f.Add("<configuration><property><name>" + prefix + "root.queues</name><value>a</value></property>" +
		"<property><name>" + prefix + "root.a.capacity</name><value>100</value><final>true</final></property></configuration>")
	f.Add("<\u0083>")
	f.Add(`{"property":[{"name":"` + prefix + `root.queues","value":"a"},{"name":"` + prefix + `root.a.capacity","value":"1w"}]}`)
	f.Fuzz(checkFile)
}

// checkFile holds that a file is either refused at a line, or reaches a server unchanged.
func checkFile(t *testing.T, text string) {
	var set *Set
	var err error
	fuzztest.Linear(t, len(text), func() { set, err = readText(text) })
	if err != nil {
		if fuzztest.Readable(t, err); !placed.MatchString(err.Error()) {
			t.Fatalf("an error without a line: %v", err)
		}
		return
	}
	sent := &stintv1.ApplyRequest{Documents: wire.FromDocuments(set.Documents)}
	if _, err := proto.Marshal(sent); err != nil {
		t.Fatalf("it cannot be sent: %v", err)
	}
	received, err := wire.ToDocuments(sent.Documents)
	if err != nil {
		t.Fatalf("a server would refuse it: %v", err)
	}
	if again := (&stintv1.ApplyRequest{Documents: wire.FromDocuments(received)}); !proto.Equal(sent, again) {
		t.Fatalf("%v\narrives as\n%v", sent, again)
	}
	for _, d := range set.Documents {
		if d.Queues != nil {
			checkQueuesReadBack(t, *d.Queues)
		}
		if d.Job != nil {
			checkJobReadsBack(t, d.Job)
		}
	}
}
