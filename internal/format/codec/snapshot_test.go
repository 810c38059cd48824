package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/testing/filltest"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

func snapshotOf(t testing.TB, view *state.State) []byte {
	t.Helper()
	var out bytes.Buffer
	stats, err := WriteSnapshot(&out, view)
	check(t, err)
	if stats.Bytes != int64(out.Len()) {
		t.Fatalf("wrote %d bytes and reported %d", out.Len(), stats.Bytes)
	}
	return out.Bytes()
}

func TestLeaderFollowerAndSnapshotAgree(t *testing.T) {
	entry, leader := history(t)
	follower := state.New()
	check(t, follower.ApplyEntry(must(DecodeEntry(must(EncodeEntry(entry))))))
	restored, _, err := ReadSnapshot(bytes.NewReader(snapshotOf(t, leader)))
	check(t, err)
	for name, view := range map[string]*state.State{"follower": follower.Freeze(), "snapshot": restored} {
		if diff := cmp.Diff(list(leader), list(view)); diff != "" {
			t.Errorf("the %s differs:\n%s", name, diff)
		}
		if must(Hash(view)) != must(Hash(leader)) {
			t.Errorf("the %s has another hash", name)
		}
		check(t, view.Check())
	}
	for field := range reflect.TypeFor[state.Image]().Fields() {
		if !strings.Contains("\n"+list(leader), "\n"+field.Name+" ") {
			t.Errorf("the history has no %s, so nothing shows that they are stored", field.Name)
		}
	}
}

func TestHashTellsStatesApartAtOneVersion(t *testing.T) {
	hashWith := func(value string) [32]byte {
		s := state.New()
		check(t, s.ApplyEntry(state.Entry{Commands: []state.Command{state.PutRecord{RecordKind: "k", Name: "n", Value: []byte(value)}}}))
		return must(Hash(s.Freeze()))
	}
	if hashWith("a") == hashWith("b") {
		t.Error("different states have one hash")
	}
}

func TestColumnsHoldEveryField(t *testing.T) {
	task, instance := filltest.Filled[state.Task](), filltest.Filled[keyedInstance]()
	task.ExitCode, task.GPUs = -1, 1<<63
	if got := throughRow(taskLayout, task); got != task {
		t.Errorf("wrote %+v\nread %+v", task, got)
	}
	if got := throughRow(instanceLayout, instance); got != instance {
		t.Errorf("wrote %+v\nread %+v", instance, got)
	}
}

func throughRow[T any](l layout[T], record T) T {
	row := make([]uint64, l.width)
	l.flatten(record, row)
	return l.build(row)
}

func TestAColumnHoldsAnyNumbers(t *testing.T) {
	number := rapid.OneOf(rapid.Uint64(), rapid.SampledFrom([]uint64{0, 1, 1 << 63, 1<<63 + 1, math.MaxUint64}))
	sharedtest.CheckProperty(t, func(t *rapid.T) {
		values, w := rapid.SliceOf(number).Draw(t, "values"), newColumnWriter(1)
		for _, value := range values {
			w.add([]uint64{value})
		}
		if got, err := readColumns(w.take(taskSection), 1, nil); err != nil || !slices.Equal(got, values) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestManyTasksAreSmallAndShareTheirConfiguration(t *testing.T) {
	const tasks = 40_000 // several blocks
	view := crowd(t, tasks)
	restored, stats, err := ReadSnapshot(bytes.NewReader(snapshotOf(t, view)))
	check(t, err)
	if stats.Tasks != int(view.Counters().LastTask) || stats.Bytes > 32*tasks || stats.Ratio() <= 1 || must(Hash(restored)) != must(Hash(view)) {
		t.Errorf("got %+v", stats)
	}
}

func TestAnyDamageToASnapshotIsNoticed(t *testing.T) {
	_, view := history(t)
	data := snapshotOf(t, view)
	damages := [][]byte{append(slices.Clone(data), 0)}
	for i := 0; i < len(data); i += 1 + i/40%7 {
		flipped := slices.Clone(data)
		flipped[i] ^= 1 << (i % 8)
		damages = append(damages, flipped, data[:i])
	}
	for i, bad := range damages {
		if got, _, err := ReadSnapshot(bytes.NewReader(bad)); got != nil || !errors.Is(err, ErrDamaged) {
			t.Fatalf("damage %d: got %v", i, err)
		}
	}
}

func TestABadConfigurationIndexIsRefused(t *testing.T) {
	_, view := history(t)
	image := view.Image()
	tasks := slices.Collect(image.Tasks)
	tasks[len(tasks)-1].Config = 999
	image.Tasks = slices.Values(tasks)
	var out bytes.Buffer
	must(writeImage(&out, image))
	if got, _, err := ReadSnapshot(&out); got != nil || !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "configuration 999") {
		t.Errorf("got %v", err)
	}
}

func TestANewerSnapshotIsRefused(t *testing.T) {
	data := sealed(binary.BigEndian.AppendUint32([]byte(snapshotMagic), SnapshotVersion+1)...)
	if _, _, err := ReadSnapshot(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), "upgrade stint") {
		t.Errorf("got %v", err)
	}
}
