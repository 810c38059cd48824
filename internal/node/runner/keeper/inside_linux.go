package keeper

// This file is what the keeper knows of the programs of package inside, and of MPI.

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/node/inside"
	"github.com/stint-scheduler/stint/internal/node/runner/logfile"
	"github.com/stint-scheduler/stint/internal/node/runner/proc"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
	"github.com/stint-scheduler/stint/internal/protocol/pmi"
)

// holdsStep reports whether a process only stands between the keeper and a step's ranks.
func holdsStep(process proc.ID) bool { return process.FirstArgument() == inside.HoldCommand }

// explainEntry turns the exit of a task that never got to its command into a failure to start.
func (k *keeper) explainEntry(launch *protocol.Launch, exit *protocol.Exit) {
	if exit.Reason != job.ReasonExited || exit.Code != inside.CodeCannotStart || !launch.Config.Enters() {
		return
	}
	const mostBytes = 8 << 10
	var last []byte
	log := logfile.Log{Dir: k.dir.Task(launch.ID), Name: protocol.Streams[1]}
	from, _ := log.Tail(1)
	_, _ = log.Read(from, func(_ int64, data []byte) error {
		last = append(last, data[:min(len(data), mostBytes-len(last))]...)
		return nil
	})
	if cause, ok := strings.CutPrefix(string(last), inside.CannotStart); ok {
		exit.Reason, exit.Code, exit.Message = job.ReasonStartFailed, protocol.UnknownCode, strings.TrimSpace(cause)
	}
}

// servePMI answers a gang's member until its task's stopPMI. The keeper does so,
// and not the agent, because an MPI program keeps its connection to the end.
func (k *keeper) servePMI(t *task) {
	if t.Launch.Member == nil {
		return
	}
	if t.stopPMI, t.errPMI = t.Launch.Member.Start(func(err error) { k.post(func() { k.troubleWithMPI(t, err) }) }); t.errPMI != nil && !t.launching {
		slog.Error("cannot serve MPI to a task", "task", t.Launch.ID, "error", t.errPMI)
	}
}

// troubleWithMPI fails a task that has called MPI_Abort, and with it its gang.
func (k *keeper) troubleWithMPI(t *task, err error) {
	abort, aborted := errors.AsType[pmi.Abort](err)
	if t.finishing {
		return
	} else if !aborted {
		t.output.say("MPI: %v", err)
		return
	}
	k.end(t, job.ReasonExited, abort.Error(), t.Launch.Config.KillGrace)
	k.conclude(t, abort.ExitCode())
}
