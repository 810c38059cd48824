package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// missingSecrets says which secrets a job names that its role lacks, or returns "".
func (e *Engine) missingSecrets(spec *job.Spec) string {
	role := spec.Key.Role
	missing := slices.DeleteFunc(spec.Config.SecretNames(), func(name string) bool {
		_, exists := e.state.SecretRevision(role, name)
		return exists || e.options.AssumeSecrets
	})
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("role %s has no secret %s, so no task of %s can start; create it with `stint secret set %[1]s/%[4]s`",
		role, strings.Join(missing, " and no secret "), spec.Key, missing[0])
}

// bindSecrets gives a service the newest values of its secrets; other jobs get whatever
// is newest when a task starts. A secret may be set after its job is applied, but
// nothing that runs is replaced by what could not start.
func (e *Engine) bindSecrets(spec *job.Spec) error {
	role := spec.Key.Role
	if missing := e.missingSecrets(spec); missing != "" {
		if j := e.state.JobByKey(spec.Key); j != nil && j.Outcome == state.Open && j.Tasks[job.Running] > 0 {
			return refusal.Field("secrets", "%s", missing)
		}
	}
	if spec.Config.SecretRevisions = nil; spec.Kind == job.Service {
		spec.Config.SecretRevisions = e.state.NewestRevisions(role, &spec.Config.Template)
	}
	return nil
}

// specToRestore returns an earlier version with the newest secrets. If that is what
// the job runs, the secrets are all that there is to restore, and it keeps its own.
func (e *Engine) specToRestore(j *state.Job, d *state.Definition) (job.Spec, error) {
	old := e.state.Spec(j, d)
	spec := old
	if err := e.bindSecrets(&spec); err != nil {
		return spec, err
	}
	if j.Kind == job.Service && j.Outcome == state.Open && state.DigestOf(&spec.Config) == e.state.Config(j.Config()).Digest && e.state.HasRevisions(j.Key.Role, &old.Config.Template) {
		return old, nil
	}
	return spec, nil
}
