package spec

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/strict"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// WriteJob returns the YAML of a document that reads back as an equal job. It
// goes by the table that reads documents, and leaves out what is at its default.
func WriteJob(spec *job.Spec) ([]byte, error) { return writeJob(spec, strict.WriteYAML) }

// WriteJobJSON is WriteJob in JSON.
func WriteJobJSON(spec *job.Spec) ([]byte, error) {
	return writeJob(spec, func(value any) ([]byte, error) {
		text, err := json.MarshalIndent(value, "", "  ")
		return append(text, '\n'), err
	})
}

func writeJob(spec *job.Spec, write func(any) ([]byte, error)) ([]byte, error) {
	j := jobDocument{Spec: *spec}
	if !spec.UseQueuePriority {
		j.priority = &spec.Config.Priority
	}
	if len(spec.Groups) > 0 || spec.Indices != nil || spec.Config.EveryNode {
		j.Instances = 1 // the default, so that it is left out
	}
	written := jobType(spec.Kind).Encode(j).(strict.Mapping)
	if len(spec.Policy.RetryOn) > 0 {
		written = written.With("maxFailures", spec.Policy.MaxFailures) // its default is another then
	}
	text, err := write(written)
	if err == nil {
		err = checkReadsBack(spec, string(text))
	}
	if err != nil {
		return nil, fmt.Errorf("no document can state %s as it is: %w; `stint job status -o json` shows it in the API's form", spec.Key, err)
	}
	return text, nil
}

// checkReadsBack is for jobs from the API, which can state a few things that documents cannot.
func checkReadsBack(spec *job.Spec, text string) error {
	nodes, err := strict.Parse("export", text)
	if err != nil {
		return err
	}
	read, err := Decode(nodes[0])
	if err != nil {
		return err
	}
	want, got := wire.FromJobSpec(spec).ProtoReflect(), wire.FromJobSpec(read.Job).ProtoReflect()
	var lost []string
	for fields, i := want.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		if field := fields.Get(i); want.Has(field) != got.Has(field) || !want.Get(field).Equal(got.Get(field)) {
			lost = append(lost, field.JSONName())
		}
	}
	if lost != nil {
		return fmt.Errorf("its %s would differ", strings.Join(lost, " and "))
	}
	return nil
}
