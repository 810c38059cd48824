package thermos

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// template is text whose references all have a value at launch.
type template string

// references matches {{a.b[c]}}, and {{&anything}}, which stands for
// {{anything}}. Other text in double braces, such as an awk program, is no reference.
var references = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{\{(&[^{}]+|[A-Za-z_]\w*(\.[\w-]+|\[[^\[\]{}]*\])*)\}\}`)
})

// launchVariables maps references to the task's variables that hold their values.
var launchVariables = map[string]string{
	"mesos.instance": "STINT_INSTANCE", "mesos.hostname": "STINT_NODE", "thermos.task_id": "STINT_TASK", "thermos.user": "USER",
}

func portOf(reference string) (name string, ok bool) {
	name, ok = strings.CutPrefix(reference, "thermos.ports[")
	return strings.TrimSuffix(name, "]"), ok
}

func substitute(text string, value func(reference string) string) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	return references().ReplaceAllStringFunc(text, func(match string) string { return value(match[2 : len(match)-2]) })
}

// template reads a field, fills in what the payload itself defines, and checks
// the references that remain. owner is the process that the field belongs to, if any.
func (p *payload) template(o object, field string, unset template, owner string) template {
	if !o.has(field) {
		return unset
	}
	text := o.text(field, "")
	size := len(text)
	text = substitute(text, func(reference string) string {
		value, known := p.constants[reference]
		if reference == "name" && owner != "" {
			value, known = owner, true
		}
		if !known {
			return "{{" + reference + "}}"
		} else if size += len(value); size > maxLineBytes {
			return ""
		}
		return value
	})
	if size > maxLineBytes {
		o.refuse(field, "is longer than %d KiB; put the script in a file", maxLineBytes>>10)
	}
	substitute(text, func(reference string) string {
		if port, ok := portOf(reference); ok {
			checkPortName(o, field, port)
			p.usedPorts[port] = true
		} else if reference[0] != '&' && launchVariables[reference] == "" {
			o.refuse(field, "refers to %.60q, which has no value; use thermos.ports[NAME], thermos.task_id, thermos.user, "+
				"mesos.instance or mesos.hostname, or write {{&...}} to keep the braces", "{{"+reference+"}}")
		}
		return ""
	})
	return template(text)
}

func checkPortName(o object, field, port string) {
	if err := job.CheckName("", "port name", port); err != nil {
		o.refuse(field, "cannot be used: %v", err)
	}
}

// fill gives a template's references their values in this task.
func (p *payload) fill(text template) string {
	return substitute(string(text), func(reference string) string {
		if port, ok := portOf(reference); ok {
			return p.port(port)
		} else if kept, ok := strings.CutPrefix(reference, "&"); ok {
			return "{{" + kept + "}}"
		}
		return p.getenv(launchVariables[reference])
	})
}

// port returns the number of one of this task's ports, or "" if it has no such port.
func (p *payload) port(name string) string {
	target := p.aliases[name]
	if assigned := p.getenv(job.PortVariable(name)); assigned != "" || target == "" {
		return assigned
	} else if isNumber(target) {
		return target
	}
	return p.getenv(job.PortVariable(target))
}

func isNumber(port string) bool { return port != "" && strings.Trim(port, "0123456789") == "" }

// neededPorts returns the ports that a task must be assigned, in order of name.
func (p *payload) neededPorts() []string {
	needed := maps.Clone(p.usedPorts)
	for alias, target := range p.aliases {
		delete(needed, alias)
		if !isNumber(target) {
			needed[target] = true
		}
	}
	return slices.Sorted(maps.Keys(needed))
}

func (p *payload) readAnnounce(o object) {
	if o.text("zk_path", "") != "" {
		o.refuse("zk_path", "cannot be honoured, as Stint writes nothing to ZooKeeper; remove it, and find the job by DNS or `stint endpoints`")
	}
	primary := o.text("primary_port", "http")
	checkPortName(o, "primary_port", primary)
	if !o.has("portmap") {
		o.fields["portmap"] = map[string]any{"aurora": primary}
	}
	portmap := o.object("portmap")
	o.done()
	names := portmap.names()
	if len(names) > 4*job.MaxPorts {
		o.refuse("portmap", "has %d entries; the limit is %d", len(names), 4*job.MaxPorts)
		return
	}
	direct := map[string]string{}
	for _, name := range names {
		target := portmap.text(name, "")
		if target == "{{primary_port}}" {
			target = primary
		}
		if number, _ := strconv.Atoi(target); isNumber(target) && (number < 1 || number > 65535) {
			portmap.refuse(name, "is %.20s; a port's number is from 1 to 65535", target)
		}
		checkPortName(portmap, name, name)
		checkPortName(portmap, name, target)
		direct[name] = target
	}
	p.aliases = map[string]string{}
	for _, name := range names {
		target := direct[name]
		for steps := 0; direct[target] != "" && !isNumber(target); steps++ {
			if steps == len(names) {
				portmap.refuse(name, "leads to a cycle of aliases; end it at a port that is no alias, or at a number")
				return
			}
			target = direct[target]
		}
		p.aliases[name] = target
	}
}
