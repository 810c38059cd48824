package codec

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/testing/filltest"
)

var (
	update  = flag.Bool("update", false, "rewrite the fixtures' listings, as after a field is renamed")
	rewrite = flag.Bool("rewrite", false, "rewrite the fixtures of the present versions, which only an unreleased version allows")
)

// fixtures returns the stored files of every version up to the present one.
func fixtures(t *testing.T, name string, present int, write func() []byte) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	for version := 1; version <= present; version++ {
		path := filepath.Join("testdata", fmt.Sprintf("%s-v%d.bin", name, version))
		if *rewrite && version == present {
			check(t, os.WriteFile(path, write(), 0o644))
		}
		data, err := os.ReadFile(path)
		check(t, err)
		files[path] = data
	}
	return files
}

func checkListing(t *testing.T, fixture, got string) {
	t.Helper()
	path := strings.TrimSuffix(fixture, ".bin") + ".txt"
	if *update || *rewrite {
		check(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	check(t, err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s no longer reads as it did (-then +now):\n%s", fixture, diff)
	}
}

func TestStoredCommandsKeepTheirMeaning(t *testing.T) {
	for path, data := range fixtures(t, "commands", EntryVersion, func() []byte { return must(EncodeEntry(everyCommand())) }) {
		entry, err := DecodeEntry(data)
		check(t, err)
		var listing strings.Builder
		for _, command := range entry.Commands {
			fmt.Fprintf(&listing, "%d %T %s\n", command.Kind(), command, describe(reflect.ValueOf(command)))
		}
		checkListing(t, path, listing.String())
	}
}

func TestStoredLogsReplayToTheSameState(t *testing.T) {
	for path, data := range fixtures(t, "log", EntryVersion, func() []byte { entry, _ := history(t); return must(EncodeEntry(entry)) }) {
		entry, err := DecodeEntry(data)
		check(t, err)
		s := state.New()
		check(t, s.ApplyEntry(entry))
		checkListing(t, path, list(s.Freeze()))
	}
}

func TestStoredSnapshotsKeepOpening(t *testing.T) {
	for path, data := range fixtures(t, "snapshot", SnapshotVersion, func() []byte { _, view := history(t); return snapshotOf(t, view) }) {
		view, _, err := ReadSnapshot(bytes.NewReader(data))
		check(t, err)
		checkListing(t, path, list(view))
	}
}

// list describes a state's stored content, a record to a line.
func list(view *state.State) string {
	var listing strings.Builder
	for field, table := range reflect.ValueOf(view.Image()).Fields() {
		switch {
		case table.Kind() != reflect.Func:
			fmt.Fprintln(&listing, field.Name, describe(table))
		case table.Type().CanSeq():
			for record := range table.Seq() {
				fmt.Fprintln(&listing, field.Name, describe(record))
			}
		default:
			for key, record := range table.Seq2() {
				fmt.Fprintln(&listing, field.Name, describe(key), describe(record))
			}
		}
	}
	return listing.String()
}

// describe leaves out what is empty, so that a new field changes no listing.
func describe(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return ""
		}
		return "&" + describe(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if text := describe(value); filltest.Stored(field) && text != "" {
				parts = append(parts, field.Name+":"+text)
			}
		}
	case reflect.Slice, reflect.Array:
		for _, item := range v.Seq2() {
			parts = append(parts, describe(item)+",")
		}
	case reflect.Map:
		items := map[string]bool{}
		for key, value := range v.Seq2() {
			items[describe(key)+":"+describe(value)] = true
		}
		parts = slices.Sorted(maps.Keys(items))
	default:
		if v.IsZero() {
			return ""
		} else if v.CanUint() {
			return fmt.Sprint(v.Uint())
		}
		return fmt.Sprintf("%#v", v)
	}
	if len(parts) == 0 {
		return ""
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func everyCommand() state.Entry {
	entry := state.Entry{After: 1 << 40}
	for kind := state.Kind(1); kind <= state.LastKind; kind++ {
		entry.Commands = append(entry.Commands, must(state.DecodeCommand(kind, func(command any) error {
			filltest.Fill(reflect.ValueOf(command).Elem())
			return nil
		})))
	}
	return entry
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
