package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"connectrpc.com/connect/v2"
	"github.com/spf13/cobra"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// exitCode is an error that ends the process with that code and prints nothing.
type exitCode int

func (c exitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

type usageError struct{ error }

// usagef returns the error of a command line that is wrong in itself.
func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// report prints what a command returned and gives the process's exit code.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitOK
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		a.notef("stint: %s", line)
	}
	if _, wrongUsage := errors.AsType[usageError](err); a.started && !wrongUsage {
		if a.format == formatJSON {
			_ = json.NewEncoder(a.stderr).Encode(map[string]string{"error": kindOf(err)})
		}
		return exitFailure
	}
	if !cmd.HasSubCommands() {
		a.notef("usage: %s", cmd.UseLine())
	}
	a.notef("See `%s --help`.", cmd.CommandPath())
	return exitUsage
}

// kindOf tells a script whether to mend its request, look at its work, or ask again.
func kindOf(err error) string {
	if _, failed := errors.AsType[failure](err); failed {
		return "failed"
	}
	switch code := connect.CodeOf(err); {
	case errors.Is(err, errGoesOn):
		return "unfinished"
	case code == connect.CodeUnavailable, code == connect.CodeDeadlineExceeded:
		return "unreachable"
	}
	return "refused"
}
