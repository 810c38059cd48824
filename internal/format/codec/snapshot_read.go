package codec

import (
	"io"
	"iter"
	"slices"
	"time"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// ReadSnapshot returns the frozen state that a snapshot holds. It reads in to
// its end.
func ReadSnapshot(in io.Reader) (*state.State, Stats, error) {
	start := time.Now()
	var stats Stats
	blocks, err := newBlockReader(in, &stats)
	if err != nil {
		return nil, Stats{}, err
	}
	defer blocks.decompressor.Close()
	stats.Format = int(blocks.version)
	r := &sectionReader{blocks: blocks}
	r.advance()
	heads := slices.Collect(readRecords[state.Head](r, headSection))
	if r.err != nil {
		return nil, Stats{}, r.err
	} else if len(heads) != 1 {
		return nil, Stats{}, damaged("it lacks its %s", headSection)
	}
	jobs, instances := readRecords[*state.Job](r, jobSection), instanceLayout
	if blocks.version == 1 {
		jobs, instances = readJobsV1(r), instanceLayoutV1
	}
	restored, err := state.Restore(state.Image{
		Head:         heads[0],
		Configs:      readRecords[*state.Config](r, configSection),
		Roles:        readRecords[*state.Role](r, roleSection),
		Nodes:        readRecords[*state.Node](r, nodeSection),
		Jobs:         jobs,
		Instances:    unpaired(readRows(r, instanceSection, instances)),
		Steps:        unpaired(readRecords[pair[state.InstanceKey, state.Step]](r, stepSection)),
		Details:      unpaired(readRecords[pair[state.TaskID, state.Detail]](r, detailSection)),
		Tasks:        readRows(r, taskSection, taskLayout),
		Records:      readRecords[state.Record](r, recordSection),
		Replies:      readRecords[state.Reply](r, replySection),
		Events:       readRecords[state.Event](r, eventSection),
		Audit:        readRecords[state.AuditLine](r, auditSection),
		Allocations:  readRecords[state.Allocation](r, allocationSection),
		Pruned:       readRecords[*state.PrunedJob](r, prunedSection),
		Reservations: readRecords[*state.Reservation](r, reservationSection),
		Volumes:      readRecords[*state.Volume](r, volumeSection),
	})
	switch {
	case r.err != nil: // first, since Restore saw only what came before it
		return nil, Stats{}, r.err
	case err != nil:
		return nil, Stats{}, damaged("%v", err)
	case r.next.section != endSection:
		return nil, Stats{}, damaged("it has %s out of place", r.next.section)
	}
	if extra, _ := io.ReadFull(in, make([]byte, 1)); extra > 0 {
		return nil, Stats{}, damaged("something follows its end")
	}
	stats.Version, stats.Took = restored.Version(), time.Since(start)
	return restored.Freeze(), stats, nil
}

// sectionReader hands out blocks in order. After an error every section is empty.
type sectionReader struct {
	blocks *blockReader
	next   block
	err    error
}

func (r *sectionReader) advance() {
	if r.err == nil {
		r.next, r.err = r.blocks.read()
	}
	if r.next.section == taskSection {
		r.blocks.stats.Tasks += r.next.records
	}
}

func (r *sectionReader) in(s section) bool { return r.err == nil && r.next.section == s }

func readRecords[T any](r *sectionReader, of section) iter.Seq[T] {
	return func(yield func(T) bool) {
		for ; r.in(of); r.advance() {
			data := r.next.data
			for range r.next.records {
				var record T
				if data, r.err = decoding.UnmarshalFirst(data, &record); r.err != nil {
					r.err = explain(r.err, record)
					return
				}
				if !yield(record) {
					return
				}
			}
			if len(data) > 0 {
				r.err = damaged("a block of %s holds more than it says", of)
			}
		}
	}
}

func readRows[T any](r *sectionReader, of section, l layout[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		var cells []uint64
		for ; r.in(of); r.advance() {
			cells, r.err = readColumns(r.next, l.width, cells)
			for row := range slices.Chunk(cells, l.width) {
				if !yield(l.build(row)) {
					return
				}
			}
		}
	}
}
