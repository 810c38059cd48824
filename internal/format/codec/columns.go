package codec

import (
	"encoding/binary"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// rowsPerBlock is how many records are turned into columns at a time.
const rowsPerBlock = 16384

// layout stores a type of record as columns of integers. Neighbouring records
// differ little, so most values take a byte, and compress from there.
type layout[T any] struct {
	width   int
	flatten func(record T, row []uint64)
	build   func(row []uint64) T
}

var taskLayout = layout[state.Task]{
	width: 17,
	flatten: func(t state.Task, row []uint64) {
		copy(row, []uint64{
			uint64(t.ID), uint64(t.Job), uint64(t.Config), uint64(t.Previous),
			uint64(t.Since - t.Created), uint64(t.Created), uint64(t.PlacedAt), uint64(t.StartedAt), uint64(t.Changed - max(t.Created, t.PlacedAt, t.StartedAt)),
			t.GPUs, uint64(t.Instance), uint64(t.Node), uint64(uint16(t.ExitCode)),
			uint64(t.State), uint64(t.Before), uint64(t.Reason), bit(t.Started) | bit(t.Exited)<<1 | bit(t.Lingering)<<2,
		})
	},
	build: func(row []uint64) state.Task {
		t := state.Task{
			ID: state.TaskID(row[0]), Job: state.JobID(row[1]), Config: state.ConfigID(row[2]), Previous: state.TaskID(row[3]),
			Since: state.Time(row[4] + row[5]), Created: state.Time(row[5]), PlacedAt: state.Time(row[6]), StartedAt: state.Time(row[7]),
			GPUs: row[9], Instance: uint32(row[10]), Node: state.NodeID(row[11]), ExitCode: int16(row[12]),
			State: job.State(row[13]), Before: job.State(row[14]), Reason: job.Reason(row[15]),
			Started: row[16]&1 != 0, Exited: row[16]&2 != 0, Lingering: row[16]&4 != 0,
		}
		t.Changed = state.Time(row[8]) + max(t.Created, t.PlacedAt, t.StartedAt)
		return t
	},
}

type keyedInstance = pair[state.InstanceKey, state.Instance]

var instanceLayout = layout[keyedInstance]{
	width: 12,
	flatten: func(p keyedInstance, row []uint64) {
		i := p.Value
		copy(row, []uint64{
			uint64(p.Key), uint64(i.Config), uint64(i.Task), uint64(i.NotBefore),
			uint64(i.Failures), uint64(i.ShortRuns), uint64(i.Outcome), bit(i.Restart) | bit(i.Retiring)<<1 | bit(i.Due)<<2 | bit(i.Held)<<8 | uint64(i.Restarts)<<16,
			uint64(i.Outgoing), uint64(i.Node), uint64(i.FirstFailure), uint64(i.Losses),
		})
	},
	build: func(row []uint64) keyedInstance {
		return keyedInstance{Key: state.InstanceKey(row[0]), Value: state.Instance{
			Config: state.ConfigID(row[1]), Task: state.TaskID(row[2]), NotBefore: state.Time(row[3]),
			Failures: uint32(row[4]), ShortRuns: uint8(row[5]), Outcome: state.Outcome(row[6]), Restart: row[7]&1 != 0, Retiring: row[7]&2 != 0,
			Outgoing: state.TaskID(row[8]), Node: state.NodeID(row[9]), FirstFailure: state.TaskID(row[10]), Losses: uint8(row[11]),
			Due: row[7]&4 != 0, Held: row[7]&(1<<8) != 0, Restarts: uint16(row[7] >> 16),
		}}
	},
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// delta codes one column: each value as its difference from the last that was
// not zero. Zero, which mostly means unset, has code 0 and leaves that base be.
type delta struct{ base uint64 }

func zigzag(difference uint64) uint64 { return difference<<1 ^ uint64(int64(difference)>>63) }

func (d *delta) encode(value uint64) uint64 {
	if value == 0 {
		return 0
	}
	code := zigzag(value - d.base)
	// The codes below the one that zero would have had move up to make room.
	if code < zigzag(-d.base) {
		code++
	}
	d.base = value
	return code
}

func (d *delta) decode(code uint64) uint64 {
	if code == 0 {
		return 0
	}
	if code <= zigzag(-d.base) {
		code--
	}
	d.base += code>>1 ^ -(code & 1)
	return d.base
}

// columnWriter gathers one block's rows.
type columnWriter struct {
	deltas  []delta
	columns [][]byte
	rows    int
}

func newColumnWriter(width int) *columnWriter {
	return &columnWriter{deltas: make([]delta, width), columns: make([][]byte, width)}
}

func (w *columnWriter) add(row []uint64) {
	for i, value := range row {
		w.columns[i] = binary.AppendUvarint(w.columns[i], w.deltas[i].encode(value))
	}
	w.rows++
}

// take returns the block, and starts another.
func (w *columnWriter) take(of section) block {
	b := block{of, w.rows, slices.Concat(w.columns...)}
	for i := range w.columns {
		w.columns[i], w.deltas[i] = w.columns[i][:0], delta{}
	}
	w.rows = 0
	return b
}

// readColumns returns a block's rows one after another, reusing cells.
func readColumns(b block, width int, cells []uint64) ([]uint64, error) {
	if b.records > rowsPerBlock {
		return nil, damaged("a block of %s has too many rows", b.section)
	}
	cells = slices.Grow(cells[:0], b.records*width)[:b.records*width]
	data := b.data
	for column := range width {
		var d delta
		for at := column; at < len(cells); at += width {
			code, size := binary.Uvarint(data)
			if size <= 0 {
				return nil, damaged("a column of %s is cut short", b.section)
			}
			cells[at], data = d.decode(code), data[size:]
		}
	}
	if len(data) > 0 {
		return nil, damaged("a block of %s has more columns than it should", b.section)
	}
	return cells, nil
}
