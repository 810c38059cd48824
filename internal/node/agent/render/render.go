// Package render runs the templates of tasks' files.
//
// A template is a user's program and runs in the agent, and Go's own can neither
// be interrupted nor held to any memory. So calls that count are written into
// each loop and each named template, and the functions that build text are
// replaced by ones that first work out how much they would build.
package render

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
)

// The bounds of one rendering of one file.
const (
	MaxBytes = 4 << 20
	// MaxSteps counts turns of loops, and calls of named templates.
	MaxSteps = 1_000_000
	MaxTime  = 5 * time.Second
	// maxBuiltBytes bounds all the text that functions return on the way.
	maxBuiltBytes = 8 * MaxBytes
)

// Endpoint is one port of a healthy task, as a template sees it.
type Endpoint struct {
	// Address is the node's IP address or host name.
	Address  string
	Port     int
	Instance int
}

// String returns what to dial, with the brackets that an IPv6 address needs.
func (e Endpoint) String() string { return net.JoinHostPort(e.Address, strconv.Itoa(e.Port)) }

// Inputs is all that a template can see.
type Inputs struct {
	Endpoints func(job, port string) ([]Endpoint, error)
	Env       func(name string) string
	Secrets   map[string][]byte
}

// Template is a file's template. It renders one text at a time.
type Template struct {
	parsed *template.Template
	inputs Inputs

	steps, depth, built int
	deadline            time.Time
}

// New prepares a valid file's template.
func New(file job.File, inputs Inputs) (*Template, error) {
	parsed, err := file.ParseTemplate()
	if err != nil {
		return nil, err
	}
	t := &Template{parsed: parsed, inputs: inputs}
	// The counters are added after parsing, so that no template can name them.
	functions := template.FuncMap{
		job.EndpointsFunction: inputs.Endpoints, job.EnvFunction: inputs.Env, job.SecretFunction: t.secret,
		"print": t.bounded(fmt.Sprint), "println": t.bounded(fmt.Sprintln), "printf": t.printf,
		"html": t.bounded(template.HTMLEscaper), "js": t.bounded(template.JSEscaper), "urlquery": t.bounded(template.URLQueryEscaper),
		"loop": t.counter(0), "enter": t.counter(1), "leave": t.counter(-1),
	}
	parsed.Funcs(functions)
	counters, err := template.New(file.Path).Funcs(functions).Parse("{{loop}}{{enter}}{{leave}}")
	if err != nil {
		return nil, err
	}
	loop, enter, leave := counters.Root.Nodes[0], counters.Root.Nodes[1], counters.Root.Nodes[2]
	for _, named := range parsed.Templates() {
		countLoops(named.Root, loop)
		named.Root.Nodes = append(append([]parse.Node{enter}, named.Root.Nodes...), leave)
	}
	return t, nil
}

func countLoops(list *parse.ListNode, counter parse.Node) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch n := node.(type) {
		case *parse.IfNode:
			branch = &n.BranchNode
		case *parse.WithNode:
			branch = &n.BranchNode
		case *parse.RangeNode:
			branch = &n.BranchNode
			n.List.Nodes = append([]parse.Node{counter}, n.List.Nodes...)
		default:
			continue
		}
		countLoops(branch.List, counter)
		countLoops(branch.ElseList, counter)
	}
}

// excess is the error of a template that has passed one of its bounds.
type excess struct{ error }

// Render returns the file's text.
func (t *Template) Render() ([]byte, error) {
	t.steps, t.depth, t.built, t.deadline = 0, 0, 0, time.Now().Add(MaxTime)
	var text output
	err := t.parsed.Execute(&text, nil)
	if over, ok := errors.AsType[excess](err); ok {
		return nil, fmt.Errorf("template: %s: %w", t.parsed.Name(), over)
	} else if err != nil {
		return nil, err
	}
	return text.buffer.Bytes(), nil
}

type output struct{ buffer bytes.Buffer }

func (o *output) Write(data []byte) (int, error) {
	if o.buffer.Len()+len(data) > MaxBytes {
		return 0, excess{fmt.Errorf("its text is longer than %d MiB; write less", MaxBytes>>20)}
	}
	return o.buffer.Write(data)
}

func (t *Template) counter(deeper int) func() (string, error) {
	return func() (string, error) {
		t.steps++
		switch t.depth += deeper; {
		case t.steps > MaxSteps:
			return "", excess{fmt.Errorf("it takes more than %d steps; loop less", MaxSteps)}
		case t.depth > job.MaxTemplateDepth:
			return "", excess{fmt.Errorf("its templates call each other more than %d deep; end the recursion sooner", job.MaxTemplateDepth)}
		case time.Now().After(t.deadline):
			return "", excess{fmt.Errorf("it runs for more than %s; do less", MaxTime)}
		}
		return "", nil
	}
}

func (t *Template) secret(name string) (string, error) {
	value, ok := t.inputs.Secrets[name]
	if !ok {
		return "", fmt.Errorf("the task has no secret %.40q", name)
	}
	return string(value), t.spend(len(value))
}

func (t *Template) spend(size int) error {
	if t.built += size; t.built > maxBuiltBytes {
		return excess{fmt.Errorf("it builds more than %d MiB of text on the way; build less", maxBuiltBytes>>20)}
	}
	return nil
}

// build calls a function that returns at most a few times the given size.
func (t *Template) build(most int, text func() string) (string, error) {
	if most > maxBuiltBytes-t.built {
		return "", t.spend(most)
	}
	built := text()
	return built, t.spend(len(built))
}

func (t *Template) bounded(join func(...any) string) func(...any) (string, error) {
	return func(values ...any) (string, error) {
		size, _ := sizeOf(values)
		return t.build(size, func() string { return join(values...) })
	}
}

func (t *Template) printf(format string, values ...any) (string, error) {
	const mostWidth = 1000
	// Only a verb's flags, widths and argument numbers can lie between % and a letter.
	width, number, inVerb := 0, 0, false
	for _, c := range format {
		switch {
		case !inVerb || !strings.ContainsRune("+-# .[]*0123456789", c):
			inVerb, number = !inVerb && c == '%', 0
		case c >= '0' && c <= '9':
			number = number*10 + int(c-'0')
		default:
			number = 0
		}
		if width = max(width, number); width > mostWidth || inVerb && c == '*' {
			return "", fmt.Errorf("a width must be written out, and at most %d", mostWidth)
		}
	}
	// Any verb may name any value, and pads each of its parts.
	size, parts := sizeOf(values)
	return t.build(len(format)+max(strings.Count(format, "%"), 1)*(size+parts*width), func() string { return fmt.Sprintf(format, values...) })
}

// sizeOf returns about how long values are in print, and how many parts they have.
func sizeOf(values []any) (size, parts int) {
	const ofAnEndpoint = 64
	for _, value := range values {
		switch value := value.(type) {
		case string:
			size, parts = size+len(value), parts+1
		case []Endpoint:
			size, parts = size+ofAnEndpoint*len(value), parts+3*len(value)
		default:
			size, parts = size+ofAnEndpoint, parts+3
		}
	}
	return size, parts
}
