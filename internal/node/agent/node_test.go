//go:build linux

package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

var twoGPUs = fstest.MapFS{
	"proc/driver/nvidia/gpus/a/information": {Data: []byte("Model: Tesla T4\nGPU UUID: GPU-aa\nDevice Minor: 0\n")},
	"proc/driver/nvidia/gpus/b/information": {Data: []byte("Model: Tesla T4\nGPU UUID: GPU-bb\nDevice Minor: 1\n")},
	"dev/nvidia0":                           {}, "dev/nvidia1": {},
}

func TestSettingsReplaceOnlyWhatTheyName(t *testing.T) {
	n, err := describeNode(Config{Name: "n1", DataDir: t.TempDir(), Resources: "cpus:64;licences:3", Attributes: map[string]string{"rack": "a"}}, twoGPUs)
	must(t, err)
	offered := n.resources.Quantities()
	equal(t, "given", offered[resource.CPUs]+offered["licences"], 67*resource.One)
	equal(t, "detected", offered[resource.Mem] > 0 && offered[resource.Disk] > 0 && offered[resource.GPUs] == 2*resource.One, true)
	equal(t, "ports", n.resources.RangesOf(resource.Ports).String(), "[20000-32000]")
	equal(t, "attributes", n.attributes["rack"]+n.attributes["model"]+n.attributes["os"], "aT4linux")

	n, err = describeNode(Config{Name: "n1", DataDir: t.TempDir(), GPUs: []string{"/dev/nvidia1"}, Role: "ml", Resources: "cpus:1"}, twoGPUs)
	must(t, err)
	equal(t, "the one device", n.visibleDevices([]int{0}, seesAll), "GPU-bb")
	for _, r := range n.resources {
		equal(t, "the role of "+r.Name, r.Role, "ml")
	}
}

func TestWrongSettingsAreRefusedWithTheirFlag(t *testing.T) {
	for want, config := range map[string]Config{
		"--resources":              {Resources: "cpus:lots"},
		"the node has 2 devices":   {Resources: "gpus:3"},
		`--gpu "/dev/nvidia7"`:     {GPUs: []string{"/dev/nvidia7"}},
		"is given twice":           {GPUs: []string{"/dev/nvidia0", "/dev/nvidia0"}},
		`--isolation "off"`:        {Isolation: "off"},
		`--allow-mount "data:rw" `: {Mounts: []string{"data:rw"}},
	} {
		config.Name, config.DataDir = "n1", t.TempDir()
		n, err := describeNode(config, twoGPUs)
		if err == nil {
			_, err = config.runnerOptions(&n)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnAgentThatIsNotRootServesOneRole(t *testing.T) {
	if _, err := newPolicy(Config{}, 1000); err == nil || !strings.Contains(err.Error(), "--role") {
		t.Errorf("got %v", err)
	}
	p, err := newPolicy(Config{Role: "shop"}, 1000)
	must(t, err)
	account, err := p.account("shop", "root")
	equal(t, "its own role runs as its own user", account == nil && err == nil, true)
	_, err = p.account("ml", "")
	equal(t, "another is refused", err != nil, true)
}

func TestStoredFormatsKeepOpening(t *testing.T) {
	id, err := loadIdentity("testdata/node-v1.json", "n1")
	must(t, err)
	equal(t, "identity", id.Cluster == "c1" && id.Restore == "r1" && len(id.Strays) == 1 && id.Strays[0] == 7, true)
	_, err = loadIdentity("testdata/node-v1.json", "n2")
	contains(t, err.Error(), "belongs to node n1")

	newer := []byte(`{"version": 3, "node": {}}`)
	path := filepath.Join(t.TempDir(), identityFile)
	must(t, os.WriteFile(path, newer, 0o600))
	_, err = loadIdentity(path, "n1")
	contains(t, err.Error(), "run a newer Stint")

	must(t, id.upgrade(path))
	again, err := loadIdentity(path, "n1")
	must(t, err)
	equal(t, "once upgraded", fmt.Sprint(again), "{2 n1 c1 r1 [t7]}")
}

func TestSandboxesGoByAgeCountAndPressure(t *testing.T) {
	now := time.Now()
	remains := []runner.Remains{
		{ID: "a", Since: now.Add(-100 * time.Hour)}, {ID: "b", Since: now.Add(-2 * time.Hour)},
		{ID: "c", Since: now.Add(-time.Hour)}, {ID: "d", Since: now.Add(-time.Second)},
	}
	for _, c := range []struct {
		count, pressedFor int // removals
		want              string
	}{{10, 0, "a"}, {2, 0, "ab"}, {10, 2, "ab"}, {10, 10, "abc"}} {
		var removed string
		keep := retention{age: DefaultSandboxAge, count: c.count, pressed: func() bool { return len(removed) < c.pressedFor }, size: func(string) int64 { return 1 }}
		keep.sweep(now, remains, func(id string) { removed += id })
		equal(t, "removed", removed, c.want)
	}
}

func TestNoRolePushesOutTheSandboxesOfOneThatHasLess(t *testing.T) {
	now := time.Now()
	sizes := map[string]int64{"a": 1, "b": 100, "x": 5, "y": 5, "z": 5}
	sweep := func(count, pressedFor int, floodAge time.Duration) (removed string) {
		remains := []runner.Remains{{ID: "a", Role: "shop", Since: now.Add(-9 * time.Hour)}, {ID: "b", Role: "ops", Since: now.Add(-8 * time.Hour)}}
		for _, id := range []string{"x", "y", "z"} {
			remains = append(remains, runner.Remains{ID: id, Role: "flood", Since: now.Add(-floodAge)})
		}
		retention{
			age: DefaultSandboxAge, count: count, pressed: func() bool { return len(removed) < pressedFor }, size: func(id string) int64 { return sizes[id] },
		}.sweep(now, remains, func(id string) { removed += id })
		return removed
	}
	equal(t, "by count", sweep(3, 0, time.Hour), "xy")
	equal(t, "by count, while the flood is too young to go", sweep(3, 0, time.Second), "")
	equal(t, "by size", sweep(10, 3, time.Hour), "bxy")
}
