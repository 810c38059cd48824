package estimate

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestLikeAndRecentRunsWeighMost(t *testing.T) {
	test, train := Work{Unbounded, 1, 1}, Work{Unbounded, 2, 2}
	var past []run
	for range 8 {
		past = append(past, run{test, time.Minute}, run{train, 10 * time.Hour})
	}
	if short, long := weigh(past).Of(test), weigh(past).Of(train); short.Long != time.Minute || short.Typical > 2*time.Minute || long.Long != 10*time.Hour {
		t.Errorf("tests are estimated as %v, and training as %v", short, long)
	}
	past = append(slices.Repeat([]run{{test, time.Hour}}, 2), past...)
	if e := weigh(past).Of(test); e.Long != time.Hour {
		t.Errorf("after two long runs the estimate is %v", e)
	}
	if e := weigh(past[3:4]).Of(test); e.Learned {
		t.Errorf("one unlike run gave %v", e)
	}
}

func TestALimitBoundsAnEstimateAndNeverLengthensIt(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	work := func() Work {
		return Work{[...]time.Duration{Unbounded, time.Minute, time.Hour, 3 * time.Hour, 48 * time.Hour}[dice.IntN(5)], uint16(dice.IntN(2)), uint16(dice.IntN(2))}
	}
	for range 3000 {
		past := make([]run, dice.IntN(kept+1))
		for i := range past {
			past[i].Work = work()
			past[i].took = min(past[i].Limit, time.Second<<dice.IntN(18))
		}
		runs, w := weigh(past), work()
		stated, unstated := runs.Of(w), runs.Of(Work{Unbounded, w.Size, w.Name})
		if stated.Typical > min(unstated.Typical, w.Limit) || stated.Long > min(unstated.Long, w.Limit) {
			t.Fatalf("%v is estimated as %v, and without its limit as %v, after %v", w, stated, unstated, past)
		}
		if quick, usual, slow := runs.At(Quick, w, 0), runs.At(Usual, w, 0), runs.At(Slow, w, 0); quick > usual || usual > slow || slow > w.Limit {
			t.Fatalf("%v takes %v, %v and %v, after %v", w, quick, usual, slow, past)
		}
	}
}

func TestAStoredRecordStaysReadable(t *testing.T) {
	const stored = "e0d40300070880dddb0180bab703ffff0301"
	runs := []run{{Work{Unbounded, 7, 8}, time.Minute}, {Work{2 * time.Hour, 65535, 1}, time.Hour}}
	value, _ := hex.DecodeString(stored)
	if got := hex.EncodeToString(encode(runs)); got != stored || !slices.Equal(decode(value), runs) {
		t.Errorf("it is written as %s, and read as %v", got, decode(value))
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(encode([]run{{Work{time.Hour, 1, 2}, time.Minute}}))
	f.Fuzz(func(t *testing.T, value []byte) {
		runs := decode(value)
		if e := weigh(runs).Of(Work{Limit: time.Hour}); e.Long > time.Hour || !slices.Equal(decode(encode(runs)), runs) {
			t.Errorf("%v gives %v", runs, e)
		}
	})
}
