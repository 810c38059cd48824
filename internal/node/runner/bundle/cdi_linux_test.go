package bundle

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
)

const gpuFile = `kind: vendor.example/gpu
devices:
  - name: "0"
    containerEdits:
      deviceNodes:
        - {path: /dev/gpu0, hostPath: /dev/null}
`

func addGPU(t *testing.T, name, content string) (*specs.Spec, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	spec := emptySpec(t)
	return spec, AddGPUs(spec, []string{"/dev/null"}, []string{"/dev/zero"}, []string{dir})
}

func emptySpec(t *testing.T) *specs.Spec {
	spec, err := Container{}.Spec()
	if err != nil {
		t.Fatal(err)
	}
	spec.Mounts = nil
	return spec
}

func shown(spec *specs.Spec) (all string) {
	for _, mount := range spec.Mounts {
		all += mount.Source + ":" + mount.Destination + " "
	}
	return all
}

func TestAGPUIsFoundByItsDeviceAndNotByItsPlace(t *testing.T) {
	const all = "  - {name: all, containerEdits: {deviceNodes: [{path: /dev/zero}, {path: /dev/null}]}}\n"
	spec, err := addGPU(t, "gpu.yaml", "kind: a/gpu\ndevices:\n"+all+`  - {name: "0", containerEdits: {deviceNodes: [{path: /dev/zero}]}}
  - {name: "1:0", containerEdits: {deviceNodes: [{path: /dev/null}, {path: /dev/full}]}}
  - {name: "1", containerEdits: {deviceNodes: [{path: /dev/null}]}}`)
	if err != nil || shown(spec) != "/dev/null:/dev/null " {
		t.Errorf("it gets %s, %v", shown(spec), err)
	}
	if _, err := addGPU(t, "gpu.yaml", "kind: a/gpu\ndevices:\n"+all); err == nil {
		t.Error("it gets another task's GPU along with its own")
	}
}

func TestRDMADevicesAreShownButNotThoseThatManageTheFabric(t *testing.T) {
	dir, spec := t.TempDir(), emptySpec(t)
	for _, name := range []string{"rdma_cm", "umad0", "uverbs0"} {
		if err := os.Symlink("/dev/null", filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	err := AddRDMA(spec, dir)
	if got := strings.ReplaceAll(shown(spec), dir, ""); err != nil || got != "/rdma_cm:/dev/infiniband/rdma_cm /uverbs0:/dev/infiniband/uverbs0 " {
		t.Errorf("it gets %s, %v", got, err)
	}
}

func TestCDIFileReadsHoweverItWasSaved(t *testing.T) {
	var utf16 []byte
	for _, r := range "\ufeff" + gpuFile {
		utf16 = binary.LittleEndian.AppendUint16(utf16, uint16(r))
	}
	for name, content := range map[string]string{
		"plain.yaml": gpuFile, "bom.yaml": "\ufeff" + gpuFile, "crlf.yaml": strings.ReplaceAll(gpuFile, "\n", "\r\n"), "utf16.yaml": string(utf16),
		"tabs.json": "{\n\t\"kind\": \"vendor.example/gpu\",\n\t" +
			`"devices": [{"name": "0", "containerEdits": {"deviceNodes": [{"path": "/dev/gpu0", "hostPath": "/dev/null"}]}}]}`,
	} {
		if spec, err := addGPU(t, name, content); err != nil || shown(spec) != "/dev/null:/dev/gpu0 " {
			t.Errorf("%s gives %v, %v", name, shown(spec), err)
		}
	}
}

func TestUnusableCDIFileIsNamedWithTheCause(t *testing.T) {
	for cause, content := range map[string]string{
		"gpu.yaml: yaml:":                 "kind: [",
		"gpu.yaml: device /dev/absent":    gpuFile + "containerEdits: {deviceNodes: [{path: /dev/absent}]}",
		"describes GPUs [/dev/null]":      strings.Replace(gpuFile, "/gpu\n", "/nic\n", 1),
		`kind "poststop" are not support`: gpuFile + "containerEdits: {hooks: [{hookName: poststop}]}",
	} {
		if _, err := addGPU(t, "gpu.yaml", content); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got error %v, want one with %q", err, cause)
		}
	}
}
