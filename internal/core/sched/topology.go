package sched

import (
	"github.com/stint-scheduler/stint/internal/core/sched/fit"
	"github.com/stint-scheduler/stint/internal/core/sched/lists"
	"github.com/stint-scheduler/stint/internal/core/sched/mirror"
	"github.com/stint-scheduler/stint/internal/core/sched/nodeset"
	"github.com/stint-scheduler/stint/internal/core/sched/preempt"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// mirror.Trial.PlaceGroup keeps a gang within a rack or the like. Starting, holding, evicting,
// moving and explaining each tell it here what they count as room, and which rack is best.

// racksCompared bounds the domains in which victims are weighed.
const racksCompared = 16

func (a *attempt) hasTopology() bool { return !a.request.config.Topology.IsZero() }

// copies returns how many of the attempt's task fit in a room of a node.
func (a *attempt) copies(n *mirror.Node, room *state.Room) int {
	copies := room.Copies(a.config.Config)
	for _, c := range a.config.Constraints {
		if values := n.Values(c.Attribute); c.Limit > 0 && len(values) == 1 && values[0] == n.Name {
			copies = min(copies, c.Limit)
		}
	}
	return copies
}

// surveyNow counts the room in which the gang may start now.
func (a *attempt) surveyNow() *mirror.Survey {
	own := map[*mirror.Node]bool{}
	for _, task := range a.request.group().Tasks {
		if o := a.s.roomOf(a.request, task); o != nil {
			own[o.Node] = true
		}
	}
	return &mirror.Survey{Nodes: (*mirror.Shape).Roomy, Copies: func(n *mirror.Node, task mirror.Pending) int {
		a.turnTo(task)
		if own[n] {
			a.own = n
		}
		if !a.admits(n) {
			return 0
		}
		_, rooms, _ := a.fit(n, nil)
		copies := a.copies(n, rooms[0].Room)
		for _, room := range rooms[1:] {
			copies = min(copies, room.Copies(a.config.Config))
		}
		return copies
	}}
}

// surveyBy counts by the test of countFitting. A preference never keeps a gang from fitting.
func (a *attempt) surveyBy(candidates func(*mirror.Shape) nodeset.Selection, test func(*mirror.Node) (*state.Room, bool)) *mirror.Survey {
	return &mirror.Survey{Nodes: candidates, OnlyRequired: true, Copies: func(n *mirror.Node, task mirror.Pending) int {
		a.turnTo(task)
		room, fits := test(n)
		return lists.Count(fits) * max(a.copies(n, room), 1)
	}}
}

// surveyLater counts the room that waiting could free. The gang does not wait for a preference.
func (a *attempt) surveyLater(candidates func(*mirror.Shape) nodeset.Selection, cost func() mirror.Cost) *mirror.Survey {
	survey := a.surveyBy(candidates, func(n *mirror.Node) (*state.Room, bool) {
		return &n.Base, fit.Test(&a.task, &n.Node, fit.Room{Room: &n.Base, Lack: fit.Short}).Fits()
	})
	survey.Cost = cost
	return survey
}

// surveyVictims counts the room of empty nodes, and goes for the domain where the
// victims since a mark are fewest and have run least.
func (a *attempt) surveyVictims(since mirror.Mark) *mirror.Survey {
	survey := a.surveyBy((*mirror.Shape).Eligible, func(n *mirror.Node) (*state.Room, bool) { return &n.Whole, fit.Suits(&a.task, &n.Node).Fits() })
	survey.OnlyRequired, survey.Compared = false, racksCompared
	survey.Cost = func() (cost mirror.Cost) {
		for _, o := range a.s.trial().Victims(nil, since) {
			cost[0] += float64(lists.Count(o.Config.Class.Tier == mirror.Production))
			cost[1]++
			cost[2] += float64(preempt.Loss(o))
		}
		return cost
	}
	return survey
}
