package state

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// Notices are records, named by their user and number. One that is still to be
// mailed has a second, empty record of the same name.
const (
	noticeRecords = "notice"
	// UnmailedRecords is the kind of those second records.
	UnmailedRecords = "unmailed-notice"
)

// KeptNotices is how many of each user's newest notices are kept.
const KeptNotices = 1000

// Notice tells a user that a job of theirs has started or ended.
type Notice struct {
	// Number rises from each notice to the next, with gaps.
	Number uint64  `cbor:"1,keyasint,omitempty"`
	At     Time    `cbor:"2,keyasint,omitempty"`
	User   string  `cbor:"3,keyasint,omitempty"`
	Job    job.Key `cbor:"4,keyasint"`
	Title  string  `cbor:"5,keyasint,omitempty"`
	// Outcome is Open for a start.
	Outcome Outcome `cbor:"6,keyasint,omitempty"`
	Message string  `cbor:"7,keyasint,omitempty"`
	Mail    string  `cbor:"8,keyasint,omitempty"`
}

// Status returns STARTED, or how the job ended.
func (n Notice) Status() string {
	if n.Outcome == Open {
		return "STARTED"
	}
	return n.Outcome.String()
}

// noticePrefix is in hexadecimal, so that no user's is the start of another's.
func noticePrefix(user string) string { return hex.EncodeToString([]byte(user)) + "/" }

func noticeName(user string, number uint64) string {
	return fmt.Sprintf("%s%016x", noticePrefix(user), number)
}

// Notices yields a user's notices that are numbered above after, oldest first.
func (s *State) Notices(user string, after uint64) iter.Seq[Notice] {
	return func(yield func(Notice) bool) {
		last := noticeName(user, after)
		for record := range s.Records(noticeRecords, noticePrefix(user)) {
			if record.Name > last && !yield(readNotice(record)) {
				return
			}
		}
	}
}

// Unmailed yields the notices that are still to be mailed, each with the name of its record.
func (s *State) Unmailed() iter.Seq2[string, Notice] {
	return func(yield func(string, Notice) bool) {
		for mark := range s.Records(UnmailedRecords, "") {
			if record, _ := s.Record(noticeRecords, mark.Name); !yield(mark.Name, readNotice(record)) {
				return
			}
		}
	}
}

func readNotice(record Record) (n Notice) {
	_ = cbor.Unmarshal(record.Value, &n) // Tell wrote it
	return n
}

// Tell gives a job's user a notice, and notes that in the job. It fills in the
// notice's number and time, and drops the user's oldest beyond KeptNotices.
type Tell struct {
	Job    JobID  `cbor:"1,keyasint"`
	Notice Notice `cbor:"2,keyasint"`
}

func (Tell) Kind() Kind { return kindTell }

func (c Tell) apply(s *State) error {
	n := c.Notice
	n.Number, n.At = s.Version(), s.Now()
	value, err := cbor.Marshal(n)
	if _, missing := s.findJob(c.Job); err != nil || missing != nil {
		return fmt.Errorf("job %d is gone, or its notice cannot be stored: %w", c.Job, errors.Join(missing, err))
	}
	if j := edit(&s.jobs, c.Job); n.Outcome == Open {
		j.Told = job.AtStart
	} else {
		j.Told = job.AtEnd
	}
	put := func(kind string, value []byte) {
		name := noticeName(n.User, n.Number)
		s.records.Set(recordKey(kind, name), Record{kind, name, value, s.Now()})
		s.note(Change{Kind: RecordChanged, Name: recordKey(kind, name)})
	}
	if put(noticeRecords, value); n.Mail != "" {
		put(UnmailedRecords, nil)
	}
	oldest, kept := "", 0
	for record := range s.Records(noticeRecords, noticePrefix(n.User)) {
		oldest, kept = cmp.Or(oldest, record.Name), kept+1
	}
	if kept > KeptNotices {
		s.records.Delete(recordKey(noticeRecords, oldest))
		s.records.Delete(recordKey(UnmailedRecords, oldest))
	}
	return nil
}
