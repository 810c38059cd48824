package engine

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// maxFieldBytes bounds each side of a FieldChange.
const maxFieldBytes = 2048

// FieldChange is one field's value before and after; "" is unset.
type FieldChange struct {
	Path, Old, New string
}

// fields are values that are set, by their path in a document.
type fields map[string]string

func difference(before, after fields) (changes []FieldChange) {
	cut := func(text string) string {
		if len(text) <= maxFieldBytes {
			return text
		}
		return fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(text[:maxFieldBytes], ""), len(text))
	}
	all := maps.Clone(after)
	maps.Copy(all, before)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if before[path] != after[path] {
			changes = append(changes, FieldChange{path, cut(before[path]), cut(after[path])})
		}
	}
	return changes
}

// fieldsOf returns what a state has for the thing that a document is about.
func fieldsOf(s *state.State, d document.Document) fields {
	f := fields{}
	switch {
	case d.Queues != nil:
		f.addQueues(s)
	case d.Role != nil:
		f.add("members", s.Role(d.Role.Name).Members)
		f.add("account", s.Role(d.Role.Name).Account)
		bounds := s.Role(d.Role.Name).Bounds
		f.add("maxTasks", bounds.Tasks)
		f.add("maxJobs", bounds.Jobs)
		f.add("maxStorage", bounds.Bytes)
	case d.Reservation != nil:
		f.addReservation(s, s.Reservation(d.Reservation.Name))
	case d.Quota != nil:
		f.add("quota", resource.Quantities(s.Role(d.Quota.Role).Quota))
		f.add("limit", resource.Quantities(s.Role(d.Quota.Role).Limit))
	default:
		if j := s.JobByKey(d.Job.Key); j != nil {
			f.addJob(s.Spec(j, j.Definition))
		}
		// A new job is shown by how it differs from the defaults.
		if len(f) == 0 {
			blank := job.NewSpec(d.Job.Key, d.Job.Kind)
			f.addJob(blank)
			for _, path := range []string{"kind", "instances", "tier"} {
				delete(f, path)
			}
		}
	}
	return f
}

func (f fields) addJob(spec job.Spec) {
	f["kind"], f["instances"] = string(spec.Kind), strconv.Itoa(spec.Instances)
	if f["indices"] = spec.Indices.Stepped(); spec.Policy.NoRerun {
		spec.Policy.NoRerun, f["rerun"] = false, "false"
	}
	if spec.Kind == job.Service {
		for _, name := range spec.Config.SecretNames() {
			f["secrets."+name] = "value 1"
		}
	}
	f.add("", spec.Config)
	f.add("", spec.Policy)
	for _, g := range spec.Groups {
		name := g.Name
		g.Name = ""
		f.add("groups."+name, g)
	}
	if delete(f, "availability.upAtOnce"); spec.Policy.Availability.UpAtOnce {
		f["availability.upFor"] = "0s"
	}
	if spec.Policy.Availability.StartsFirst() {
		f["availability.maxDown"] = "0"
	}
	f["update.rollback"] = strconv.FormatBool(spec.Policy.Update.Rollback)
}

func (f fields) addQueues(s *state.State) {
	config := s.Queues().Config()
	config.Root = queue.Spec{}
	f.add("", config)
	for _, q := range s.Queues().Queues() {
		stated := *q.Spec
		stated.Name, stated.Queues, stated.Stopped = "", nil, false
		f.add(q.Path, stated)
		f[q.Path+".state"] = map[bool]string{false: "running", true: "stopped"}[q.Spec.Stopped]
	}
	for _, pool := range s.Pools() {
		shares := s.Shares(pool)
		for _, q := range s.Queues().Queues() {
			path := strings.Replace(fmt.Sprintf("%s (guarantee in pool %s)", q.Path, pool), " in pool )", ")", 1)
			f[path] = s.Names().Quantities(shares[q.Index].Guarantee).Readable()
		}
	}
}

// documentNames holds the fields whose name in documents is not their own in
// lower camel case. One that maps to "" has its fields in its parent.
var documentNames = map[string]string{
	"CPUCap": "cpuCap", "API": "api", "HTTP": "http", "URL": "url", "SHA256": "sha256", "Cron": "", "Scheduling": "", "Template": "", "Access": "poolAccess",
}

// add enters a value and all in it. It goes by reflection so that a field added
// to a job or a queue is never missing from a plan.
func (f fields) add(path string, value any) {
	switch value := value.(type) {
	case resource.Quantities:
		for name, amount := range value {
			f[path+"."+name] = resource.FormatExact(name, amount)
		}
	case resource.Amount:
		if value != 0 {
			f[path] = resource.FormatExact(resource.Disk, value)
		}
	case []job.FixedPort:
		for _, port := range value {
			f[strings.TrimSuffix(path, "fixedPorts")+"ports."+port.Name+".number"] = strconv.Itoa(port.Number)
		}
	case []job.SecretRevision:
		for _, secret := range value {
			f["secrets."+secret.Name] = "value " + strconv.Itoa(secret.Revision+1)
		}
	case job.Command:
		f[path] = value.Shell
		if len(value.Args) > 0 {
			f[path] = fmt.Sprintf("%q", value.Args)
		}
	case *queue.Access:
		if value != nil {
			f[path] = fmt.Sprint(value.Pools)
		}
	default:
		if v := reflect.ValueOf(value); !v.IsZero() {
			f.addSet(path, reflect.Indirect(v))
		}
	}
}

func (f fields) addSet(path string, v reflect.Value) {
	if text, ok := v.Interface().(fmt.Stringer); ok {
		f[path] = text.String()
		return
	}
	join := func(name string) string { return strings.Trim(path+"."+name, ".") }
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			name, renamed := documentNames[field.Name]
			if !renamed || name == "" && !field.Anonymous && value.Kind() == reflect.String { // a file's Template
				name = strings.ToLower(field.Name[:1]) + field.Name[1:]
			}
			f.add(join(name), value.Interface())
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			if value.Kind() == reflect.String && value.IsZero() {
				value = reflect.ValueOf(`""`)
			}
			f.addSet(join(key.String()), value)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() != reflect.Struct && v.Len() > 0 {
			f[path] = fmt.Sprint(v.Interface())
			return
		}
		for i := range v.Len() {
			f.addSet(fmt.Sprintf("%s[%d]", path, i), v.Index(i))
		}
	default:
		f[path] = fmt.Sprint(v.Interface())
	}
}
