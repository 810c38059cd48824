package machine

import (
	"testing"
	"testing/fstest"

	"github.com/stint-scheduler/stint/internal/core/resource"
)

func TestCapacityStaysWithinTheAgentsCgroups(t *testing.T) {
	for name, c := range map[string]struct {
		files  map[string]string
		cpus   resource.Amount
		memory int64
	}{
		"no cgroups": {nil, 8000, 1000},
		"v2, limited by an ancestor": {map[string]string{
			"proc/self/cgroup":               "0::/a/b\n",
			"sys/fs/cgroup/a/cpu.max":        "250000 100000\n",
			"sys/fs/cgroup/a/b/cpu.max":      "max 100000\n",
			"sys/fs/cgroup/a/memory.max":     "max\n",
			"sys/fs/cgroup/a/b/memory.max":   "600\n",
			"sys/fs/cgroup/other/memory.max": "1\n",
		}, 2500, 600},
		"v1, mounted at its own group": {map[string]string{
			"proc/self/cgroup":                            "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "-1\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":  "500\n",
		}, 8000, 500},
	} {
		root := fstest.MapFS{}
		for file, content := range c.files {
			root[file] = &fstest.MapFile{Data: []byte(content)}
		}
		if cpus, memory := withinCgroups(root, 8*resource.One, 1000); cpus != c.cpus || memory != c.memory {
			t.Errorf("%s: got %v cpus and %d bytes", name, cpus, memory)
		}
	}
}
