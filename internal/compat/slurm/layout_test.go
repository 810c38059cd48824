package slurm

import (
	"fmt"
	"strings"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
)

func testNodes() (nodes []*stintv1.Node) {
	add := func(name string, cpus, mem, gpus float64, model string) {
		n := &stintv1.Node{Name: name, Capacity: map[string]float64{"cpus": cpus, "mem": mem, "gpus": gpus}, Attributes: map[string]string{"node": name}}
		if model != "" {
			n.Attributes["model"] = model
		}
		nodes = append(nodes, n)
	}
	add("c1", 32, 64000, 0, "")
	add("c2", 32, 63990, 0, "")
	add("c3", 32, 64000, 0, "")
	add("g1", 64, 256000, 4, "NVIDIA A100-SXM4-40GB")
	add("g2", 64, 256000, 4, "NVIDIA A10")
	nodes[0].Attributes["features"], nodes[1].Attributes["features"] = "ib,Haswell", "ib"
	return nodes
}

func TestLayouts(t *testing.T) {
	// A member is tasks/cpus/gpus/mem.
	for line, want := range map[string]string{
		"":                                  "1/1/0/0",
		"-n 48":                             "48/48/0/0",
		"-n 48 -x g[1-2]":                   "24/24/0/0 24/24/0/0 node not [g1 g2]",
		"-n 129":                            "26/26/0/0 26/26/0/0 26/26/0/0 26/26/0/0 25/25/0/0",
		"-N 2 -n 5 -c 2 --mem-per-cpu=1G":   "3/6/0/6144 2/4/0/4096",
		"-N 4 -n 2":                         "1/1/0/0 1/1/0/0",
		"-N 2-4 --ntasks-per-node=3":        "3/3/0/0 3/3/0/0",
		"-n 4 --ntasks-per-node=2 --mem=10": "2/2/0/10 2/2/0/10",
		"-n 100 -O":                         "100/1/0/0",
		"-G 6 --cpus-per-gpu=2":             "1/6/3/0 1/6/3/0",
		"--gres=gpu:A100:2 --mem-per-gpu=5": "1/1/2/10 model in [NVIDIA A100-SXM4-40GB]",
		"-C a10|c3":                         "1/1/0/0 node in [c3 g2]",
		"-C haswell":                        "1/1/0/0 features in [Haswell]",
		"-C ib&haswell":                     "1/1/0/0 node in [c1]",
		"-w c[1-2]":                         "1/1/0/0 1/1/0/0",
		"--exclusive --mem=0":               "1/32/0/63990 node in [c1 c2 c3]",
		"--exclusive -G 1":                  "1/64/4/0",
		"-c 65":                             "1/65/0/0 waits",
		"-N 6":                              "1/1/0/0 1/1/0/0 1/1/0/0 1/1/0/0 1/1/0/0 1/1/0/0 waits",
		"--mem=1T":                          "refused", "--gres=gpu:h100": "refused", "--gres=gpu:5": "refused", "-L matlab": "refused",
		"-N 1 -n 4 --ntasks-per-node=2": "refused", "--mem-per-gpu=1G": "refused", "-w c1 -x c1": "refused",
	} {
		options, _, err := syntax.Parse(jobFlags(sbatchFlags), strings.Fields(line))
		if err != nil {
			t.Fatal(err)
		}
		var l layout
		s, err := readSizes(options)
		if err == nil {
			l, err = s.layOut(testNodes())
		}
		var got []string
		for _, m := range l.members {
			got = append(got, fmt.Sprintf("%d/%d/%d/%d", m.tasks, m.cpus, m.gpus, m.mem))
		}
		for _, c := range l.constraints {
			if c.In != nil {
				got = append(got, fmt.Sprint(c.Attribute, " in ", c.In))
			} else {
				got = append(got, fmt.Sprint(c.Attribute, " not ", c.NotIn))
			}
		}
		if l.warning != "" {
			got = append(got, "waits")
		}
		if err != nil {
			got = []string{"refused"}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %s (%v); want %s", line, got, err, want)
		}
	}
}

func TestNoTwoFlagsShareANameOrLetter(t *testing.T) {
	all := [][]syntax.Flag{jobFlags(sbatchFlags), jobFlags(srunFlags), jobFlags(sallocFlags)}
	for _, table := range []string{squeueFlags, sacctFlags, scancelFlags, sinfoFlags, scontrolFlags, sacctmgrFlags} {
		all = append(all, flags(table+" version/V"))
	}
	for i, known := range all {
		seen := map[string]bool{}
		for _, flag := range known {
			for _, name := range append(strings.Fields(flag.Names), string(rune(flag.Short))) {
				if seen[name] && name != "\x00" {
					t.Errorf("table %d has %s twice", i, name)
				}
				seen[name] = true
			}
		}
	}
}

// Tools take an ended state for the outcome, so work that will run again must have none.
func TestStates(t *testing.T) {
	for _, c := range []struct {
		state, reason string
		open          bool
		want          state
	}{
		{"ASSIGNED", "", true, running}, {"PARTITIONED", "", true, running}, {"PREEMPTING", "preempted", true, completing},
		{"KILLED", "preempted", true, pending}, {"LOST", "node-lost", true, pending}, {"", "", true, pending},
		{"KILLED", "preempted", false, preempted}, {"LOST", "node-lost", false, nodeFail}, {"KILLED", "dependency", false, cancelled},
		{"FAILED", "out-of-memory", false, outOfMemory}, {"FAILED", "start-failed", false, failed}, {"FAILED", "", false, failed},
	} {
		if got := stateOf(&stintv1.InstanceSummary{State: c.state, Reason: c.reason, Open: c.open}); got != c.want {
			t.Errorf("%+v is %s", c, got)
		}
	}
}

func TestEachMemberOfAnArrayIsFoundByItsOwnID(t *testing.T) {
	message := &stintv1.JobDemand{Groups: []*stintv1.GroupDemand{{Instances: "3,5-7,20"}}}
	jobs := listing{jobs: []listedJob{{&stintv1.JobSummary{Number: 10, Numbers: 5}, readDemand(message)}}}
	for index, number := range map[uint32]uint64{3: 11, 5: 12, 7: 14} {
		_, members := jobs.resolve(syntax.ID{Number: number})
		if got := memberNumber(10, jobs.jobs[0].indices, index); got != number || members.String() != fmt.Sprint(index) {
			t.Errorf("member %d has the id %d, and %d finds %s", index, got, number, members)
		}
	}
	if j, _ := jobs.resolve(syntax.ID{Number: 15}); j != nil || memberNumber(10, jobs.jobs[0].indices, 20) != 10 {
		t.Error("the array's ids do not end where they should")
	}
}
