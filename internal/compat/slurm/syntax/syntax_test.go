package syntax

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

var testFlags = []Flag{
	{"time", 't', Value}, {"time-min", 0, Value}, {"ntasks-per-node tasks-per-node", 0, Value}, {"ntasks-per-core", 0, Value},
	{"wait", 'W', Nothing}, {"nice", 'k', MaybeValue}, {"job-name", 'J', Value},
}

// table holds what read makes of each text, printed; "!" is a refusal.
func table[T any](t *testing.T, read func(string) (T, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		value, err := read(text)
		if got := fmt.Sprint(value); err != nil && want != "!" || err == nil && got != want {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestCommandLines(t *testing.T) {
	table(t, func(text string) (string, error) {
		options, rest, err := Parse(testFlags, strings.Fields(text))
		return fmt.Sprint(options, rest), err
	}, map[string]string{
		"-Wt5 job -t 6":          "[{wait } {time 5}] [job -t 6]",
		"--time 5 --time-m=1":    "[{time 5} {time-min 1}] []",
		"--tasks=2 -J -x":        "[{ntasks-per-node 2} {job-name -x}] []",
		"--nice 5":               "[{nice }] [5]",
		"--nice=5 -k7 -- --wait": "[{nice 5} {nice 7}] [--wait]",
		"--ntasks-per=2":         "!", "--wait=1": "!", "-t": "!", "-z": "!", "--=": "!",
	})
	if options, rest, _ := ParseMixed(testFlags, []string{"12", "-t", "5", "13"}); fmt.Sprint(options, rest) != "[{time 5}] [12 13]" {
		t.Errorf("flags among other words give %v %v", options, rest)
	}
}

func TestDirectives(t *testing.T) {
	table(t, func(text string) (Script, error) { return ParseScript(testFlags, "#!/bin/sh\n"+text) }, map[string]string{
		"#SBATCH -J 'a #b' #c\n\n  # d\n#SBATCH\t-t5\nx\n#SBATCH -W": "{[{job-name a #b} {time 5}] false}",
		"#SBATCH-J a\\ b#c\n #SBATCH -W\n#sbatch -W\n#PBS -l x":      "{[{job-name a b}] true}",
		"#SBATCH --job-name=\"\"":                                    "{[{job-name }] false}",
		"#SBATCH -J 'a":                                              "!", "#SBATCH -t 5 minutes": "!", "#SBATCH hetjob": "!", "\x00": "!",
	})
	table(t, func(text string) (Script, error) { return ParseScript(testFlags, text) }, map[string]string{"": "!", "true": "!", "#!/bin/sh\r\ntrue": "!"})
}

func TestTimes(t *testing.T) {
	table(t, ParseTimeLimit, map[string]string{
		"90": "1h30m0s", "1:30": "2m0s", "0:05": "5s", "48:00:00": "48h0m0s", "1-2": "26h0m0s", "0-00:30": "30m0s", "1-2:3:0": "26h3m0s",
		"0": "0s", "UNLIMITED": "0s", "": "!", "1h": "!", "1:2:3:4": "!", "-5": "!", "4000-0": "!", "1-": "!",
	})
	now := time.Date(2030, 3, 10, 14, 0, 0, 0, time.UTC)
	table(t, func(text string) (string, error) {
		moment, err := ParseMoment(text, now, true)
		return moment.Format(DateLayout), err
	}, map[string]string{
		"now+90": "2030-03-10T14:01:30", "now-2days": "2030-03-08T14:00:00", "16:00": "2030-03-10T16:00:00", "noon": "2030-03-11T12:00:00",
		"tomorrow": "2030-03-11T00:00:00", "1970-01-01": "1970-01-01T00:00:00", "2031-01-02T03:04": "2031-01-02T03:04:00", "04/05": "2030-04-05T00:00:00",
		"040531": "2031-04-05T00:00:00", "now+": "!", "now5": "!", "now+99999999weeks": "!", "soon": "!",
	})
	table(t, func(text string) (string, error) {
		d, err := time.ParseDuration(text)
		return ShortClock(d) + " " + Clock(d) + " " + FineClock(d), err
	}, map[string]string{"0s": "0:00 00:00:00 00:00:00", "61.5s": "1:01 00:01:01 01:01.500", "90m": "1:30:00 01:30:00 01:30:00", "26h": "1-02:00:00 1-02:00:00 1-02:00:00"})
}

func TestValues(t *testing.T) {
	table(t, ParseSize, map[string]string{
		"500": "500", "4G": "4096", "4gb": "4096", "5000MB": "5000", "1025K": "2", "1.5G": "1536", "0": "0", "": "!", "G": "!", "-1": "!", "1e3": "!", "4B": "!", "4GG": "!",
	})
	table(t, ParseArray, map[string]string{"3,5-9:2%4": "{3,5,7,9 4}", "[0-2]": "{0-2 0}", "1%": "!", "": "!", "1000000": "!"})
	table(t, ParseDevices, map[string]string{"gpu": "{gpu  1}", "gpu:a100": "{gpu a100 1}", "gres:gpu:2080:2": "{gpu 2080 2}", "gpu:": "!", "gpu:a:b": "!"})
	table(t, ParseWarning, map[string]string{"B:USR2@30": "{USR2 30s true}", "SIGTERM": "{TERM 1m0s false}", "R:10@5": "{USR1 5s false}", "X:USR1": "!", "USR1@x": "!"})
	table(t, func(text string) (string, error) {
		all, err := ParseDependencies(text)
		said := fmt.Sprint(all.Singleton)
		for _, d := range all.On {
			said += fmt.Sprint(" ", d.When, ":", d.Number, d.Indices)
		}
		return strings.Join(strings.Fields(said), " "), err
	}, map[string]string{
		"afterok:1:2_[3,5],4,singleton": "true success:1 success:2 3,5 success:4", "7": "false either:7", "": "false",
		"afterok:": "!", "afterok:1?afterok:2": "!", "after:1+5": "!", "afterok:x": "!",
	})
	if got := Repeats([]int{4, 4, 3}) + " " + Size(2<<20, 'M') + " " + Size(1536<<10, 'M') + " " + SizeIn(1536, 'M'); got != "4(x2),3 2G 1536M 1.50M" {
		t.Error(got)
	}
}

func TestHostsAndFeatures(t *testing.T) {
	table(t, func(text string) (string, error) {
		hosts, err := ExpandHosts(text)
		return FoldHosts(hosts), err
	}, map[string]string{
		"n[08-10],n11,m,n1": "n[08-11],m,n1", "n2,n1": "n[2,1]", "n9,n10,n010": "n[9-10,010]", "r[1-2]n[1-2]": "r1n[1-2],r2n[1-2]",
		"n[1": "!", "n[2-1]": "!", "n[]": "!", "n[1-999999]": "!", "n]": "!",
	})
	table(t, func(text string) (bool, error) {
		return MatchFeatures(text, func(feature string) bool { return feature == "a" || feature == "ib" })
	}, map[string]string{"a": "true", "a&b": "false", "(b|a)&ib": "true", "[b|c]": "false", "a,ib": "true", "a&": "!", "(a": "!", "a*2": "!"})
}

func TestPatterns(t *testing.T) {
	table(t, func(text string) (string, error) {
		return ExpandPattern(text, func(letter byte) (string, bool) {
			value, ok := map[byte]string{'a': "7", 'J': "12.3", 'x': "5%a"}[letter]
			return value, ok
		}), nil
	}, map[string]string{"%4a-%4J-%4x": "0007-0012.3-5%a", "%%a%q%": "%a%q%", `\%a`: "%a", "%99a": "0000000007"})
	long := strings.Repeat("n", 3000)
	if name := ExpandPattern(strings.Repeat("%x", 1000), func(byte) (string, bool) { return long, true }); len(name) > 3*len(long) || len(name) <= maxNameBytes {
		t.Errorf("a name that no file can have grew to %d bytes", len(name))
	}
}
