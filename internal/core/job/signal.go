package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// Signal is a Linux signal by its name without SIG, such as HUP.
type Signal string

// signals are in the order of their numbers, from 1.
var signals = [...]Signal{
	"HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM", "STKFLT",
	"CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
}

// ParseSignal reads a signal as kill(1) does: HUP, SIGHUP, hup or 1.
func ParseSignal(text string) (Signal, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && number <= len(signals) {
		return signals[number-1], nil
	}
	if signal := Signal(strings.TrimPrefix(name, "SIG")); signal.Number() != 0 {
		return signal, nil
	}
	return "", fmt.Errorf("%.40q is not a signal; name one such as HUP, INT, QUIT, TERM or USR1", text)
}

// Number returns the signal's number on x86 and ARM, or 0 if it is none.
func (s Signal) Number() int { return slices.Index(signals[:], s) + 1 }

// canBeCaught reports whether a program can act on the signal. KILL ends it unwarned, and STOP only freezes it.
func (s Signal) canBeCaught() bool { return s.Number() != 0 && s != "KILL" && s != "STOP" }

// Target is which of a task's processes a signal goes to.
type Target string

// The targets.
const (
	// ToMain is the program of the task's command, also if a shell started it.
	ToMain Target = "main"
	// ToAll is every process but the sidecars'.
	ToAll Target = "all"
	// ToSteps is the programs of the task's steps, and not that of its command.
	ToSteps Target = "steps"
)

// Validate is for a target in the named field.
func (t Target) Validate(field string) error {
	if t != ToMain && t != ToSteps && t != ToAll {
		return refusal.Field(field, "%s %.40q is unknown; use main, steps or all", field, t)
	}
	return nil
}
