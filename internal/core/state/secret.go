package state

// Secrets are sealed records, which the core cannot read. It knows which exist and
// how often each has been changed, so that a service's configuration can name the
// revisions that it runs with. A new value is then a new version of the service,
// and reaches its tasks by an update like any other.

import (
	"slices"
	"strconv"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// The kinds of record that hold a secret, under role/name: its newest value, and
// if it has been changed that value's revision, in decimal. Earlier values are under role/name/revision.
const (
	SecretRecords   = "secret"
	RevisionRecords = "secret-revision"
	EarlierRecords  = "secret-earlier"
)

// SecretRevision returns the newest revision of a role's secret, and whether the secret exists.
func (s *State) SecretRevision(role, name string) (revision int, exists bool) {
	if record, changed := s.Record(RevisionRecords, role+"/"+name); changed {
		revision, _ = strconv.Atoi(string(record.Value)) // only servers write it
	}
	_, exists = s.Record(SecretRecords, role+"/"+name)
	return revision, exists
}

// NewestRevisions returns the revisions of a template's secrets that a service would now be given.
func (s *State) NewestRevisions(role string, t *job.Template) (revisions []job.SecretRevision) {
	for _, name := range t.SecretNames() {
		if revision, _ := s.SecretRevision(role, name); revision > 0 {
			revisions = append(revisions, job.SecretRevision{Name: name, Revision: revision})
		}
	}
	return revisions
}

// SecretRecord returns the record of one revision of a role's secret.
func (s *State) SecretRecord(role, name string, revision int) (Record, bool) {
	if newest, _ := s.SecretRevision(role, name); newest == revision {
		return s.Record(SecretRecords, role+"/"+name)
	}
	return s.Record(EarlierRecords, role+"/"+name+"/"+strconv.Itoa(revision))
}

// HasRevisions reports whether the values that a service's template names are all still kept.
func (s *State) HasRevisions(role string, t *job.Template) bool {
	return !slices.ContainsFunc(t.SecretNames(), func(name string) bool {
		_, kept := s.SecretRecord(role, name, t.RevisionOf(name))
		return !kept
	})
}

// JobsUsing returns a role's jobs that run, or may yet run, a configuration that matches.
func (s *State) JobsUsing(role string, match func(*Config) bool) (jobs []*Job) {
	for j := range s.JobsNamed(role+"/", "") {
		if slices.ContainsFunc(s.ConfigsInUse(j), match) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// ConfigsInUse returns the configurations that a job runs or may yet run, each once.
func (s *State) ConfigsInUse(j *Job) (configs []*Config) {
	for id := range s.configsInUse(j) {
		if id != 0 && !slices.ContainsFunc(configs, func(c *Config) bool { return c.ID == id }) {
			configs = append(configs, s.Config(id))
		}
	}
	return configs
}
