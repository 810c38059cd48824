package inside

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// CheckOrder is a check whose result is only reported. Its times are nanoseconds.
type CheckOrder struct {
	Framework schema.ID `m:"1"`
	// Entry is that of the task's job.
	Entry string           `m:"2"`
	Type  schema.CheckType `m:"3"`
	// Argv is set for a command, and else Target as for Probe.
	Argv     []string `m:"4"`
	Target   string   `m:"5"`
	Delay    int64    `m:"6"`
	Interval int64    `m:"7"`
	Timeout  int64    `m:"8"`
}

// NoResult is how Mesos says that a check has not run yet, or has timed out.
func (o *CheckOrder) NoResult() *schema.CheckStatus {
	switch o.Type {
	case "COMMAND":
		return &schema.CheckStatus{Type: o.Type, Command: &schema.CommandResult{}}
	case "HTTP":
		return &schema.CheckStatus{Type: o.Type, HTTP: &schema.HTTPResult{}}
	}
	return &schema.CheckStatus{Type: o.Type, TCP: &schema.TCPResult{}}
}

// Check runs the check of its task until ctx ends, and writes each result that differs from the last.
func Check(ctx context.Context, drivers stintv1connect.DriverServiceClient) error {
	var order CheckOrder
	if err := readFile(CheckFile, &order); err != nil {
		return err
	}
	var written []byte
	for pause := order.Delay; ; pause = order.Interval {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Duration(pause)):
		}
		result := schema.Protobuf.Append(nil, order.run(ctx))
		if bytes.Equal(result, written) || ctx.Err() != nil {
			continue
		}
		entry := &stintv1.DriverEntry{Name: EntryName(order.Entry, CheckResult, 0), Value: result}
		written = result
		if _, err := drivers.ChangeDriver(ctx, &stintv1.ChangeDriverRequest{Id: string(order.Framework), Put: []*stintv1.DriverEntry{entry}}); err != nil {
			written = nil // it may have been written, or not
			fmt.Fprintln(os.Stderr, "stint: cannot pass on the check's result yet:", err)
		}
	}
}

func (o *CheckOrder) run(ctx context.Context) *schema.CheckStatus {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(o.Timeout))
	defer cancel()
	result := o.NoResult()
	switch o.Type {
	case "COMMAND":
		cmd := exec.CommandContext(ctx, o.Argv[0], o.Argv[1:]...)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		if err := cmd.Run(); cmd.ProcessState == nil {
			fmt.Fprintln(os.Stderr, "stint: cannot run the check:", err)
		} else if cmd.ProcessState.Exited() {
			result.Command.ExitCode = new(int32(cmd.ProcessState.ExitCode()))
		}
	case "HTTP":
		status, _ := statusOf(ctx, o.Target) // without an answer there is no result
		result.HTTP.StatusCode = uint32(status)
	default:
		if err := Probe(ctx, o.Target); ctx.Err() == nil {
			result.TCP.Succeeded = new(err == nil)
		}
	}
	return result
}
