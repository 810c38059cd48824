package spec

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/format/hadoop"
	"github.com/stint-scheduler/stint/internal/format/strict"
	"github.com/stint-scheduler/stint/internal/format/textfile"
)

// Bounds on one file of documents.
const (
	MaxFileBytes = 8 << 20
	MaxFileItems = 500_000
)

// Set is documents together with where they were written.
type Set struct {
	Documents []document.Document
	// Warnings are for the user, about what was read but may not mean what it seems to.
	Warnings []string
	// locators has, for each document, what gives a refusal of it its place.
	locators []func(error) error
}

// Read reads files, the files of directories in the order of their names, and
// stdin for "-".
func Read(paths []string, stdin io.Reader) (*Set, error) {
	set := &Set{}
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if err := set.readFile(file, stdin); err != nil {
				return nil, err
			}
		}
	}
	if len(set.Documents) == 0 && len(paths) > 0 {
		return nil, refusal.New(refusal.Invalid, "%s: there are no documents; `stint init` writes one to start from", fileName(paths[0]))
	}
	return set, nil
}

// Locate adds file, line and column to a refusal that names one of the
// documents. Other errors pass unchanged.
func (s *Set) Locate(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok || refused.Document < 1 || refused.Document > len(s.locators) {
		return err
	}
	return s.locators[refused.Document-1](err)
}

func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil // reading it gives the error, if there is one
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		if !entry.IsDir() && entry.Name()[0] != '.' && slices.Contains([]string{".yaml", ".yml", ".json", ".xml"}, extension) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s: the directory has no .yaml, .yml, .json or .xml files of its own; name the files or directories to read", path)
	}
	return files, nil
}

func fileName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

func (s *Set) readFile(path string, stdin io.Reader) error {
	name := fileName(path)
	var text []byte
	var err error
	if path == "-" {
		text, err = textfile.Read(stdin, name, MaxFileBytes)
	} else {
		text, err = textfile.ReadFile(path, MaxFileBytes)
	}
	if err != nil {
		return err
	}
	return s.parse(name, text)
}

func (s *Set) parse(name string, text []byte) error {
	if hadoop.Detect(text) {
		imported, err := hadoop.Read(name, text)
		if err != nil {
			return err
		}
		s.Warnings = append(s.Warnings, imported.Notes()...)
		return s.add(document.Document{Queues: &imported.Config}, imported.Locate)
	}
	roots, err := strict.ParseWithin(name, string(text), MaxFileItems)
	if err != nil {
		return err
	}
	for _, root := range roots {
		nodes, err := root.Items()
		if err != nil {
			nodes = []strict.Node{root}
		}
		for _, node := range nodes {
			decoded, err := Decode(node)
			if err != nil {
				return err
			}
			if err := s.add(decoded, node.Locate); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Set) add(decoded document.Document, locate func(error) error) error {
	if len(s.Documents) == document.MaxPerRequest {
		return locate(refusal.New(refusal.Invalid, "more than %d documents at once; apply them in parts", document.MaxPerRequest))
	}
	s.Documents, s.locators = append(s.Documents, decoded), append(s.locators, locate)
	return nil
}
