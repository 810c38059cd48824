//go:build linux

package agent

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/node/runner"
)

func TestATaskThatStatesNoDiskCannotKeepTheNodeFull(t *testing.T) {
	const size = 10_000_000
	r := newRig(t, func(c *Config) {
		c.space = func(dir string) (_, free int64) {
			files, _ := filepath.Glob(dir + "/tasks/*/sandbox/file")
			free = size
			for _, file := range files {
				if info, err := os.Stat(file); err == nil {
					free -= info.Size()
				}
			}
			return size, free
		}
	})
	s := r.connect()
	write := func(id uint64, bytes string, disk resource.Amount) {
		config := shell("head -c " + bytes + " /dev/urandom >draft; mv draft file; echo written; exec sleep 100")
		config.Resources = resource.Quantities{resource.Disk: disk}
		s.run(id, config)
	}
	write(1, "6000000", 10*resource.One)
	write(2, "1000000", 0)
	write(3, "2900000", 0)
	contains(t, s.await(3, job.Failed, job.ReasonDiskLimit).GetMessage(), "states no disk")
	eventually(t, "its sandbox to go", func() bool { _, err := os.Stat(r.sandboxFile(3, "file")); return os.IsNotExist(err) })
	equal(t, "the others run on", r.undisturbed(1) && r.undisturbed(2), true)
	equal(t, "its log", r.read(3, "../stdout.0"), "written")
}

func TestOnlyARoleThatHasMuchMakesRoomOnAFullDisk(t *testing.T) {
	uses := []sandboxUse{{"a", "shop", 50}, {"b", "flood", 20}, {"c", "flood", 30}, {"d", "flood", 10}}
	equal(t, "the largest of the largest role", heaviest(uses, 10), 2)
	equal(t, "below the floor", heaviest(uses, 60), -1)

	old := time.Now().Add(-time.Hour)
	keep := retention{age: DefaultSandboxAge, count: 10, trifle: 1, pressed: func() bool { return true }, size: func(string) int64 { return 1 }}
	var removed string
	keep.sweep(time.Now(), []runner.Remains{{ID: "a", Role: "shop", Since: old}, {ID: "b", Role: "ops", Since: old}, {ID: "c", Role: "ops", Since: old}}, func(id string) { removed += id })
	equal(t, "removed", removed, "b")
}
