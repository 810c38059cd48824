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

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

// uninitialised returns a machine with GPUs whose driver does not know their UUIDs yet.
func uninitialised(count int) fstest.MapFS {
	root := fstest.MapFS{}
	for i := range count {
		root[fmt.Sprintf("proc/driver/nvidia/gpus/%d/information", i)] = &fstest.MapFile{Data: fmt.Appendf(nil, "GPU UUID: GPU-????\nDevice Minor: %d\n", i)}
		root[fmt.Sprint("dev/nvidia", i)] = &fstest.MapFile{}
	}
	return root
}

func TestAGPUWithoutAUUIDIsNumberedAsCUDACountsIt(t *testing.T) {
	found, err := findGPUs([]string{"/dev/nvidia3", "/dev/nvidia1", "/dev/nvidia2"}, uninitialised(4))
	must(t, err)
	for sees, want := range map[sight]string{seesAll: "3,2", seesUnoffered: "2,1", seesOnlyItsOwn: "1,0"} {
		equal(t, fmt.Sprint("sight ", sees), found.visibleDevices([]int{0, 2}, sees), want)
	}
}

func TestAGPUThatMIGDividesIsRefused(t *testing.T) {
	root := uninitialised(2)
	root["proc/driver/nvidia/capabilities/gpu0/mig/gi1/access"] = &fstest.MapFile{}
	found, err := findGPUs(nil, root)
	must(t, err)
	equal(t, "offered", strings.Join(found.devices(), " "), "/dev/nvidia1")
	contains(t, strings.Join(found.notes, " "), "/dev/nvidia0 is divided by MIG")
	_, err = findGPUs([]string{"/dev/nvidia0"}, root)
	contains(t, fmt.Sprint(err), "is divided by MIG")
}

func TestGPUsWhoseDriverIsLateAreNotedAndThenOffered(t *testing.T) {
	root := t.TempDir()
	must(t, os.CopyFS(root, fstest.MapFS{
		"sys/bus/pci/devices/0/vendor": {Data: []byte("0x10de\n")}, "sys/bus/pci/devices/0/class": {Data: []byte("0x030200\n")}, "dev/nvidia0": {},
	}))
	r := newRig(t, func(c *Config) { c.root, c.gpuInterval = os.DirFS(root), 10*time.Millisecond })
	describe := func(hello *stintv1.AgentHello) string {
		return fmt.Sprint(strings.Contains(hello.GetResources(), "gpus"), strings.Contains(strings.Join(hello.GetNotes(), " "), "driver does not show"))
	}
	equal(t, "offered, and noted as missing", describe(r.connect().hello), "false true")
	loaded := t.TempDir()
	must(t, os.CopyFS(loaded, uninitialised(1)))
	must(t, os.Rename(filepath.Join(loaded, "proc"), filepath.Join(root, "proc")))
	equal(t, "once the driver is there", describe(r.accept().hello), "true false")
}
