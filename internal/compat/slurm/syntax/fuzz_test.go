package syntax

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/testing/fuzztest"
)

func FuzzScripts(f *testing.F) {
	for _, seed := range []string{"#!/bin/sh\n#SBATCH -Wt5 --job='a b' # c\ntrue", "#!\n#SBATCH --nice -k1 \\\" --", "0 a %t\n* 'b' %o"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Linear(t, len(text), func() {
			if _, err := ParseScript(testFlags, text); err != nil {
				fuzztest.Readable(t, err)
			}
			if _, _, err := ParseMixed(testFlags, strings.Split(text, " ")); err != nil {
				fuzztest.Readable(t, err)
			}
			if programs, err := ParsePrograms(text, 3); err != nil {
				fuzztest.Readable(t, err)
			} else if slices.ContainsFunc(programs, func(words []string) bool { return len(words) == 0 }) {
				t.Errorf("a rank has no command: %q", programs)
			}
		})
	})
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{
		"1-2:03:04", "now+5min", "2030-01-02T03:04", "4.5gb", "3,5-9:2%4", "12_[1-4].batch", "afterok:1:2,singleton", "B:USR1@5", "gpu:a100:2",
		"(a|b)&!c", "%.18i %%%9P|", "JobID:.10|,Name", "State%-20", "o-%4a-%",
	} {
		f.Add(seed)
	}
	second := func(_ any, err error) error { return err }
	f.Fuzz(func(t *testing.T, text string) {
		// A list of indices with a step expands, within its bound.
		fuzztest.Allocating(t, 64<<20*(1+strings.Count(text, "_"))+len(text)<<11, func() {
			_, _, rangeErr := ParseRange(text)
			_, columns, formatErr := ParseFormat(text)
			for _, c := range columns {
				if padded := []rune(string(c.Pad(nil, "päd"))); c.Width > 0 && len(padded) != c.Width {
					t.Errorf("%+v pads to %d", c, len(padded))
				}
			}
			for _, err := range []error{
				rangeErr, formatErr, second(ParseMoment(text, time.Unix(0, 0), true)), second(ParseArray(text)), second(ParseID(text)),
				second(ParseDependencies(text)), second(ParseWarning(text)), second(ParseDevices(text)), second(ParseLongFormat(text)),
				second(ParseFieldList(text)), second(MatchFeatures(text, func(string) bool { return true })),
			} {
				if err != nil {
					fuzztest.Readable(t, err)
				}
			}
			ExpandPattern(text, func(letter byte) (string, bool) { return "1", letter%2 == 0 })
		})
		if limit, err := ParseTimeLimit(text); err == nil {
			for _, written := range []string{Clock(limit), ShortClock(limit)} {
				if again, err := ParseTimeLimit(written); err != nil || again != limit {
					t.Errorf("%s is written %s, and read as %s, %v", limit, written, again, err)
				}
			}
		}
		if mib, err := ParseSize(text); err == nil {
			if again, err := ParseSize(Size(mib<<10, 'M')); err != nil || again != mib {
				t.Errorf("%d MiB is read back as %d, %v", mib, again, err)
			}
		}
	})
}

func FuzzHosts(f *testing.F) {
	f.Add("gpu[08-10,3],login r[1-2]n[1-2]")
	f.Add("n9,n10,n010,7,8")
	f.Fuzz(func(t *testing.T, text string) {
		var hosts []string
		var err error
		if fuzztest.Allocating(t, 256<<20+len(text)<<11, func() { hosts, err = ExpandHosts(text) }); err != nil {
			fuzztest.Readable(t, err)
			return
		}
		folded := FoldHosts(hosts)
		if again, err := ExpandHosts(folded); len(folded) <= maxHostItemBytes && (err != nil || !slices.Equal(again, hosts)) {
			t.Errorf("%.200q folds to %.200q, which gives %.200q, %v", text, folded, again, err)
		}
	})
}
