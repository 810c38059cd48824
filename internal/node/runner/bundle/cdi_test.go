package bundle

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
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
	spec := Container{Program: protocol.Program{User: &protocol.User{}}}.Spec()
	return spec, AddGPUs(spec, []int{0}, []string{dir})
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
		if spec, err := addGPU(t, name, content); err != nil || len(spec.Linux.Devices) != 1 || spec.Linux.Devices[0].Path != "/dev/gpu0" {
			t.Errorf("%s gives %v, %v", name, spec.Linux.Devices, err)
		}
	}
}

func TestUnusableCDIFileIsNamedWithTheCause(t *testing.T) {
	for cause, content := range map[string]string{
		"gpu.yaml: yaml:":                 "kind: [",
		"gpu.yaml: device /dev/absent":    strings.Replace(gpuFile, "/dev/null", "/dev/absent", 1),
		"describes GPUs [0]":              strings.Replace(gpuFile, "/gpu\n", "/nic\n", 1),
		`kind "poststop" are not support`: gpuFile + "containerEdits: {hooks: [{hookName: poststop}]}",
	} {
		if _, err := addGPU(t, "gpu.yaml", content); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got error %v, want one with %q", err, cause)
		}
	}
}
