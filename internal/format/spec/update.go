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
	return strict.Type[job.Spec]{Schema: update.Schema, Decode: func(n strict.Node, into *job.Spec) error {
		var read u
		err := update.Decode(n, &read)
		into.Policy.Update, into.UpdateOnly = read.UpdatePolicy, read.only
		return err
	}}
}

func instancesType() strict.Type[job.Instances] {
	list := strict.List(strict.Scalar("", job.ParseInstances))
	list.Schema.Words = "instances"
	return strict.Type[job.Instances]{Schema: list.Schema, Decode: func(n strict.Node, into *job.Instances) error {
		var sets []job.Instances
		if err := list.Decode(n, &sets); err != nil {
			return err
		}
		if len(sets) == 0 {
			return n.Errorf("the list is empty; name some instances, or remove the field to update them all")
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
	type a = job.Availability
	return strict.Object(nil,
		strict.NewField("maxDown", maxDownType(), func(a *a) *int { return &a.MaxDown },
			"The most instances that may be down at once. Unset, it is 1, or a whole batch during an update."),
		strict.NewField("minUp", minUpType(), func(a *a) *a { return a },
			"The fewest instances that must be up: a number, or a percentage such as 95%."),
		strict.NewField("upFor", strict.Duration(), func(a *a) *time.Duration { return &a.UpFor },
			"How long a task must have been RUNNING to count as up."),
	)
}

// maxDownType refuses a stated zero, which a job could not tell from no bound.
func maxDownType() strict.Type[int] {
	t := strict.Int()
	decode := t.Decode
	t.Decode = func(n strict.Node, into *int) error {
		if err := decode(n, into); err != nil || *into != 0 {
			return err
		}
		return n.Errorf("an availability of 0 down allows no eviction, so no update or drain could ever go on; use 1 or more")
	}
	return t
}

func minUpType() strict.Type[job.Availability] {
	count, percent := strict.Int(), strict.Scalar("number or percentage", parseHundredths)
	return strict.Type[job.Availability]{Schema: percent.Schema, Decode: func(n strict.Node, into *job.Availability) error {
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
