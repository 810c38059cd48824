package cli

import stintv1 "github.com/stint-scheduler/stint/api/stint/v1"

// precedence has, for each job of a request, the jobs that it comes after.
type precedence map[string][]string

func precedenceOf(documents []*stintv1.Document) precedence {
	after := precedence{}
	for _, d := range documents {
		key := d.GetJob().GetJob()
		after[key] = append(after[key], d.GetJob().GetAfter()...)
		for _, dependency := range d.GetJob().GetDependencies() {
			after[key] = append(after[key], dependency.Job)
		}
	}
	return after
}

// order moves each job's outcome behind those of the jobs that it comes after.
func (after precedence) order(outcomes []*stintv1.Outcome) (ordered []*stintv1.Outcome) {
	left := map[string][]*stintv1.Outcome{} // documents of other kinds can share a name
	for _, outcome := range outcomes {
		left[outcome.Name] = append(left[outcome.Name], outcome)
	}
	var visit func(name string)
	visit = func(name string) {
		named, ok := left[name]
		if !ok {
			return
		}
		delete(left, name)
		for _, earlier := range after[name] {
			visit(earlier)
		}
		ordered = append(ordered, named...)
	}
	for _, outcome := range outcomes {
		visit(outcome.Name)
	}
	return ordered
}
