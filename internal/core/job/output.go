package job

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// Output joins the command's standard streams to files, in place of the task's
// logs. Each path is a pattern (see PathValues), relative to the working directory.
type Output struct {
	Stdout string `cbor:"1,keyasint,omitempty"`
	// Stderr, if empty, goes where Stdout does.
	Stderr string `cbor:"2,keyasint,omitempty"`
	Stdin  string `cbor:"3,keyasint,omitempty"`
	// Truncate empties the files at each start; otherwise they are appended to.
	Truncate bool `cbor:"4,keyasint,omitempty"`
}

// PathValues are what the fields of a pattern stand for. In out/{name}-{instance:3}.log
// the instance has at least three digits. A doubled brace is a brace.
type PathValues struct {
	Job        Key
	Instance   int
	Task, Node string
}

// maxFieldWidth bounds the digits that a pattern may ask for.
const maxFieldWidth = 20

// LiteralPath returns the pattern that stands for exactly this path.
func LiteralPath(path string) string {
	return strings.ReplaceAll(strings.ReplaceAll(path, "{", "{{"), "}", "}}")
}

// Expand returns the path that a pattern stands for.
func (v PathValues) Expand(pattern string) (string, error) {
	var expanded []byte
	for {
		at := strings.IndexAny(pattern, "{}")
		if at < 0 {
			return string(expanded) + pattern, nil
		}
		expanded, pattern = append(expanded, pattern[:at]...), pattern[at:]
		if len(pattern) > 1 && pattern[1] == pattern[0] {
			expanded, pattern = append(expanded, pattern[0]), pattern[2:]
			continue
		}
		field, rest, closed := strings.Cut(pattern[1:], "}")
		value, known := v.field(field)
		if pattern[0] != '{' || !closed || !known {
			return "", fmt.Errorf("%.40q begins with no field; use {role}, {env}, {name}, {instance}, {instance:WIDTH}, {task} or {node}, and double a brace that is meant as one", pattern)
		}
		expanded, pattern = append(expanded, value...), rest
	}
}

func (v PathValues) field(name string) (value string, known bool) {
	if digits, ok := strings.CutPrefix(name, "instance:"); ok {
		width, err := strconv.ParseUint(digits, 10, 8)
		return fmt.Sprintf("%0*d", int(width), v.Instance), err == nil && width <= maxFieldWidth
	}
	value, known = map[string]string{
		"role": v.Job.Role, "env": v.Job.Env, "name": v.Job.Name, "instance": strconv.Itoa(v.Instance), "task": v.Task, "node": v.Node,
	}[name]
	return value, known
}

const (
	// maxFilePathBytes is the longest path that Linux opens.
	maxFilePathBytes = 4095
	// leastProcesses leaves room for the threads of the program that opens a task's paths.
	leastProcesses = 16
)

// Enters reports whether anything must be done, as the task's account, before its command can run.
func (t *Template) Enters() bool {
	return t.Workdir != "" || t.Output != Output{} || t.Umask != "" || t.Attached
}

func (t *Template) validatePaths() error {
	switch {
	case !t.Enters():
		return nil
	case t.Workdir != "" && !path.IsAbs(t.Workdir):
		return refusal.Field("workdir", "workdir %.80q must be an absolute path, such as /data/project", t.Workdir)
	case len(t.Umask) > 4 || strings.Trim(t.Umask, "01234567") != "":
		return refusal.Field("umask", "umask %.40q must be up to four octal digits, such as 027", t.Umask)
	case t.Attached && t.Output != Output{}:
		return refusal.Field("output", "an attached task's streams are its client's; remove output or attached")
	case t.MaxProcesses > 0 && t.MaxProcesses < leastProcesses:
		return refusal.Field("maxProcesses", "with workdir or output, maxProcesses must be at least %d; raise it", leastProcesses)
	}
	return cmp.Or(checkPattern("workdir", t.Workdir), checkPattern("output.stdout", t.Output.Stdout),
		checkPattern("output.stderr", t.Output.Stderr), checkPattern("output.stdin", t.Output.Stdin))
}

func checkPattern(field, pattern string) error {
	if len(pattern) > maxFilePathBytes {
		return refusal.Field(field, "%s has %d bytes, above the limit of %d; use a shorter path", field, len(pattern), maxFilePathBytes)
	}
	if _, err := (PathValues{}).Expand(pattern); err != nil {
		return refusal.Field(field, "%s: %v", field, err)
	}
	return checkText(field, pattern)
}
