// Package hadoop translates between queue trees and the configuration of
// YARN's CapacityScheduler, as XML, key=value lines or the ResourceManager's
// JSON. Every property that is read either takes effect or is listed.
package hadoop

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// Prefix starts the name of every CapacityScheduler property.
const Prefix = "yarn.scheduler.capacity."

// Bounds on a configuration.
const (
	MaxSize       = 16 << 20
	MaxProperties = 100_000
)

// Property is one setting in a configuration.
type Property struct {
	Name, Value string
	// Line is where it stands in its file, if it has one.
	Line int
	// Final keeps later duplicates from replacing it.
	Final bool
}

// Import is a configuration translated into a valid queue tree.
type Import struct {
	Config queue.Config
	// Warnings each begin with the file and line.
	Warnings []string
	// Ignored holds the properties that have no effect, in the file's order.
	Ignored []Property

	file string
	// origins holds the property behind each field of Config.
	origins map[string]Property
}

// Detect reports whether text, in UTF-8, is in one of Hadoop's forms and so not
// one of Stint's documents.
func Detect(text []byte) bool { return readerFor(text) != nil }

// reader passes each property of a file to add.
type reader func(file string, text []byte, add func(Property) error) error

func readerFor(text []byte) reader {
	switch text = bytes.TrimSpace(text); {
	case bytes.HasPrefix(text, []byte("<")):
		return readXML
	case isJSONDump(text):
		return readJSON
	case isKeyValue(text):
		return readKeyValue
	}
	return nil
}

// Read translates text, in UTF-8. Errors begin with the file and line.
func Read(file string, text []byte) (*Import, error) {
	if len(text) > MaxSize {
		return nil, errorAt(file, 1, "the configuration is larger than %d MiB; shorten it", MaxSize>>20)
	}
	read := readerFor(text)
	if read == nil {
		return nil, errorAt(file, 1, "this is not a CapacityScheduler configuration; give its XML, key=value lines, or the JSON of scheduler-conf")
	}
	t := newTranslator(file)
	if err := read(file, text, t.add); err != nil {
		return nil, err
	}
	return t.translate()
}

// Notes returns all that an operator should be told: the warnings, then a line
// for each property that has no effect.
func (i *Import) Notes() []string {
	notes := append([]string(nil), i.Warnings...)
	for _, p := range i.Ignored {
		notes = append(notes, fmt.Sprintf("%s:%d: %s has no effect in Stint", i.file, p.Line, shown(p.Name)))
	}
	return notes
}

// Locate puts the file, line and property before a refusal of Config. Other
// errors pass unchanged.
func (i *Import) Locate(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return err
	}
	field := refused.Field
	for field != "" && i.origins[field].Name == "" {
		field = field[:max(0, strings.LastIndexAny(field, ".["))]
	}
	origin := i.origins[field]
	return refusal.New(refused.Code, "%s:%d: %s: %s", i.file, origin.Line, shown(origin.Name), refused.Message)
}

func errorAt(file string, line int, format string, args ...any) error {
	return refusal.New(refusal.Invalid, "%s%s", position(file, line), fmt.Sprintf(format, args...))
}

// position begins a message about a property, unless that came from no file.
func position(file string, line int) string {
	if file == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", file, line)
}

// shown returns a name from the file in a form fit for a message.
func shown(name string) string {
	if name == "" || len(name) > 300 || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Sprintf("%.300q", name)
	}
	return name
}
