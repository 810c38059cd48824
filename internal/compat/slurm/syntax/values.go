package syntax

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// maxCount bounds every number of nodes, tasks, cpus or devices.
const maxCount = 1_000_000

// ParseCount reads a whole number from least to a million.
func ParseCount(text string, least int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > maxCount {
		return 0, fmt.Errorf("%.40q is not a number from %d to %d", text, least, maxCount)
	}
	return n, nil
}

// ParseRange reads a number, or a range such as 2-4.
func ParseRange(text string) (least, most int, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if least, err = ParseCount(from, 1); err != nil || !isRange {
		return least, least, err
	}
	most, err = ParseCount(to, least)
	return least, most, err
}

const sizeUnits = "KMGTP"

// ParseSize reads a size such as 500, 4G or 4gb, and returns whole MiB, which a bare number is too.
func ParseSize(text string) (int64, error) {
	number := strings.TrimRight(text, "KMGTPBIkmgtpbi")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text[len(number):]), "B"), "I")
	power := strings.Index(sizeUnits, unit)
	if unit == "" && number == text {
		power = 1
	}
	n, err := strconv.ParseFloat(number, 64)
	mib := math.Ceil(n * math.Pow(1024, float64(power-1)))
	if err != nil || strings.Trim(number, "0123456789.") != "" || power < 0 || len(unit) > 1 || unit == "" && number != text || mib > 1e9 {
		return 0, fmt.Errorf("%.40q is not a size; write one such as 500M or 4G", text)
	}
	return int64(mib), nil
}

// Size writes KiB in the largest unit, from the given one up, that leaves a whole number.
func Size(kib int64, from byte) string {
	if kib == 0 {
		return "0"
	}
	power := strings.IndexByte(sizeUnits, from)
	n := kib >> (10 * power)
	for ; n > 0 && n%1024 == 0 && power < len(sizeUnits)-1; power++ {
		n /= 1024
	}
	return strconv.FormatInt(n, 10) + sizeUnits[power:power+1]
}

// SizeIn writes KiB in one unit, with two decimals if it takes any.
func SizeIn(kib int64, unit byte) string {
	if kib == 0 {
		return "0"
	}
	n := float64(kib) / math.Pow(1024, float64(strings.IndexByte(sizeUnits, unit)))
	if n == math.Trunc(n) {
		return fmt.Sprintf("%.0f%c", n, unit)
	}
	return fmt.Sprintf("%.2f%c", n, unit)
}

// Array is the value of --array.
type Array struct {
	Indices job.Instances
	// MaxRunning is the number after %, or 0.
	MaxRunning int
}

// ParseArray reads a list such as 3,5-9:2%4.
func ParseArray(text string) (array Array, err error) {
	list, most, capped := strings.Cut(text, "%")
	if capped {
		if array.MaxRunning, err = ParseCount(most, 0); err != nil {
			return Array{}, err
		}
	}
	array.Indices, err = job.ParseInstances(strings.Trim(list, "[],"))
	return array, err
}

// ID names a job, or some members of an array.
type ID struct {
	Number uint64
	// Indices is nil for all.
	Indices job.Instances
	// Step is what follows a dot.
	Step string
}

// ParseID reads 12, 12_3, 12_[1-4,7], 12_* or 12.batch.
func ParseID(text string) (id ID, err error) {
	rest, step, _ := strings.Cut(text, ".")
	number, indices, isMember := strings.Cut(rest, "_")
	if id.Number, err = strconv.ParseUint(number, 10, 44); err == nil && isMember && indices != "*" {
		var array Array
		array, err = ParseArray(strings.Trim(indices, "[]"))
		id.Indices = array.Indices
	}
	if id.Step = step; err != nil || id.Number == 0 {
		return ID{}, fmt.Errorf("%.40q is not a job id; write one such as 12, 12_3 or 12_[1-4]", text)
	}
	return id, nil
}

// Dependencies is the value of --dependency. All of them must be met.
type Dependencies struct {
	On        []Dependency
	Singleton bool
}

// Dependency is one job to wait for.
type Dependency struct {
	ID
	When job.When
}

// ParseDependencies reads a list such as afterok:12:13,afterany:14_2,singleton.
func ParseDependencies(text string) (all Dependencies, err error) {
	if strings.ContainsAny(text, "?+") {
		return all, fmt.Errorf("%.60q has a choice (?) or a delay (+), which are not supported; name only jobs that must all have got so far", text)
	}
	conditions := map[string]job.When{
		"after": job.OnStart, "afterok": job.OnSuccess, "afternotok": job.OnFailure, "afterany": job.OnEither, "aftercorr": job.OnInstance,
	}
	// A bare id has the condition before it.
	when := job.OnEither
	for _, item := range SplitList(text) {
		word, ids, hasIDs := strings.Cut(strings.ToLower(item), ":")
		named, known := conditions[word]
		switch {
		case word == "singleton" && !hasIDs:
			all.Singleton = true
			continue
		case item == "0":
			continue
		case known && strings.Trim(ids, ":") != "":
			when = named
		case '0' <= item[0] && item[0] <= '9':
			ids = item
		default:
			return Dependencies{}, fmt.Errorf("%.60q is not a dependency; write singleton, or after, afterok, afternotok, afterany or aftercorr with ids, as in afterok:12", item)
		}
		for text := range strings.FieldsFuncSeq(ids, func(r rune) bool { return r == ':' }) {
			id, err := ParseID(text)
			if err != nil {
				return Dependencies{}, err
			}
			if all.On = append(all.On, Dependency{id, when}); len(all.On) > job.MaxDependencies {
				return Dependencies{}, fmt.Errorf("there are more than %d dependencies; depend on an array instead", job.MaxDependencies)
			}
		}
	}
	return all, nil
}

// Warning is the value of --signal.
type Warning struct {
	Signal job.Signal
	Before time.Duration
	// Batch sends it to the script, and not to its steps.
	Batch bool
}

// ParseWarning reads [B:]SIGNAL[@SECONDS].
func ParseWarning(text string) (w Warning, err error) {
	if letters, rest, ok := strings.Cut(strings.ToUpper(text), ":"); ok && strings.Trim(letters, "BR") == "" {
		w.Batch, text = strings.Contains(letters, "B"), rest
	}
	name, before, timed := strings.Cut(text, "@")
	seconds := 60
	if timed {
		if seconds, err = ParseCount(before, 0); err != nil {
			return w, err
		}
	}
	w.Before = time.Duration(max(seconds, 1)) * time.Second
	w.Signal, err = job.ParseSignal(name)
	return w, err
}

// Devices is a number of things of a kind, such as two GPUs of the type a100.
type Devices struct {
	Name, Type string
	Count      int
}

// ParseDevices reads NAME[:TYPE][:COUNT], as --gres and --licenses have it.
func ParseDevices(text string) (d Devices, err error) {
	parts := strings.SplitN(strings.TrimPrefix(strings.TrimPrefix(text, "gres:"), "gres/"), ":", 4)
	d.Name, d.Count, parts = parts[0], 1, parts[1:]
	if last := len(parts) - 1; last >= 0 && strings.Trim(parts[last], "0123456789") == "" {
		d.Count, err = ParseCount(parts[last], 0)
		parts = parts[:last]
	}
	if len(parts) > 0 {
		d.Type = parts[0]
	}
	if err != nil || d.Name == "" || len(parts) > 1 {
		return Devices{}, fmt.Errorf("%.60q is not a number of devices; write one such as gpu:2 or gpu:a100:2", text)
	}
	return d, nil
}

// Repeats writes a count for each node, with runs of equal ones folded: 4(x2),3.
func Repeats(counts []int) string {
	var runs []string
	for start, i := 0, 1; i <= len(counts); i++ {
		if i < len(counts) && counts[i] == counts[start] {
			continue
		}
		run := strconv.Itoa(counts[start])
		if i-start > 1 {
			run += "(x" + strconv.Itoa(i-start) + ")"
		}
		runs, start = append(runs, run), i
	}
	return strings.Join(runs, ",")
}
