package mirror

import "github.com/stint-scheduler/stint/internal/core/state"

const pageSize = 16

// taskTable finds the occupants of placed tasks. Tasks are mostly placed in the order of
// their ids, so pages of neighbours miss the processor's cache far less than one map would.
type taskTable map[state.TaskID]*[pageSize]*Occupant

func (t taskTable) get(id state.TaskID) *Occupant {
	if page := t[id/pageSize]; page != nil {
		return page[id%pageSize]
	}
	return nil
}

func (t taskTable) add(o *Occupant) {
	page := t[o.Task/pageSize]
	if page == nil {
		page = new([pageSize]*Occupant)
		t[o.Task/pageSize] = page
	}
	page[o.Task%pageSize] = o
}

func (t taskTable) remove(id state.TaskID) {
	page := t[id/pageSize]
	if page[id%pageSize] = nil; *page == [pageSize]*Occupant{} {
		delete(t, id/pageSize)
	}
}
