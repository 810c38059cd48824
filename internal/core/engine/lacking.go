package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/sched"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// inQuota returns what a configuration asks for that no node has, but its role's
// quota names. It must be counted all the same, and only administrators choose those names.
func (s *submission) inQuota(config *job.Config) (named resource.Quantities) {
	for _, name := range s.state.Names().Lacks(config.Resources) {
		if _, covered := s.state.Role(s.spec.Key.Role).Quota[name]; covered {
			if named == nil {
				named = resource.Quantities{}
			}
			named[name] = config.Resources[name]
		}
	}
	return named
}

// nameLacking spells out resource.Lacking where it is why a job's tasks wait.
func (e *Engine) nameLacking(j *state.Job, causes []Cause) {
	var lacking []Shortfall
	var names []string
	for _, g := range j.Groups {
		asked := e.state.Config(g.Config).Resources
		for _, name := range e.state.Names().Lacks(asked) {
			if !slices.Contains(names, name) {
				names, lacking = append(names, name), append(lacking, Shortfall{Resource: name, Asked: asked[name]})
			}
		}
	}
	for i := range causes {
		cause := &causes[i]
		if at := slices.IndexFunc(cause.Shortfalls, func(s Shortfall) bool { return s.Resource == resource.Lacking }); at >= 0 && names != nil {
			cause.Kind, cause.Shortfalls, cause.Nodes = sched.Impossible, slices.Replace(cause.Shortfalls, at, at+1, lacking...), nil
			cause.Message = fmt.Sprintf("no node has %s, so it holds nothing", strings.Join(names, " or "))
			cause.Remedy = "check the spelling, or add a node that offers it with `stint agent --resources`"
		}
	}
}

// whyNoNode says why no node could ever take a job, which may be nil; or returns "".
// It says nothing of a cluster without nodes, nor of a resource that none has, of
// which the job's outcome warns.
func (e *Engine) whyNoNode(j *state.Job) string {
	if j == nil || j.Outcome != state.Open || j.Size() == 0 || e.state.NodeCount() == 0 || e.options.Pause != PauseNothing {
		return ""
	}
	at := slices.IndexFunc(j.Groups, func(g state.Group) bool { return e.scheduler.FitsNowhere(j.ID, g.Config) })
	if at < 0 && !j.Policy.Gang {
		return ""
	}
	config := e.state.Config(j.Groups[max(at, 0)].Config)
	if len(e.onNoNode(config.Resources.Names())) > 0 {
		return ""
	}
	// The scheduler has the details only of tasks that are in line.
	if reason, impossible := e.scheduler.Impossible(j.ID); impossible || at < 0 {
		return strings.Replace(reason, ", so it holds nothing", "", 1)
	}
	where := "the default pool"
	if config.Pool != "" {
		where = "pool " + config.Pool
	}
	return fmt.Sprintf("none in %s both meets its constraints and has %s in all", where, config.Demand().Readable())
}
