package daemon

import (
	"bytes"
	"os"
	"strconv"
)

// Conceal blanks secrets in the arguments and variables that this process was
// started with, which Linux shows to other processes for as long as it lives.
// A secret must not share its memory with os.Args.
func Conceal(secrets ...string) {
	stat, _ := os.ReadFile("/proc/self/stat")
	// The name may hold spaces. After it, these are arg_start and env_end of proc_pid_stat(5).
	const first, last = 48 - 3, 51 - 3
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	memory, err := os.OpenFile("/proc/self/mem", os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer memory.Close()
	if len(fields) <= last {
		return
	}
	start, _ := strconv.ParseInt(string(fields[first]), 10, 64)
	end, _ := strconv.ParseInt(string(fields[last]), 10, 64)
	text := make([]byte, max(end-start, 0))
	if _, err := memory.ReadAt(text, start); err != nil {
		return
	}
	for _, secret := range secrets {
		if secret != "" {
			// Only at the end of an argument or a variable, where a flag's value is.
			text = bytes.ReplaceAll(text, []byte(secret+"\x00"), append(bytes.Repeat([]byte("x"), len(secret)), 0))
		}
	}
	_, _ = memory.WriteAt(text, start)
}
