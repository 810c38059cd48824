package machine

import (
	"slices"
	"testing"
	"testing/fstest"
)

func TestNVIDIAListsUsableDevicesInBusOrder(t *testing.T) {
	information := func(uuid, minor, excluded string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("Model: \t\t NVIDIA A100-SXM4-80GB\nIRQ:   \t\t 36\nGPU UUID: \t " + uuid +
			"\nBus Location: \t 0000:07:00.0\nDevice Minor: \t " + minor + "\nGPU Excluded:\t " + excluded + "\n")}
	}
	got, err := NVIDIA(fstest.MapFS{
		"proc/driver/nvidia/gpus/0000:07:00.0/information": information("GPU-aa", "1", "No"),
		"proc/driver/nvidia/gpus/0000:0f:00.0/information": information("GPU-????", "0", "No"),
		"proc/driver/nvidia/gpus/0000:47:00.0/information": information("GPU-excluded", "2", "Yes"),
		"proc/driver/nvidia/gpus/0000:4e:00.0/information": information("GPU-of-the-host", "3", "No"),
		"dev/nvidia0": {}, "dev/nvidia1": {}, "dev/nvidia2": {},
	})
	want := []GPU{{"/dev/nvidia1", "A100", "GPU-aa", false}, {"/dev/nvidia0", "A100", "", false}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestModelsAreNamedAsConstraintsNameThem(t *testing.T) {
	for name, want := range map[string]string{
		"NVIDIA H100 80GB HBM3": "H100", "Tesla V100-PCIE-32GB": "V100", "Tesla T4": "T4",
		"NVIDIA GeForce RTX 4090": "RTX4090", "NVIDIA L40S": "L40S", "Unknown": "",
	} {
		if got := shortModel(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
