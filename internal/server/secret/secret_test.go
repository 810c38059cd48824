package secret

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

var (
	key = bytes.Repeat([]byte{7}, 32)
	db  = Name{"shop", "db"}
)

func do(t *testing.T, w *state.Writer, commands []state.Command, err error) {
	t.Helper()
	for _, command := range commands {
		err = cmp.Or(err, w.Do(command))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, w *state.Writer, name Name, value string) {
	t.Helper()
	commands, err := Put(w.State(), key, name, []byte(value), "ann")
	do(t, w, commands, err)
}

func TestASecretOpensOnlyUnderItsKeyAndName(t *testing.T) {
	w := state.NewWriter(state.New(), 1000)
	put(t, w, db, "hunter2")
	record, _ := w.State().Record(recordKind, db.String())
	if bytes.Contains(record.Value, []byte("hunter2")) {
		t.Error("the value is stored in the clear")
	}
	if value, err := Open(w.State(), key, db); err != nil || string(value) != "hunter2" {
		t.Errorf("got %q, %v", value, err)
	}
	if _, err := Open(w.State(), make([]byte, 32), db); err == nil {
		t.Error("it opened under another key")
	}
	do(t, w, []state.Command{state.PutRecord{RecordKind: recordKind, Name: "ml/db", Value: record.Value}}, nil)
	if _, err := Open(w.State(), key, Name{"ml", "db"}); err == nil {
		t.Error("it opened under another role")
	}
}

func TestARoleListsAndDeletesItsOwn(t *testing.T) {
	w := state.NewWriter(state.New(), 1000)
	put(t, w, db, "a")
	put(t, w, Name{"shop2", "other"}, "b")
	if got := slices.Collect(List(w.State(), "shop")); !slices.Equal(got, []Info{{"db", 1000, "ann"}}) {
		t.Errorf("got %v", got)
	}
	commands, err := Delete(w.State(), db)
	do(t, w, commands, err)
	if _, err := Open(w.State(), key, db); refusal.CodeOf(err) != refusal.NotFound {
		t.Errorf("got %v", err)
	}
	if _, err := Delete(w.State(), db); refusal.CodeOf(err) != refusal.NotFound {
		t.Errorf("got %v", err)
	}
}

func TestLimitsAndNamesAreChecked(t *testing.T) {
	w := state.NewWriter(state.New(), 1000)
	for i := range MaxPerRole {
		put(t, w, Name{"full", fmt.Sprint(i)}, "x")
	}
	put(t, w, Name{"full", "0"}, "replacing one needs no room")
	for name, size := range map[Name]int{{"full", "more"}: 1, {"shop", "large"}: MaxBytes + 1, {"shop", "empty"}: 0, {"shop", "../ml/db"}: 1, {"a/b", "c"}: 1} {
		if _, err := Put(w.State(), key, name, make([]byte, size), "ann"); refusal.CodeOf(err) == 0 {
			t.Errorf("%v: got %v", name, err)
		}
	}
}

func TestStoredFormats(t *testing.T) {
	first, err := os.ReadFile("testdata/v1.cbor")
	w := state.NewWriter(state.New(), 1000)
	do(t, w, []state.Command{state.PutRecord{RecordKind: recordKind, Name: db.String(), Value: first}}, err)
	if value, err := Open(w.State(), key, db); err != nil || string(value) != "hunter2" {
		t.Errorf("got %q, %v", value, err)
	}
	do(t, w, []state.Command{state.PutRecord{RecordKind: recordKind, Name: db.String(), Value: []byte{0xa1, 1, version + 1}}}, nil)
	if _, err := Open(w.State(), key, db); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestAnEarlierValueIsKeptOnlyWhileAServiceNamesIt(t *testing.T) {
	w := state.NewWriter(state.New(), 1000)
	put(t, w, db, "first")
	config := job.Config{Scheduling: job.Scheduling{Queue: "root.default"}, Template: job.Template{Secrets: []job.Secret{{Name: db.Name, Env: "DB"}}}}
	do(t, w, []state.Command{
		state.DefineConfig{Role: db.Role, User: "ann", Config: config},
		state.PutJob{Key: job.Key{Role: db.Role, Env: "prod", Name: "web"}, JobKind: job.Service, Groups: state.OneGroup(1, 0)},
	}, nil)
	for _, value := range []string{"first", "second", "third", "third"} {
		put(t, w, db, value)
	}
	for revision, want := range []string{"first", "", "third", ""} {
		if value, _ := OpenRevision(w.State(), key, db, revision); string(value) != want {
			t.Errorf("revision %d is %q, want %q", revision, value, want)
		}
	}
	if _, err := Delete(w.State(), db); refusal.CodeOf(err) != refusal.Conflict || !strings.Contains(err.Error(), "shop/prod/web") {
		t.Errorf("deleting one in use: %v", err)
	}
	do(t, w, []state.Command{state.EndJob{Job: 1, Outcome: state.Killed}}, nil)
	commands, err := Delete(w.State(), db)
	do(t, w, commands, err)
	if left := slices.Collect(w.State().Freeze().Image().Records); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
