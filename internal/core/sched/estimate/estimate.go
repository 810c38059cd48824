// Package estimate learns how long a user's tasks run from those that have ended.
//
// It keeps each user's last few runs, and weighs each by how recent it is and how
// like the task that is asked about: in its time limit, its size and its job's name.
// Say that ann's last jobs of 4 cpus took 5, 6 and 50 minutes. Her next is ordered as
// one of about 11, their geometric mean, and is expected to have ended after 50.
//
// An estimate only steers the scheduler. Nothing is stopped for outliving one.
package estimate

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// docs/performance.md says how far the results depend on these.
const (
	// kept is how many runs of a user are remembered. Each weighs decay times the next.
	kept  = 32
	decay = 0.875
	// unlike is what a run's weight is multiplied by for each way in which it differs.
	unlike = 0.25
	// assumed is the length of a task of which nothing is known, and weighs as much as assumedWeight.
	assumed       = time.Hour
	assumedWeight = 0.05
	// limitWeight is the weight of the chance that a task runs to its limit, or without one for ever.
	limitWeight = 0.2
	// likely is the quantile by which a task is expected to have ended.
	likely = 0.85
	// shortest is the length below which runs count the same in a mean.
	shortest = 10 * time.Second
)

// Unbounded is the Limit of work that has none.
const Unbounded time.Duration = math.MaxInt64

// Work is what tasks are compared by. Size and Name are hashes.
type Work struct {
	Limit      time.Duration
	Size, Name uint16
}

// Estimate is how long work will run. Neither time is above its limit.
type Estimate struct {
	// Typical is for comparing jobs, and Long is when it has most likely ended.
	Typical, Long time.Duration
	// Learned is set if past runs, and not just the limit, bear Long out.
	Learned bool
}

// Runs is a user's last runs, shortest first. It is never written to.
type Runs []weighedRun

type run struct {
	Work
	took time.Duration
}

type weighedRun struct {
	run
	log, recency float64
}

func weigh(newestFirst []run) Runs {
	runs, recency := make(Runs, len(newestFirst)), 1.0
	for i, r := range newestFirst {
		runs[i], recency = weighedRun{r, logOf(r.took), recency}, recency*decay
	}
	slices.SortFunc(runs, func(a, b weighedRun) int { return cmp.Compare(a.took, b.took) })
	return runs
}

func logOf(d time.Duration) float64 { return math.Log(float64(max(d, shortest))) }

func (r *weighedRun) weightFor(w Work) float64 {
	weight := r.recency
	for _, differs := range [...]bool{r.Limit != w.Limit, r.Size != w.Size, r.Name != w.Name} {
		if differs {
			weight *= unlike
		}
	}
	if low, high := min(r.Limit, w.Limit), max(r.Limit, w.Limit); low != high && high != Unbounded {
		weight *= math.Sqrt(float64(low) / float64(high))
	}
	return weight
}

// Of estimates work. Stating a limit never makes an estimate longer: work without
// one is taken to be as long as under the worst of the limits that its user has stated.
func (runs Runs) Of(w Work) Estimate {
	if len(runs) == 0 {
		return Estimate{Typical: min(w.Limit, assumed), Long: w.Limit}
	}
	own := runs.asStated(w)
	limits, worst := append(make([]time.Duration, 0, kept+1), Unbounded), own
	if w.Limit != Unbounded {
		if slices.ContainsFunc(runs, func(r weighedRun) bool { return r.Limit == w.Limit }) {
			return own
		}
		worst = runs.asStated(Work{Unbounded, w.Size, w.Name})
	}
	for i := range runs {
		if w.Limit != Unbounded && worst.Typical >= own.Typical && worst.Long >= own.Long {
			break
		}
		if limit := runs[i].Limit; !slices.Contains(limits, limit) {
			limits = append(limits, limit)
			e := runs.asStated(Work{limit, w.Size, w.Name})
			worst.Typical, worst.Long = max(worst.Typical, e.Typical), max(worst.Long, e.Long)
		}
	}
	if w.Limit == Unbounded {
		return worst
	}
	return Estimate{min(own.Typical, worst.Typical), min(own.Long, worst.Long), own.Learned || worst.Learned && worst.Long <= own.Long}
}

func (runs Runs) asStated(w Work) Estimate {
	var memory [kept]float64
	weights, total, most := memory[:len(runs)], 0.0, logOf(w.Limit)
	sum := assumedWeight * min(most, logOf(assumed))
	for i := range runs {
		weights[i] = runs[i].weightFor(w)
		total, sum = total+weights[i], sum+weights[i]*min(runs[i].log, most)
	}
	e := Estimate{Typical: min(time.Duration(math.Exp(sum/(total+assumedWeight))).Round(time.Second), w.Limit), Long: w.Limit}
	if at := reach(weights, likely*(total+limitWeight)); at < len(runs) && runs[at].took < w.Limit {
		e.Long, e.Learned = runs[at].took, true
	}
	return e
}

// reach returns the position at which weights add up to a sum, or their number.
func reach(weights []float64, sum float64) int {
	for i, weight := range weights {
		if sum -= weight; sum <= 0 {
			return i
		}
	}
	return len(weights)
}

// Outlived returns how long work is expected to run in all that has outlasted what was expected.
func Outlived(w Work, ran time.Duration) time.Duration {
	if w.Limit != Unbounded {
		return w.Limit
	}
	return ran + max(ran, time.Minute)
}

// Pace is how long tasks are supposed to run when a start is foretold.
type Pace int

// The paces. At Slow, tasks run to their limits.
const (
	Usual Pace = iota
	Quick
	Slow
)

// At returns how long work that has run for a while will run in all, at a pace.
// It returns Unbounded if nothing tells.
func (runs Runs) At(pace Pace, w Work, ran time.Duration) time.Duration {
	if len(runs) == 0 || pace == Slow && w.Limit != Unbounded {
		return w.Limit
	}
	var weights []float64
	var total float64
	longer, _ := slices.BinarySearchFunc(runs, ran, func(r weighedRun, ran time.Duration) int { return cmp.Compare(r.took, ran) })
	for i := longer; i < len(runs); i++ {
		weights = append(weights, runs[i].weightFor(w))
		total += weights[i-longer]
	}
	if w.Limit != Unbounded {
		total += limitWeight
	}
	length := Outlived(w, ran)
	if at := longer + reach(weights, total*[...]float64{Usual: 0.5, Quick: 1 - likely, Slow: likely}[pace]); at < len(runs) {
		length = min(runs[at].took, w.Limit)
	} else if pace == Quick {
		length = ran
	}
	if pace == Slow {
		return Outlived(w, length)
	}
	return length
}
