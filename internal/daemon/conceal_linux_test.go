package daemon

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAConcealedSecretIsInNeitherArgumentsNorVariables(t *testing.T) {
	if secret := os.Getenv(TokenVariable); secret != "" {
		Conceal(secret)
		for _, name := range []string{"cmdline", "environ"} {
			text, _ := os.ReadFile("/proc/self/" + name)
			_, _ = os.Stdout.Write(text)
		}
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run", t.Name(), "--", "--token=hunter2", "--name", "a")
	cmd.Env = []string{TokenVariable + "=hunter2"}
	output, err := cmd.Output()
	if want := "--token=xxxxxxx\x00--name\x00a\x00" + TokenVariable + "=xxxxxxx\x00"; err != nil || !strings.Contains(string(output), want) {
		t.Errorf("it shows %q (%v)", output, err)
	}
}
