package spec

import (
	"bytes"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

func checkQueuesReadBack(t *testing.T, config queue.Config) {
	t.Helper()
	text, err := WriteQueues(config)
	if err != nil {
		t.Fatal(err)
	}
	set, err := Read([]string{"-"}, bytes.NewReader(text))
	if err != nil || !set.Documents[0].Queues.Equal(config) {
		t.Errorf("this reads back differently (%v):\n%s", err, text)
	}
}

func TestWrittenQueuesReadBackWithEveryField(t *testing.T) {
	full := queue.Spec{
		Name: "null", Capacity: queue.Absolute(resource.Quantities{"cpus": 1500, "mem": 1_536_001, "disk": 2048 * resource.One}), Max: queue.Percent(99_999_999),
		Queues:  []queue.Spec{{Name: "007", Capacity: queue.Weight(1), Access: &queue.Access{}, DefaultPool: new("")}},
		Stopped: true, Submit: []string{"*", "group:a:b", "true", "#x", "[zoë]"}, Administer: []string{"~"},
		Pools:   map[string]queue.PoolShare{"1.0": {Capacity: queue.Percent(0), Max: queue.Absolute(resource.Quantities{"gpus": 0})}},
		MaxJobs: new(int32(0)), MaxTasks: new(int32(7)), MaxRunningJobs: new(int32(2)), Access: &queue.Access{Pools: []string{"1.0"}}, DefaultPool: new("1.0"),
		Ordering: new(queue.OrderDefault), MaxPriority: new(int32(5)), DefaultPriority: new(int32(-1)),
		MinUserLimitPercent: new(queue.Whole / 2), UserLimitFactor: new(queue.Decimal(0)), MinRunTime: new(90500 * time.Millisecond), Preemptible: new(false),
		DefaultTimeLimit: new(time.Hour), MaxTimeLimit: new(time.Duration(0)), DefaultResources: resource.Quantities{"cpus": 500, "mem": 1_536_001}, PreemptUsers: new(true),
	}
	config := queue.Config{
		Root:     queue.Spec{Queues: []queue.Spec{full}},
		Mappings: []queue.Mapping{{User: "*", Queue: "%user"}, {Group: "ops", Queue: "007"}}, MappingsOverride: true,
		UserMaxRunningJobs: map[string]int32{"*": 3, "<<": 0},
	}
	for _, value := range []any{full, config} {
		for field, value := range reflect.ValueOf(value).Fields() {
			if value.IsZero() {
				t.Errorf("this test does not set %s", field.Name)
			}
		}
	}
	checkQueuesReadBack(t, config)
}

func TestHadoopFilesSurviveConversion(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(sharedtest.Path(t, "capacity-scheduler"), "*.[xpj]*"))
	if err != nil || len(files) == 0 {
		t.Fatalf("%d files, %v", len(files), err)
	}
	for _, file := range files {
		if strings.HasPrefix(filepath.Base(file), "invalid-") {
			continue
		}
		set, err := Read([]string{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		checkQueuesReadBack(t, *set.Documents[0].Queues)
	}
}
