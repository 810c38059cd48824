package usage

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/stint-scheduler/stint/internal/core/state"
)

const (
	sheetKind  = "usage"
	bookedKind = "usage-booked"
	version    = 1

	dayLayout  = "2006-01-02"
	hourLayout = "2006-01-02T15"
)

// stored is the value of both kinds of record.
type stored struct {
	Version int `cbor:"1,keyasint"`
	// Booked is the moment before which all usage is in sheets.
	Booked state.Time `cbor:"2,keyasint,omitempty"`
	Rows   []Row      `cbor:"3,keyasint,omitempty"`
}

func decode(record state.Record) (stored, error) {
	var value stored
	if err := cbor.Unmarshal(record.Value, &value); value.Version > version {
		return value, fmt.Errorf("usage records have format %d, and this server reads up to %d; upgrade the server", value.Version, version)
	} else if err != nil {
		return value, fmt.Errorf("record %s/%s is damaged: %w", record.Kind, record.Name, err)
	}
	return value, nil
}

func put(kind, name string, value stored) state.Command {
	value.Version = version
	encoded, _ := cbor.Marshal(value) // strings and numbers always encode
	return state.PutRecord{RecordKind: kind, Name: name, Value: encoded}
}

func bookedUntil(view *state.State) (state.Time, error) {
	record, ok := view.Record(bookedKind, "")
	if !ok {
		return 0, nil
	}
	value, err := decode(record)
	return value.Booked, err
}

// name is the day or hour in which a period starts, and then how many milliseconds into it, if any.
func (p period) name() string {
	name := p.start.UTC().Format(hourLayout)
	if p.length == day {
		name = p.start.UTC().Format(dayLayout)
	}
	if into := p.start % p.length; into != 0 {
		name += fmt.Sprint("+", into)
	}
	return name
}

// storedSheets yields the record of each period, oldest first.
func storedSheets(view *state.State) iter.Seq2[period, state.Record] {
	return func(yield func(period, state.Record) bool) {
		for record := range view.Records(sheetKind, "") {
			name, rest, _ := strings.Cut(record.Name, "+")
			into, _ := strconv.ParseInt(rest, 10, 64) // 0 without one
			layout, length := hourLayout, hour
			if len(name) == len(dayLayout) {
				layout, length = dayLayout, day
			}
			start, err := time.Parse(layout, name)
			if err == nil && !yield(period{state.TimeOf(start) + state.Time(into), length}, record) {
				return
			}
		}
	}
}

// commandsToBook adds fresh usage to a view's sheets, merges old hours into
// days, and drops what is too old to keep.
func commandsToBook(view *state.State, fresh book, until state.Time) ([]state.Command, error) {
	commands := []state.Command{put(bookedKind, "", stored{Booked: until})}
	expired := func(p period) bool { return p.end() <= until.Add(-KeptByDay) }
	periods := calendar{view.Clock(), until}
	for p := range storedSheets(view) {
		if kept := periods.periodOf(p.start); kept != p || expired(p) {
			commands = append(commands, state.DeleteRecord{RecordKind: sheetKind, Name: p.name()})
			fresh.sheet(kept)
		}
	}
	for p, record := range storedSheets(view) {
		if sum := fresh[periods.periodOf(p.start)]; sum != nil {
			value, err := decode(record)
			if err != nil {
				return nil, err
			}
			for _, row := range value.Rows {
				sum.add(row.Owner, row.Hours)
			}
		}
	}
	for p, sum := range fresh {
		if !expired(p) {
			commands = append(commands, put(sheetKind, p.name(), stored{Rows: sum.rows()}))
		}
	}
	return commands, nil
}

// rows returns a sheet with most cpu hours first.
func (s sheet) rows() []Row {
	rows := make([]Row, 0, len(s))
	for owner, hours := range s {
		rows = append(rows, Row{owner, hours})
	}
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Used[CPUs], a.Used[CPUs]),
			strings.Compare(a.Queue, b.Queue), strings.Compare(a.Role, b.Role), strings.Compare(a.User, b.User))
	})
	return rows
}
