package codec

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// WriteSnapshot writes a frozen view, holding little of it in memory at a time.
func WriteSnapshot(out io.Writer, view *state.State) (Stats, error) {
	return writeImage(out, view.Image())
}

func writeImage(out io.Writer, image state.Image) (Stats, error) {
	start := time.Now()
	stats := Stats{Version: image.Head.Counters.Version, Format: SnapshotVersion}
	blocks, err := newBlockWriter(out, &stats)
	if err != nil {
		return Stats{}, err
	}
	w := sectionWriter{emit: func(b block) error {
		if b.section == taskSection {
			stats.Tasks += b.records
		}
		return blocks.write(b)
	}}
	if err := w.writeAll(image); err != nil {
		return Stats{}, err
	}
	stats.Took = time.Since(start)
	return stats, nil
}

// Hash digests all that a snapshot would hold. Replicas of one release at one
// version of the state have the same hash.
func Hash(view *state.State) ([sha256.Size]byte, error) {
	hash := sha256.New()
	w := sectionWriter{asRead: true, emit: func(b block) error {
		fmt.Fprintln(hash, uint8(b.section), b.records, len(b.data))
		hash.Write(b.data)
		return nil
	}}
	err := w.writeAll(view.Image())
	return [sha256.Size]byte(hash.Sum(nil)), err
}

// sectionWriter cuts a state into blocks. After an error it does nothing.
type sectionWriter struct {
	emit func(block) error
	// asRead encodes each record as it would be after being stored and read. The
	// leader can hold an empty list where a follower has none.
	asRead bool
	err    error
}

func (w *sectionWriter) writeAll(image state.Image) error {
	writeRecords(w, headSection, slices.Values([]state.Head{image.Head}))
	writeRecords(w, configSection, image.Configs)
	writeRecords(w, roleSection, image.Roles)
	writeRecords(w, nodeSection, image.Nodes)
	writeRecords(w, jobSection, image.Jobs)
	writeRows(w, instanceSection, instanceLayout, paired(image.Instances))
	writeRecords(w, stepSection, paired(image.Steps))
	writeRecords(w, detailSection, paired(image.Details))
	writeRows(w, taskSection, taskLayout, image.Tasks)
	writeRecords(w, recordSection, image.Records)
	writeRecords(w, replySection, image.Replies)
	writeRecords(w, eventSection, image.Events)
	writeRecords(w, auditSection, image.Audit)
	writeRecords(w, allocationSection, image.Allocations)
	writeRecords(w, prunedSection, image.Pruned)
	writeRecords(w, reservationSection, image.Reservations)
	writeRecords(w, volumeSection, image.Volumes)
	w.put(block{section: endSection})
	return w.err
}

func (w *sectionWriter) put(b block) {
	if w.err == nil && (b.records > 0 || b.section == endSection) {
		w.err = w.emit(b)
	}
}

func writeRecords[T any](w *sectionWriter, of section, records iter.Seq[T]) {
	var (
		buffer bytes.Buffer
		count  int
		record T
	)
	for record = range records {
		if w.err == nil && w.asRead {
			record, w.err = reread(record)
		}
		if w.err != nil {
			return
		}
		w.err = encoding.MarshalToBuffer(&record, &buffer)
		if count++; buffer.Len() >= blockTarget {
			w.put(block{of, count, buffer.Bytes()})
			buffer.Reset()
			count = 0
		}
	}
	w.put(block{of, count, buffer.Bytes()})
}

func reread[T any](record T) (read T, err error) {
	data, err := encoding.Marshal(record)
	if err == nil {
		err = decoding.Unmarshal(data, &read)
	}
	return read, err
}

func writeRows[T any](w *sectionWriter, of section, l layout[T], records iter.Seq[T]) {
	columns, row := newColumnWriter(l.width), make([]uint64, l.width)
	for record := range records {
		if w.err != nil {
			return
		}
		l.flatten(record, row)
		if columns.add(row); columns.rows == rowsPerBlock {
			w.put(columns.take(of))
		}
	}
	w.put(columns.take(of))
}
