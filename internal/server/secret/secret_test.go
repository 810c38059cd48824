package secret

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
)

var (
	key = bytes.Repeat([]byte{7}, 32)
	db  = Name{"shop", "db"}
)

func do(t *testing.T, w *state.Writer, command state.Command, err error) {
	t.Helper()
	if err == nil {
		err = w.Do(command)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, w *state.Writer, name Name, value string) {
	t.Helper()
	command, err := Put(w.State(), key, name, []byte(value), "ann")
	do(t, w, command, err)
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
	do(t, w, state.PutRecord{RecordKind: recordKind, Name: "ml/db", Value: record.Value}, nil)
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
	command, err := Delete(w.State(), db)
	do(t, w, command, err)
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
	do(t, w, state.PutRecord{RecordKind: recordKind, Name: db.String(), Value: first}, err)
	if value, err := Open(w.State(), key, db); err != nil || string(value) != "hunter2" {
		t.Errorf("got %q, %v", value, err)
	}
	do(t, w, state.PutRecord{RecordKind: recordKind, Name: db.String(), Value: []byte{0xa1, 1, version + 1}}, nil)
	if _, err := Open(w.State(), key, db); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}
