package mesos

import (
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// inverseOffer is a node that is going out of service while the framework has tasks there.
type inverseOffer struct {
	// id is set while the framework has the offer, and has not answered.
	id schema.ID
	// start is when the node is wanted back, and offered what the offer said of that.
	start, offered time.Time
	refusedUntil   time.Time
	withdrawn      bool
}

// noteMaintenance takes in what a task's job says of its node.
func (s *session) noteMaintenance(node string, j *stintv1.DriverJob) {
	o := s.inverse[node]
	if going := j.GetMaintenance() == "SCHEDULED" || j.GetMaintenance() == "DRAINING"; !going {
		if o != nil && j.GetMaintenance() != "" {
			o.withdrawn = true
		}
		return
	}
	if o == nil {
		o = &inverseOffer{start: time.Now()}
		s.inverse[node] = o
	}
	if o.withdrawn = false; j.GetDrainDeadline() != nil {
		o.start = j.GetDrainDeadline().AsTime()
	}
}

// askNodesBack sends and rescinds inverse offers. Whatever the answer, the drain goes its own way.
func (s *session) askNodesBack(now time.Time) {
	var offers []schema.InverseOffer
	for node, o := range s.inverse {
		inUse := false
		for t := range s.tasksOn[node] {
			inUse = inUse || !t.ended()
		}
		over := o.withdrawn || !inUse
		if o.id != "" && (over || o.start.Sub(o.offered).Abs() > time.Second) {
			s.send(&schema.Event{Type: "RESCIND_INVERSE_OFFER", RescindInverseOffer: &schema.RescindInverseOffer{InverseOfferID: o.id}})
			o.id = ""
		}
		if over {
			delete(s.inverse, node)
		} else if o.id == "" && now.After(o.refusedUntil) {
			o.id, o.offered = s.nextID("I"), o.start
			offers = append(offers, schema.InverseOffer{
				ID: o.id, FrameworkID: s.id, AgentID: schema.ID(node), Unavailability: schema.Unavailability{Start: nanosecondsOf(o.start)},
			})
		}
	}
	if len(offers) > 0 {
		s.send(&schema.Event{Type: "INVERSE_OFFERS", InverseOffers: &schema.InverseOffers{InverseOffers: offers}})
	}
}

func (s *session) answerInverse(call *schema.InverseAnswer) {
	answered := map[schema.ID]bool{}
	for _, id := range call.InverseOfferIDs {
		answered[id] = true
	}
	for _, o := range s.inverse {
		if o.id != "" && answered[o.id] {
			o.id, o.refusedUntil = "", time.Now().Add(max(refusalTime(call.Filters), leastRefusal))
		}
	}
}
