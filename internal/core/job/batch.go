package job

// This file has what only batch and cron jobs state: which instances there are,
// when they may start, when they run again, and who is told.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// ErrInstancesBesideIndices is for a reader, which alone knows what was stated.
var ErrInstancesBesideIndices = refusal.Field("instances", "a job with indices has one instance for each of them; remove instances")

// SetIndices gives a job one instance for each number.
func (s *Spec) SetIndices(indices Instances) {
	if s.Indices, s.Instances = indices, indices.Len(); slices.Equal(indices, FirstInstances(s.Instances)) {
		s.Indices = nil
	}
}

// Moment is a time of the wall clock, in seconds since 1970; 0 is none.
type Moment int64

// ParseTime reads a time with its zone, as RFC 3339 writes it, or without the seconds,
// the zone's colon or its minutes. A text in one of the further layouts is taken to be in a location.
func ParseTime(text string, in *time.Location, further ...string) (time.Time, bool) {
	typed := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	var layouts []string
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		layouts = append(layouts, "2006-01-02T15:04:05"+zone, "2006-01-02T15:04"+zone)
	}
	for _, layout := range append(layouts, further...) {
		if t, err := time.ParseInLocation(layout, typed, in); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// ParseMoment reads a time that must have its zone.
func ParseMoment(text string) (Moment, error) {
	if t, ok := ParseTime(text, time.UTC); ok {
		return Moment(t.Unix()), nil
	}
	return 0, fmt.Errorf("%.40q is not a time with its zone; write one such as 2030-01-31T18:00:00+01:00", text)
}

func (m Moment) String() string { return time.Unix(int64(m), 0).UTC().Format(time.RFC3339) }

// lastMoment is the end of the year 9999, which RFC 3339 cannot pass.
const lastMoment = 253402300799

// TriesWithRetryOn is MaxFailures for a job that states RetryOn alone.
const TriesWithRetryOn = 3

// RetryReasons returns the reasons that RetryOn may name. Those from
// ReasonNodeLost on are no failures, and lead to a new task anyway.
func RetryReasons() []Reason {
	return []Reason{
		ReasonStartFailed, ReasonTimeLimit, ReasonOutOfMemory, ReasonDiskLimit, ReasonUnhealthy, ReasonTimedOut,
		ReasonNodeLost, ReasonPreempted, ReasonDrained,
	}
}

// Retries reports whether RetryOn lets a failure be followed by another try.
// The exit code is -1 if there is none.
func (p *Policy) Retries(reason Reason, exitCode int) bool {
	return len(p.RetryOn) == 0 || slices.Contains(p.RetryOn, reason.String()) || slices.Contains(p.RetryOn, strconv.Itoa(exitCode))
}

// Checkpoint is a warning that a task gets before it is stopped through no
// fault of its own: at its time limit, by a preemption or by a drain.
type Checkpoint struct {
	Signal Signal        `cbor:"1,keyasint,omitempty"`
	Before time.Duration `cbor:"2,keyasint,omitempty"`
	To     Target        `cbor:"3,keyasint,omitempty"`
}

// NewCheckpoint returns a warning with the defaults.
func NewCheckpoint() *Checkpoint { return &Checkpoint{Signal: "USR1", Before: time.Minute, To: ToMain} }

// LongestNotice bounds how long an eviction waits for a checkpoint, since
// work with a right to the room waits too.
const LongestNotice = 5 * time.Minute

// Notice returns the time from the warning of an eviction to the stop. It is 0 for nil.
func (c *Checkpoint) Notice() time.Duration {
	if c == nil {
		return 0
	}
	return min(c.Before, LongestNotice)
}

func (c *Checkpoint) validate() error {
	if c == nil {
		return nil
	}
	if !c.Signal.canBeCaught() {
		return refusal.Field("checkpoint.signal", "%.40q is no signal that a program can act on; choose one such as USR1", c.Signal)
	}
	return cmp.Or(checkDuration("checkpoint.before", c.Before, time.Millisecond), c.To.Validate("checkpoint.to"))
}

// Occasion is a point in a job's run of which its user can be told.
type Occasion string

// The occasions.
const (
	AtStart   Occasion = "start"
	AtEnd     Occasion = "end"
	AtFailure Occasion = "failure" // any end but a success
)

// Notify asks for notices to the job's user.
type Notify struct {
	When []Occasion `cbor:"1,keyasint,omitempty"`
	// Mail, if set, is an address or a name in the cluster's mail domain that gets them too.
	Mail string `cbor:"2,keyasint,omitempty"`
}

// NewNotify returns the default, which is a notice of the end.
func NewNotify() *Notify { return &Notify{When: []Occasion{AtEnd}} }

// Wants reports whether a notice is asked for on an occasion. It is false for nil.
func (n *Notify) Wants(o Occasion) bool { return n != nil && slices.Contains(n.When, o) }

func (n *Notify) validate() error {
	if n == nil {
		return nil
	}
	for i, o := range n.When {
		if o != AtStart && o != AtEnd && o != AtFailure || slices.Contains(n.When[:i], o) {
			return refusal.Field(item("notify.when", i), "%.40q is unknown or repeated; use start, end or failure, each once", string(o))
		}
	}
	if len(n.When) == 0 {
		return refusal.Field("notify.when", "notify.when is empty; name start, end or failure, or remove notify")
	}
	if n.Mail != "" && !IsMailAddress(n.Mail) {
		return refusal.Field("notify.mail", "%.60q is not one plain address; write it as ann@example.org, or ann", n.Mail)
	}
	return nil
}

// IsMailAddress accepts NAME and NAME@DOMAIN, in characters that neither end a
// header nor tell a relay to pass the mail on elsewhere.
func IsMailAddress(text string) bool {
	plain := func(part string) bool {
		return part != "" && !strings.ContainsFunc(part, func(r rune) bool { return !isWordRune(r) && !strings.ContainsRune(".-+", r) })
	}
	name, domain, whole := strings.Cut(text, "@")
	return len(text) <= 254 && plain(name) && (!whole || plain(domain))
}

// maxRetryCauses is more than there are exit codes and reasons.
const maxRetryCauses = 300

func (s *Spec) validateBatch() error {
	p := &s.Policy
	if s.Kind == Service {
		for _, f := range []struct {
			name   string
			stated bool
		}{
			{"indices", s.Indices != nil}, {"maxRunning", p.MaxRunning != 0}, {"retryOn", len(p.RetryOn) > 0}, {"rerun", p.NoRerun},
			{"hold", s.Hold}, {"notify", p.Notify != nil},
		} {
			if f.stated {
				return refusal.Field(f.name, "%s is for work that ends, which a service does not; remove it, or use kind batch", f.name)
			}
		}
	}
	switch {
	case p.Begin != 0 && s.Kind != Batch:
		return refusal.Field("begin", "only a batch job has a time to begin; remove the field")
	case p.Begin < 0 || p.Begin > lastMoment:
		return refusal.Field("begin", "begin must be in the years 1970 to 9999")
	case s.Indices != nil && (p.Gang || len(s.Groups) > 0):
		return refusal.Field("indices", "the members of a gang or of groups are numbered from 0; state instances instead")
	case s.Indices != nil && (!s.Indices.Valid() || s.Indices.Len() != s.Instances):
		return refusal.Field("indices", "the job has %d indices and %d instances; change the indices in its document, and apply it", s.Indices.Len(), s.Instances)
	case p.MaxRunning != 0 && p.Gang:
		return refusal.Field("maxRunning", "a gang runs all of its instances at once; remove maxRunning or gang")
	}
	return cmp.Or(checkRange("maxRunning", p.MaxRunning, 0, MaxInstances), checkCount("retryOn", len(p.RetryOn), maxRetryCauses), p.validateRetryOn(), p.Notify.validate())
}

func (p *Policy) validateRetryOn() error {
	for i, cause := range p.RetryOn {
		if code, err := strconv.Atoi(cause); err == nil && 0 < code && code < 256 && strconv.Itoa(code) == cause {
			continue
		}
		reasons := RetryReasons()
		switch at := slices.IndexFunc(reasons, func(r Reason) bool { return r.String() == cause }); {
		case at < 0:
			return refusal.Field(item("retryOn", i), "%.40q is neither an exit code from 1 to 255 nor one of the reasons %v", cause, reasons)
		case p.NoRerun && at >= slices.Index(reasons, ReasonNodeLost):
			return refusal.Field(item("retryOn", i), "rerun: false forbids a new task after %s; keep one of the two", cause)
		}
	}
	return nil
}
