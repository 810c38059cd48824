// Package spec reads the documents that users write, in YAML or JSON. Each
// field is described once, in a table that also gives the JSON Schema and the
// reference. What it returns is valid as far as a file alone can tell, and every
// error names a file and a line.
package spec

import (
	"maps"
	"slices"
	"sync"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

const (
	kindQueues = "queues"
	kindQuota  = "quota"
	kindRole   = "role"

	kindReservation = "reservation"
)

// Kinds returns the kinds of document.
func Kinds() []string {
	return []string{string(job.Service), string(job.Batch), string(job.Cron), kindQueues, kindQuota, kindRole, kindReservation}
}

var documentTypes = sync.OnceValue(func() map[string]strict.Type[document.Document] {
	types := map[string]strict.Type[document.Document]{
		kindQueues:      strict.Convert(queuesType(), func(config queue.Config) document.Document { return document.Document{Queues: &config} }),
		kindQuota:       strict.Convert(quotaType(), func(quota document.Quota) document.Document { return document.Document{Quota: &quota} }),
		kindRole:        strict.Convert(roleType(), func(role document.Role) document.Document { return document.Document{Role: &role} }),
		kindReservation: strict.Convert(reservationType(), func(r document.Reservation) document.Document { return document.Document{Reservation: &r} }),
	}
	for _, kind := range []job.Kind{job.Service, job.Batch, job.Cron} {
		types[string(kind)] = strict.Convert(jobType(kind), jobDocument.finish)
	}
	return types
})

func kindField[S any](kind string) strict.Field[S] {
	t := strict.Enum(kind)
	t.Encode = func(string) any { return kind }
	return strict.NewField("kind", t, func(*S) *string { return new(string) }, "The kind of document.").Required()
}

// Decode reads and checks one document.
func Decode(n strict.Node) (document.Document, error) {
	var decoded document.Document
	kind, err := kindOf(n)
	if err == nil {
		err = documentTypes()[kind].Decode(n, &decoded)
	}
	if err == nil {
		err = decoded.Validate()
	}
	if err == nil && decoded.Queues != nil {
		_, err = queue.Build(*decoded.Queues)
	}
	return decoded, n.Locate(err)
}

func kindOf(n strict.Node) (string, error) {
	entries, err := n.Entries()
	if err != nil {
		return "", err
	}
	var kind string
	if value, ok := n.Get("kind"); ok {
		if text, _ := value.Text(); text == "scenario" {
			return "", value.Errorf("a scenario is for the simulator; run it with `stint sim`")
		}
		err := strict.Enum(Kinds()...).Decode(value, &kind)
		return kind, err
	}
	known := map[string]strict.Schema{}
	for _, t := range documentTypes() {
		maps.Copy(known, t.Schema.Properties)
	}
	names := slices.Sorted(maps.Keys(known))
	for _, entry := range entries[:min(len(entries), len(names))] {
		if entry.Name != "kind" && strict.Nearest(entry.Name, names) == "kind" {
			return "", entry.Unknown(strict.Schema{Order: names})
		}
	}
	return "", n.Errorf("the document has no kind; add a line such as `kind: service` (or batch, cron, queues, quota, role or reservation)")
}

// Schema describes every kind of document, each under its name in Definitions.
func Schema() strict.Schema {
	schema := strict.Schema{
		Dialect:     "http://json-schema.org/draft-07/schema#",
		Title:       "Stint document",
		Type:        []string{"object"},
		Required:    []string{"kind"},
		Properties:  map[string]strict.Schema{"kind": {Enum: Kinds(), Description: "The kind of document."}},
		Definitions: map[string]strict.Schema{queueDefinition: queueType().Schema},
	}
	for _, kind := range Kinds() {
		schema.Definitions[kind] = documentTypes()[kind].Schema
		schema.AllOf = append(schema.AllOf, strict.Schema{
			If:   &strict.Schema{Required: []string{"kind"}, Properties: map[string]strict.Schema{"kind": {Enum: []string{kind}}}},
			Then: &strict.Schema{Ref: "#/definitions/" + kind},
		})
	}
	return schema
}
