package sim

import (
	"os"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/testing/fuzztest"
)

func FuzzReadTrace(f *testing.F) {
	f.Add(smallLog)
	f.Add("name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time\na,1000,1024,1,600,A|B,5,9\n")
	f.Add(`{"num.nodes": 2} {"job.start.ms": 5, "job.queue.name": "a.b", "job.count": 2, "job.tasks": [{"count": 3, "duration.ms": 70}]}`)
	f.Add("sn,cpu_milli,memory_mib,gpu,model\nn,8000,8192,2,T4\n")
	f.Add(`{"rack": "r", "nodes": [{"node": "a", "vcores": 2}, {}]}`)
	f.Fuzz(checkReading)
}

func FuzzReadScenario(f *testing.F) {
	text, err := os.ReadFile(example(f))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(text))
	f.Add("kind: scenario\nnodes: [{name: n, count: 2, resources: {cpus(a): 1, ports: [1-2]}}]\nevents: [{at: 1s, scale: a/b/c, to: 2}, {at: 2s, failover: 1s}]")
	f.Fuzz(checkReading)
}

// checkReading only reads, and so tries far more inputs than FuzzRun can.
func checkReading(t *testing.T, text string) {
	var errs [2]error
	parse := func() {
		_, errs[0] = parseWorkload("f", text)
		_, errs[1] = parseNodes("f", text)
	}
	if strings.Contains(text, "count") || strings.Contains(text, "num.") {
		fuzztest.Allocating(t, 4<<30, parse) // these repeat nodes and jobs, up to the limits on a trace
	} else {
		fuzztest.Linear(t, len(text), parse)
	}
	for _, err := range errs {
		if err == nil {
			continue
		}
		if fuzztest.Readable(t, err); !strings.HasPrefix(err.Error(), "f:") {
			t.Fatalf("the error names no place: %v", err)
		}
	}
}
