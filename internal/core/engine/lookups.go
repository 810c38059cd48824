package engine

import (
	"fmt"
	"slices"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// emptyLookup names the first job or port that a job's templates ask for and that
// does not exist, or returns "". That is no refusal, since it may be applied later.
func (e *Engine) emptyLookup(spec *job.Spec) string {
	for _, file := range spec.Config.Files {
		for _, lookup := range file.TemplateLookups() {
			key, _ := spec.Key.ResolveJob(lookup.Job) // the template is valid
			hasPort := func(g state.Group) bool { return slices.Contains(e.state.Config(g.Config).Ports, lookup.Port) }
			var cause string
			switch j := e.state.JobByKey(key); {
			case j == nil:
				cause = "there is no job " + key.String()
			case !slices.ContainsFunc(j.Groups, hasPort):
				cause = fmt.Sprintf("%s has no port %.80q", key, lookup.Port)
			default:
				continue
			}
			return fmt.Sprintf("%s, so the template of %.80q in %s finds no endpoints; check the spelling", cause, file.Path, spec.Key)
		}
	}
	return ""
}
