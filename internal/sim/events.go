package sim

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math/bits"
	"strconv"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// eventWriter writes a line of JSON for each transition. A nil one writes nothing.
type eventWriter struct {
	out      *bufio.Writer
	recorder *recorder
}

func newEventWriter(w io.Writer, r *recorder) *eventWriter {
	if w == nil {
		return nil
	}
	return &eventWriter{bufio.NewWriterSize(w, 64<<10), r}
}

func (w *eventWriter) write(batch engine.Batch) error {
	if w == nil {
		return nil
	}
	for i := range batch.Changes {
		if change := &batch.Changes[i]; change.Kind == state.TaskChanged {
			if _, err := w.out.Write(w.appendLine(w.out.AvailableBuffer(), batch.View, &change.Task)); err != nil {
				return fmt.Errorf("writing the events: %w", err)
			}
		}
	}
	return nil
}

// appendLine builds the line by hand, as encoding/json would take longer than the
// scheduler. Names of jobs and nodes hold nothing that needs escaping.
func (w *eventWriter) appendLine(line []byte, view *state.State, task *state.Task) []byte {
	line = strconv.AppendFloat(append(line, `{"t":`...), float64(task.Changed-w.recorder.start)/1000, 'f', -1, 64)
	line = append(append(line, `,"task":"`...), task.ID.String()...)
	line = append(append(line, `","job":"`...), w.recorder.jobNames[task.Job]...)
	line = strconv.AppendUint(append(line, `","instance":`...), uint64(task.Instance), 10)
	line = append(append(line, `,"state":"`...), task.State.String()...)
	line = append(append(line, `","node":"`...), view.NodeName(task.Node)...)
	line = append(line, `","gpus":[`...)
	for gpus := task.GPUs; gpus != 0; gpus &= gpus - 1 {
		if gpus != task.GPUs {
			line = append(line, ',')
		}
		line = strconv.AppendInt(line, int64(bits.TrailingZeros64(gpus)), 10)
	}
	line = append(line, ']')
	if task.Exited {
		line = strconv.AppendInt(append(line, `,"exitCode":`...), int64(task.ExitCode), 10)
	}
	if task.Reason != job.NoReason {
		line = append(append(append(line, `,"reason":"`...), task.Reason.String()...), '"')
		// The view has only the newest message, which goes with the newest reason.
		if message := view.Detail(task.ID).Message; message != "" {
			if newest, _ := view.Task(task.ID); newest.Reason == task.Reason {
				quoted, _ := json.Marshal(message)
				line = append(append(line, `,"message":`...), quoted...)
			}
		}
	}
	return append(line, "}\n"...)
}

func (w *eventWriter) flush() error {
	if w == nil {
		return nil
	}
	if err := w.out.Flush(); err != nil {
		return fmt.Errorf("writing the events: %w", err)
	}
	return nil
}
