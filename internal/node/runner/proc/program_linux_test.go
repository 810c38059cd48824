package proc

import (
	"os"
	"regexp"
	"strconv"
	"testing"
)

var written = []int{1}

func TestUnmappingShrinksTheResidentProgramAndKeepsItsVariables(t *testing.T) {
	field := regexp.MustCompile(`RssFile:\s*(\d+)`)
	resident := func() int {
		status, _ := os.ReadFile("/proc/self/status")
		size, _ := strconv.Atoi(string(field.FindSubmatch(status)[1]))
		return size
	}
	written[0] = 2
	before := resident()
	UnmapStartup()
	if after := resident(); after >= before || written[0] != 2 {
		t.Errorf("%d KiB of %d are resident, and a variable is %d", after, before, written[0])
	}
}
