package spec

import (
	"fmt"
	"strings"
	"time"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

func reservationType() strict.Type[document.Reservation] {
	type r = document.Reservation
	text := strict.String()
	return strict.Object(func() r { return r{Instances: 1} },
		kindField[r](kindReservation),
		strict.NewField("name", text, func(r *r) *string { return &r.Name },
			"The name that jobs give in their reservation field.").KnownAs("reservation").Required(),
		strict.NewField("role", text, func(r *r) *string { return &r.Role },
			"The role whose jobs may use the room. Leave it out to book nodes for maintenance.").KnownAs("user", "account"),
		strict.NewField("instances", strict.Int(), func(r *r) *int { return &r.Instances },
			"How many times the resources are booked. Each lies on one node.").KnownAs("count", "replicas"),
		strict.NewField("resources", Quantities(), func(r *r) *resource.Quantities { return &r.Resources },
			"What is booked for each instance. Jobs take any other resource from what all share."),
		strict.NewField("start", strict.Scalar("time", parseStart), func(r *r) *document.Start { return &r.Start },
			"When the room is ready: a time such as 2027-03-01T09:00:00Z, a wait from now such as 2h, or now.").KnownAs("startTime", "begin", "from", "at").Required(),
		strict.NewField("duration", strict.Duration(), func(r *r) *time.Duration { return &r.Duration },
			"How long it stays booked.").KnownAs("end", "endTime", "until", "for", "timeLimit").Required(),
		strict.NewField("nodes", strict.List(text), func(r *r) *[]string { return &r.Nodes },
			"The nodes to book on. Without resources, each is booked whole.").KnownAs("hosts", "maintenance"),
		strict.NewField("pool", text, func(r *r) *string { return &r.Pool },
			"The pool of nodes to book in. Unset, it is the default pool."),
		strict.NewField("constraints", strict.List(constraintType()), func(r *r) *[]job.Constraint { return &r.Constraints },
			"Conditions on the nodes to book on, as for a job."),
	)
}

func parseStart(text string) (document.Start, error) {
	if text = strings.TrimSpace(text); strings.EqualFold(text, "now") {
		return document.Start{}, nil
	}
	if wait, err := strict.ParseDuration(strings.TrimPrefix(strings.TrimPrefix(text, "now"), "+")); err == nil {
		return document.Start{After: wait}, nil
	}
	at, err := job.ParseMoment(text)
	if err != nil || at <= 0 {
		return document.Start{}, fmt.Errorf("%.40q is no start; write a time with its zone such as 2027-03-01T09:00:00Z, a wait such as 2h, or now", text)
	}
	return document.Start{At: int64(at) * 1000}, nil
}

func topologyType() strict.Type[job.Topology] {
	levels := strict.List(strict.String())
	return strict.Object(nil,
		strict.NewField("require", levels, func(t *job.Topology) *[]string { return &t.Require },
			"An attribute, such as rack, of which all the tasks' nodes have one value. A list nests, the widest first.").KnownAs("required", "within"),
		strict.NewField("prefer", levels, func(t *job.Topology) *[]string { return &t.Prefer },
			"An attribute, within those, of which they have as few values as room allows. A list nests, the widest first.").KnownAs("preferred"),
	)
}
