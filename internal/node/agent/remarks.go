package agent

import (
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// remarks is what the leader is told of a RUNNING task, beyond that it is.
type remarks struct {
	// address and template are what its users should mend.
	address, template string
	// outdated asks for its restart.
	outdated bool
}

func (r *remarks) addTo(status *report) {
	if r != nil && status.state == job.Running && status.reason == job.NoReason {
		status.message, status.outdated = strings.Trim(r.address+"; "+r.template, "; "), r.outdated
	}
}

// remark changes a task's remarks. The caller holds the lock.
func (a *Agent) remark(t *task, change func(*remarks)) {
	if t.remarks == nil {
		t.remarks = new(remarks)
	}
	before := *t.remarks
	if change(t.remarks); *t.remarks != before {
		a.repeatRemarks(t)
	}
}

func (a *Agent) repeatRemarks(t *task) {
	if t.status.state == job.Running && !t.stopping {
		a.report(t, t.status)
	}
}
