//go:build linux

package runner

import (
	"path/filepath"
	"testing"
)

func TestContainerCanRunTheNodesBinaryButNotChangeIt(t *testing.T) {
	n := newContainerNode(t, Options{})
	task := n.shell("shown", "(exec -a echo "+ContainerBinary+" ran); grep -c ' "+ContainerBinary+" ro,' /proc/self/mountinfo")
	task.Image.Binary = staticBusybox(t)
	wantEqual(t, n.output(task), "ran\n1\n")

	task = n.shell("removed", "test ! -e "+ContainerBinary)
	task.Image.Binary = filepath.Join(t.TempDir(), "stint")
	n.output(task)
}
