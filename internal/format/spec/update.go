package spec

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

// updateType reads into a whole job, since update.instances is no part of the
// stored policy.
func updateType() strict.Type[job.Spec] {
	type u struct {
		job.UpdatePolicy
		only job.Instances
	}
	number, flag, duration := strict.Int(), strict.Bool(), strict.Duration()
	update := strict.Object(func() u { return u{UpdatePolicy: job.NewSpec(job.Key{}, job.Service).Policy.Update} },
		strict.NewField("batch", strict.List(number), func(u *u) *[]int { return &u.Batch },
			"How many instances are updated at once. A list, such as [1, 2, 3], gives growing batches, and its last size repeats."),
		strict.NewField("strategy", strict.Enum(job.Window, job.Batches), func(u *u) *job.Strategy { return &u.Strategy },
			"A window starts the next instance as soon as one is done; batches end whole. Unset, one size is a window, and several sizes or pauses are batches."),
		strict.NewField("pauseAfterBatch", flag, func(u *u) *bool { return &u.PauseAfterBatch },
			"Pauses after each batch but the last, until `stint update resume`."),
		strict.NewField("instances", instancesType(), func(u *u) *job.Instances { return &u.only },
			"Updates only these instances, as for a canary: 0, or 0-2,7."),
		strict.NewField("watch", duration, func(u *u) *time.Duration { return &u.Watch },
			"How long an instance must be RUNNING without a break to count as updated."),
		strict.NewField("deadline", duration, func(u *u) *time.Duration { return &u.Deadline },
			"An instance that has not succeeded in this time has failed."),
		strict.NewField("maxInstanceFailures", number, func(u *u) *int { return &u.MaxInstanceFailures },
			"How often one instance's task may fail before the instance has failed. Unset, never."),
		strict.NewField("maxFailedInstances", number, func(u *u) *int { return &u.MaxFailedInstances },
			"How many instances may fail before the update has failed. Unset, none."),
		strict.NewField("rollback", flag, func(u *u) *bool { return &u.Rollback },
			"Rolls a failed update back."),
		strict.NewField("pulse", duration, func(u *u) *time.Duration { return &u.Pulse },
			"Holds the update whenever no `stint update pulse` has come for this long."),
	)
	encode := func(s job.Spec) any { return update.Encode(u{s.Policy.Update, s.UpdateOnly}) }
	return strict.Type[job.Spec]{Schema: update.Schema, Encode: encode, Decode: func(n strict.Node, into *job.Spec) error {
		var read u
		err := update.Decode(n, &read)
		into.Policy.Update, into.UpdateOnly = read.UpdatePolicy, read.only
		return err
	}}
}

func instancesType() strict.Type[job.Instances] {
	list := strict.List(strict.Scalar("", job.ParseInstances))
	list.Schema.Words = "instances"
	encode := func(set job.Instances) any { return set.Stepped() }
	return strict.Type[job.Instances]{Schema: list.Schema, Encode: encode, Decode: func(n strict.Node, into *job.Instances) error {
		var sets []job.Instances
		if err := list.Decode(n, &sets); err != nil {
			return err
		}
		if len(sets) == 0 {
			return n.Errorf("the list is empty; name some instances, or remove the field")
		}
		var spans []job.Span
		for _, set := range sets {
			spans = append(spans, set...)
		}
		var err error
		*into, err = job.NewInstances(spans)
		return n.Locate(err)
	}}
}

func availabilityType() strict.Type[job.Availability] {
	type a struct {
		job.Availability
		maxDown, surge *int
		upFor          *time.Duration
	}
	number := strict.Pointer(strict.Int())
	object := strict.Object(nil,
		strict.NewField("maxDown", number, func(a *a) **int { return &a.maxDown },
			"The most instances that may be down at once. With 0, a service's new task is up before the old one stops. Unset, it is 1, or a whole batch during an update."),
		strict.NewField("surge", number, func(a *a) **int { return &a.surge },
			"With maxDown: 0, how many instances may have a second task at once. Unset, it is 1."),
		strict.NewField("minUp", minUpType(), func(a *a) *job.Availability { return &a.Availability },
			"The fewest instances that must be up: a number, or a percentage such as 95%."),
		strict.NewField("upFor", strict.Pointer(strict.Duration()), func(a *a) **time.Duration { return &a.upFor },
			"How long a task must have been RUNNING to count as up. Unset, it is 10s for a service, or an update's watch if that is shorter."),
	)
	encode := func(kept job.Availability) any {
		written := a{Availability: kept}
		if kept.MaxDown > 0 || kept.Surge > 0 {
			written.maxDown = &kept.MaxDown
		}
		if kept.Surge > 1 {
			written.surge = &kept.Surge
		}
		if kept.UpFor > 0 || kept.UpAtOnce {
			written.upFor = &kept.UpFor
		}
		return object.Encode(written)
	}
	return strict.Type[job.Availability]{Schema: object.Schema, Encode: encode, Decode: func(n strict.Node, into *job.Availability) error {
		var read a
		if err := object.Decode(n, &read); err != nil {
			return err
		}
		if *into = read.Availability; read.upFor != nil {
			into.SetUpFor(*read.upFor)
		}
		surge, _ := n.Get("surge")
		switch startsFirst := read.maxDown != nil && *read.maxDown == 0; {
		case read.surge != nil && !startsFirst:
			return surge.Errorf("surge is how many new tasks start before the old ones stop; add maxDown: 0, or remove it")
		case read.surge != nil && *read.surge < 1:
			return surge.Errorf("with none down and a surge of %d no task could ever be replaced; use 1 or more", *read.surge)
		case read.surge != nil:
			into.Surge = *read.surge
		case startsFirst:
			into.Surge = 1
		case read.maxDown != nil:
			into.MaxDown = *read.maxDown
		}
		return nil
	}}
}

func minUpType() strict.Type[job.Availability] {
	count, percent := strict.Int(), strict.Scalar("number or percentage", parseHundredths)
	encode := func(a job.Availability) any {
		if a.MinUpPercent > 0 {
			return fmt.Sprintf("%g%%", float64(a.MinUpPercent)/100)
		}
		return a.MinUp
	}
	return strict.Type[job.Availability]{Schema: percent.Schema, Encode: encode, Decode: func(n strict.Node, into *job.Availability) error {
		t, bound := count, &into.MinUp
		if text, _ := n.Text(); strings.HasSuffix(text, "%") {
			t, bound = percent, &into.MinUpPercent
		}
		if err := t.Decode(n, bound); err != nil || *bound != 0 {
			return err
		}
		return n.Errorf("0 is no bound; to let every instance go down at once, set maxDown to their number")
	}}
}

func parseHundredths(text string) (int, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || !(percent >= 0 && percent <= 100) {
		return 0, fmt.Errorf("%.40q is not a percentage from 0 to 100; write one such as 95%%", text)
	}
	return int(math.Round(percent * 100)), nil
}
