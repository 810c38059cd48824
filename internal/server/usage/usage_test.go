package usage

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

func TestReportsEqualTheLedgersThroughFailoversAndPruning(t *testing.T) {
	sharedtest.CheckProperty(t, func(t *rapid.T) {
		c := newCluster(t, 8, 50)
		c.bookingTakes = time.Second // so that no two guarantees are merged
		number := func(least, most int) int { return rapid.IntRange(least, most).Draw(t, "number") }
		one := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		t.Repeat(map[string]func(*rapid.T){
			"submit": func(*rapid.T) {
				c.submit(one("ann", "bo"), one("a", "b"), number(1, 6), one("cpus: 1", "cpus: 2, mem: 8GiB", "gpus: 0.5"))
			},
			"finish": func(*rapid.T) {
				placed := c.placed()
				for _, task := range placed[:number(0, len(placed))] {
					c.say(task, job.Finished)
				}
				c.settle()
			},
			"wait":     func(*rapid.T) { c.pass(time.Duration(number(1, 9000)) * time.Second) },
			"reshare":  func(*rapid.T) { c.share(number(0, 100)) },
			"grow":     func(*rapid.T) { c.cpus++; c.connect() },
			"book":     func(*rapid.T) { c.book() },
			"failover": func(*rapid.T) { c.pass(time.Second); c.lead(c.unbooked.view, c.Now()) },
			"": func(*rapid.T) {
				for path, expected := range c.expected {
					c.expect(c.report(Query{Only: Owner{Queue: path}}).Total, *expected)
				}
			},
		})
	})
}

func TestBorrowedTimeIsSharedByUseAndPreemptedTimeShownApart(t *testing.T) {
	c := newCluster(t, 8, 50)
	c.submit("ann", "a", 6, "cpus: 1, mem: 1GiB")
	c.submit("bo", "a", 2, "cpus: 1, mem: 1GiB")
	c.pass(2 * time.Hour)
	c.submit("cy", "b", 4, "cpus: 1, mem: 1GiB")
	c.pass(time.Hour)

	before := c.report(Query{Until: start.Add(2 * time.Hour), ByUser: true})
	if len(before.Rows) != 2 || before.Rows[0].Owner != (Owner{User: "ann"}) {
		t.Fatalf("got %+v, want ann and then bo", before.Rows)
	}
	c.expect(before.Rows[0].Hours, Hours{Used: Amounts{12, 12}, Borrowed: Amounts{6}})
	c.expect(before.Rows[1].Hours, Hours{Used: Amounts{4, 4}, Borrowed: Amounts{2}})

	after := c.report(Query{Since: start.Add(150 * time.Minute), Only: Owner{Queue: "root.a"}})
	c.expect(after.Total, Hours{Used: Amounts{4, 4}, Preempted: Amounts{8, 8}, Preemptions: 4})
	if after.Since != start.Add(2*time.Hour) {
		t.Errorf("the period begins at %s, want the whole hour", after.Since.UTC())
	}
	c.expect(c.report(Query{Only: Owner{Queue: "root", User: "cy"}}).Total, Hours{Used: Amounts{4, 4}})
	c.expect(c.report(Query{Only: Owner{Queue: "roo"}}).Total, Hours{})
}

func TestOldHoursBecomeDaysAndOldDaysGo(t *testing.T) {
	c := newCluster(t, 2, 50)
	c.submit("ann", "a", 1, "cpus: 1, mem: 1GiB")
	wait := func(d time.Duration) (sheets int) {
		c.pass(d)
		c.ok(c.Do(state.PutRecord{RecordKind: "other"})) // moves the state's time
		c.commit()
		c.book()
		return len(slices.Collect(c.State().Records(sheetKind, "")))
	}
	wait(30 * time.Hour)
	if sheets := wait(KeptByHour + 18*time.Hour); sheets != 2+35*24+1 {
		t.Errorf("%d sheets are kept, want two days, 35 days of hours and this hour", sheets)
	}
	c.expect(c.report(Query{}).Total, Hours{Used: Amounts{37 * 24, 37 * 24}})
	first := c.report(Query{Since: start.Add(time.Hour), Until: start.Add(2 * time.Hour)})
	if c.expect(first.Total, Hours{Used: Amounts{24, 24}}); first.Since != start || first.Until != start+day {
		t.Errorf("the period is %s to %s, want the whole day", first.Since.UTC(), first.Until.UTC())
	}
	if once, twice := wait(KeptByDay), wait(KeptByDay); once != twice {
		t.Errorf("the sheets grew from %d to %d", once, twice)
	}
	c.expect(c.report(Query{}).Total, Hours{Used: Amounts{KeptByDay.Hours(), KeptByDay.Hours()}})
}

func TestReportsOfLocalMonthsShareNoDay(t *testing.T) {
	c := newCluster(t, 2, 50)
	c.submit("ann", "a", 1, "cpus: 1, mem: 1GiB")
	c.pass(200 * 24 * time.Hour)
	for _, zone := range []time.Duration{-8 * time.Hour, 0, time.Hour, 330 * time.Minute} {
		february := c.report(Query{Since: (start + 31*day).Add(-zone), Until: (start + 59*day).Add(-zone)})
		if c.expect(february.Total, Hours{Used: Amounts{28 * 24, 28 * 24}}); february.Since != start+31*day {
			t.Errorf("at %s from UTC, February begins at %s", zone, february.Since.UTC())
		}
	}
}

func TestUsageIsElapsedTimeInTheHoursOfTheCorrectedClock(t *testing.T) {
	hours := func(n float64) Hours { return Hours{Used: Amounts{n, n}} }
	for _, wrong := range []state.Time{day + 3, -day} {
		c := newCluster(t, 2, 50)
		c.submit("ann", "a", 1, "cpus: 1, mem: 1GiB")
		for _, offset := range []state.Time{0, wrong, 0} {
			c.ok(c.Do(state.SetClock{Offset: offset}))
			c.pass(2 * time.Hour)
			c.ok(c.Do(state.Audit{}))
			c.commit()
			c.book()
		}
		c.expect(c.report(Query{}).Total, hours(6))
		for from := start; from < start+6*hour; from += hour {
			c.expect(c.report(Query{Since: from, Until: from + hour}).Total, hours(1))
		}
	}
	// A clock that is put forward for good leaves a gap, and the hours after it are whole ones.
	c := newCluster(t, 2, 50)
	c.submit("ann", "a", 1, "cpus: 1, mem: 1GiB")
	c.pass(90 * time.Minute)
	c.ok(c.Do(state.SetClock{Offset: 2*hour + hour/4}))
	c.pass(2 * time.Hour)
	c.ok(c.Do(state.Audit{}))
	c.commit()
	c.book()
	for i, want := range []float64{1, 0.5, 0, 0.25, 1, 0.75} {
		from := start + state.Time(i)*hour
		c.expect(c.report(Query{Since: from, Until: from + hour}).Total, hours(want))
	}
}

func TestATaskCountsOnlyUntilItsEndThoughThatIsLearntLater(t *testing.T) {
	c := newCluster(t, 2, 50)
	c.submit("ann", "a", 2, "cpus: 1, mem: 1GiB")
	tasks := c.placed()
	c.lead(c.unbooked.view, c.Now().Add(10*time.Hour))
	c.ok(c.Report(tasks[0].Node, c.State().Node(tasks[0].Node).Epoch, []engine.Report{{Task: tasks[0].ID, State: job.Finished, EndedAgo: 8 * time.Hour}}))
	c.settle()
	want := Hours{Used: Amounts{12, 12}, Borrowed: Amounts{2}}
	c.expect(c.report(Query{}).Total, want)
	c.lead(c.unbooked.view, c.Now())
	c.expect(c.report(Query{}).Total, want)
}

func TestFirstFormatStillOpensAndANewerOneIsRefused(t *testing.T) {
	c := newCluster(t, 1, 50)
	c.pass(time.Hour)
	store := func(value string) (Report, error) {
		decoded, err := hex.DecodeString(value)
		c.ok(err)
		c.ok(c.Do(state.PutRecord{RecordKind: "usage", Name: "2026-01-01T00", Value: decoded}))
		c.commit()
		return c.unbooked.report(Query{Until: c.Now(), ByQueue: true, ByRole: true, ByUser: true}, c.Now())
	}
	const rows = "0381a70166726f6f742e6102626d6c0363616e6e" +
		"0483fb4000000000000000fb4010000000000000fb3ff0000000000000" +
		"0583fb3ff0000000000000fb0000000000000000fb0000000000000000" +
		"0683fb0000000000000000fb0000000000000000fb3fe0000000000000" + "0703"
	want := Row{Owner{"root.a", "ml", "ann"}, Hours{Amounts{2, 4, 1}, Amounts{1}, Amounts{GPUs: 0.5}, 3}}
	if report, err := store("a20101" + rows); err != nil || !slices.Equal(report.Rows, []Row{want}) {
		t.Errorf("got %+v and %v, want %+v", report.Rows, err, want)
	}
	if _, err := store("a20102" + rows); err == nil || !strings.Contains(err.Error(), "upgrade the server") {
		t.Errorf("a newer format gives %v", err)
	}
}

func TestRecentUseKeepsTheChangesOfTheLastHour(t *testing.T) {
	c := newCluster(t, 4, 25)
	recent := &Recent{series: map[Subject][]Sample{}}
	for range 3 {
		c.submit("ann", "a", 2, "cpus: 1")
		for range 4 {
			recent.record(c.unbooked.view, c.Now())
			c.pass(10 * time.Minute)
		}
	}
	type point struct{ minute, used, demand, guarantee float64 }
	for subject, guarantee := range map[Subject]float64{{Queue: "root.a"}: 1, {Queue: "root"}: 4, {Role: "team"}: 0} {
		var got []point
		for _, s := range recent.Samples(subject, c.unbooked.view, c.Now()) {
			got = append(got, point{s.At.Sub(start).Minutes(), amountsOf(s.Used)[CPUs], amountsOf(s.Demand)[CPUs], amountsOf(s.Guarantee)[CPUs]})
		}
		if want := []point{{60, 4, 0, guarantee}, {80, 4, 2, guarantee}, {120, 4, 2, guarantee}}; !slices.Equal(got, want) {
			t.Errorf("%+v has %v, want %v", subject, got, want)
		}
	}
}

func TestThinningKeepsBothEnds(t *testing.T) {
	var samples []Sample
	for at := range state.Time(100) {
		samples = append(samples, Sample{At: at})
	}
	var got []state.Time
	for _, s := range Thin(samples, 4) {
		got = append(got, s.At)
	}
	if want := []state.Time{0, 24, 49, 74, 99}; !slices.Equal(got, want) || len(Thin(samples, 0)) != 100 {
		t.Errorf("got %v, want %v", got, want)
	}
}
