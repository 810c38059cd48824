package spec

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

const everything = "testdata/everything.yaml"

func readText(text string) (*Set, error) { return Read([]string{"-"}, strings.NewReader(text)) }

func mustRead(t *testing.T, paths ...string) *Set {
	t.Helper()
	set, err := Read(paths, nil)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestEveryFieldReachesItsPlace(t *testing.T) {
	const one, whole = resource.One, queue.Whole
	queues := queue.Config{
		Mappings:           []queue.Mapping{{User: "ann", Queue: "train"}, {Group: "shop", Queue: "web"}},
		MappingsOverride:   true,
		UserMaxRunningJobs: map[string]int32{"*": 10, "ann": 20},
		Root: queue.Spec{Administer: []string{"group:ops"}, Ordering: new(queue.OrderFair), Queues: []queue.Spec{
			{Name: "web", Capacity: queue.Absolute(resource.Quantities{"cpus": 64 * one, "mem": 256 << 10 * one}), Preemptible: new(false), Access: &queue.Access{}},
			{
				Name: "ml", Capacity: queue.Percent(100 * whole), Max: queue.Percent(90 * whole), Submit: []string{"ann", "group:research"},
				Pools:       map[string]queue.PoolShare{"gpu": {Capacity: queue.Percent(100 * whole), Max: queue.Percent(80 * whole)}},
				DefaultPool: new("gpu"), MaxJobs: new(int32(100)), MaxRunningJobs: new(int32(0)), MaxPriority: new(int32(5)), DefaultPriority: new(int32(1)),
				MinUserLimitPercent: new(25 * whole), UserLimitFactor: new(whole * 3 / 2), MinRunTime: new(10 * time.Minute),
				Queues: []queue.Spec{
					{Name: "train", Capacity: queue.Weight(3 * whole), Ordering: new(queue.OrderFIFO)},
					{Name: "eval", Capacity: queue.Weight(whole), Stopped: true},
				},
			},
		}},
	}
	service := job.Spec{
		Key: job.Key{Role: "shop", Env: "prod", Name: "frontend"}, Kind: job.Service, Instances: 20,
		UpdateOnly: job.Instances{{First: 0, Last: 2}, {First: 7, Last: 7}},
		Config: job.Config{Scheduling: job.Scheduling{
			Queue: "root.web", Pool: "edge", Tier: job.Production, Annotations: map[string]string{"owner": "ann"},
			Constraints: []job.Constraint{{Attribute: "rack", Limit: 1}, {Attribute: "model", In: []string{"A100", "H100"}, NotIn: []string{"K80"}}},
		}, Template: job.Template{
			Resources: resource.Quantities{"cpus": one / 2, "mem": 256 * one},
			Ports:     []string{"http", "admin"}, Command: job.Command{Shell: `exec ./serve --port "$STINT_PORT_HTTP"`},
			Env:       map[string]string{"MODE": "live", "WORKERS": "04"},
			Health:    &job.Health{HTTP: "/healthz", Port: "http", Grace: time.Second, Interval: 2 * time.Second, Timeout: 3 * time.Second, Failures: 4, Successes: 5},
			LostAfter: 2 * time.Minute, AtMostOnce: true, CPUCap: true, MaxProcesses: 64, Logs: job.Logs{Files: 2, FileBytes: 64 << 10},
			Image: "registry.example/shop:1", ImageSecret: "registry",
			Mounts:    []job.Mount{{Source: "/data", Target: "/srv", Writable: true}},
			Files:     []job.File{{Path: "run.sh", Content: "true", Executable: true}},
			Downloads: []job.Download{{URL: "https://example.com/a", Path: "a", SHA256: strings.Repeat("0", 64), Executable: true}},
			Secrets:   []job.Secret{{Name: "db", Env: "DB", Path: "db.txt"}},
		}},
		Policy: job.Policy{
			MaxFailures: 1,
			Update: job.UpdatePolicy{
				Strategy: job.Batches, Batch: []int{1, 2, 3}, PauseAfterBatch: true, Watch: 5 * time.Second, Deadline: time.Hour,
				MaxInstanceFailures: 1, MaxFailedInstances: 2, Pulse: time.Minute,
			},
			Availability: job.Availability{MinUpPercent: 9250, UpFor: 30 * time.Second},
		},
	}
	cron := job.NewSpec(job.Key{Role: "ml", Env: "prod", Name: "report"}, job.Cron)
	cron.Config.Resources, cron.Config.TimeLimit = service.Config.Resources, 7*24*time.Hour
	cron.Config.Command.Args = []string{"report", "--days", "7"}
	cron.Config.Health = job.NewHealth()
	cron.Config.Health.Command.Shell = "test -f alive"
	cron.Policy.Availability.MaxDown, cron.Policy.MaxFailures, cron.Policy.Gang = 2, -1, true
	cron.Policy.After = []job.Dependency{{Key: job.Key{Role: "ml", Env: "prod", Name: "load"}}}
	cron.Policy.Cron = job.CronPolicy{Schedule: "@daily", TimeZone: "Europe/Berlin", OnOverlap: job.OverlapSkip}

	want := []document.Document{
		{Queues: &queues},
		{Quota: &document.Quota{Role: "shop", Quota: resource.Limits{"cpus": 8 * one, "mem": 16 << 10 * one, "gpus": 0}, Limit: resource.Limits{"gpus": 4 * one}}},
		{Role: &document.Role{Name: "shop", Members: []string{"ann", "group:shop"}, Account: "www"}},
		{Job: &service},
		{Job: &cron},
	}
	if diff := cmp.Diff(want, mustRead(t, everything).Documents); diff != "" {
		t.Error(diff)
	}
}

func TestAHealthCheckDefaultsToTheOnlyPort(t *testing.T) {
	set, err := readText("{kind: service, job: a/b/c, command: x, ports: web, health: {http: /}}")
	if err != nil || set.Documents[0].Job.Config.Health.Port != "web" {
		t.Fatal(set, err)
	}
}

func TestBadDocumentsAreRefusedAtTheirLine(t *testing.T) {
	const batch, service = "kind: batch\njob: a/b/c\ncommand: x\n", "kind: service\njob: a/b/c\ncommand: x\n"
	const cron = "kind: cron\njob: a/b/c\ncommand: x\n"
	for text, want := range map[string]string{
		batch + "instnces: 2":                                                    `^stdin:4:1: unknown field "instnces"; did you mean "instances"\?`,
		batch + "environment: {A: b}":                                            `^stdin:4:1: .*did you mean "env"`,
		batch + "time_limit: 1h":                                                 `^stdin:4:1: .*did you mean "timeLimit"`,
		batch + "replicas: 2":                                                    `^stdin:4:1: .*did you mean "instances"`,
		batch + "timeout: 1h":                                                    `^stdin:4:1: .*did you mean "timeLimit"`,
		batch + "prots: [a]":                                                     `^stdin:4:1: .*did you mean "ports"`,
		batch + "cpus: 2":                                                        `^stdin:4:1: .*did you mean "resources"`,
		batch + "maxDown: 1":                                                     `^stdin:4:1: .*belongs under availability`,
		batch + "user: ann":                                                      `^stdin:4:1: unknown field "user"; the fields here are kind, job, `,
		batch + "groups: [{name: a, priority: 1}]":                               `^stdin:4:20: unknown field "priority"; the fields here are name, `,
		batch + "groups: []":                                                     `^stdin:4:9: groups is empty`,
		batch + "instances: -1":                                                  `^stdin:4:12: instances is -1`,
		batch + "resources: {cpus: -1}":                                          `^stdin:4:19: .*negative`,
		batch + "resources: {mem: 1e30}":                                         `^stdin:4:18: `,
		batch + "resources: 'memory:1G'":                                         `^stdin:4:12: .*write mem$`,
		batch + "resources: {memory: 1G}":                                        `^stdin:4:13: .*mem\b`,
		batch + "resources: gpu:1":                                               `^stdin:4:12: .*gpus`,
		batch + "resources: {cpus:1}":                                            `^stdin:4:13: .*space after each colon`,
		batch + "resources:\n  gpus: 1.5":                                        `^stdin:5:9: gpus is 1.5`,
		batch + "tier: prod":                                                     `^stdin:4:7: .*use one of production`,
		batch + "timeLimit: 60":                                                  `^stdin:4:12: .*give it a unit`,
		batch + "ports: [a, 'b c']":                                              `^stdin:4:12: port name`,
		batch + "files: [{path: ../x}]":                                          `^stdin:4:16: .*inside the sandbox`,
		batch + "schedule: '@daily'":                                             `^stdin:4:1: schedule: only a cron job`,
		batch + "update: {batch: 2}":                                             `^stdin:4:1: update: only a service`,
		service + "gang: true":                                                   `^stdin:4:1: gang: a service runs until`,
		service + "availability: {minUp: 1}":                                     `^stdin:4:.*allows no eviction.*maxDown: 0`,
		service + "availability: {surge: 2}":                                     `^stdin:4:23: .*add maxDown: 0`,
		service + "availability: {maxDown: 0, surge: 0}":                         `^stdin:4:35: .*use 1 or more`,
		service + "availability: {maxDown: 0, minUp: 1}":                         `^stdin:4:.*remove the other bound`,
		service + "atMostOnce: true\navailability: {maxDown: 0}":                 `^stdin:5:.*atMostOnce forbids`,
		service + "groups: [{name: a}]":                                          `^stdin:4:1: .*a service of its own`,
		batch + "availability: {maxDown: 0}":                                     `^stdin:4:.*work twice`,
		batch + "instances: 2\ngroups: [{name: a}]":                              `^stdin:4:.*state it in each group`,
		batch + "groups:\n- {name: a}\n- {name: a}":                              `^stdin:6:.*two groups are named a`,
		batch + "groups:\n- {name: a, instances: 0}":                             `^stdin:5:.*must be from 1`,
		batch + "groups:\n- {name: a}\n- {name: b, resources: {gpus: 1.5}}":      `^stdin:6:.*group b: gpus is 1.5`,
		batch + "killGrace: 99999d\ngroups:\n- {name: a}":                        `^stdin:4:.*killGrace`,
		batch + "groups:\n- {name: a, constraints: {attribute: rack, limit: 1}}": `^stdin:5:.*the job's own constraints`,
		"kind: batch\njob: a/b/c\ngroups:\n- {name: a, command: x}\n- {name: b}": `^stdin:5:.*group b: .*no command`,
		service + "availability: {minUp: 100%}":                                  `^stdin:4:15: .*allows no eviction`,
		service + "update: {instances: []}":                                      `^stdin:4:21: .*empty`,
		cron:                                                                     `^stdin:1:1: the field "schedule" is missing`,
		cron + "schedule: 0 0 30 2 *":                                            `^stdin:4:11: `,
		cron + "schedule: 0 0 * * *\ntimeZone: Mars/Base":                        `^stdin:5:11: .*Mars/Base`,
		"kind: batch\njob: a/../c\ncommand: x":                                   `^stdin:2:6: `,
		"kind: batch\njob: a/b/c/d\ncommand: x":                                  `^stdin:2:6: .*three parts`,
		"kind: batch\njob: a/b/c":                                                `^stdin:1:1: the job has no command`,
		"kind: servce":                                                           `^stdin:1:7: .*use one of service`,
		"job: a/b/c\nknd: batch":                                                 `^stdin:2:1: .*did you mean "kind"`,
		"job: a/b/c\nname: x":                                                    `^stdin:1:1: the document has no kind`,
		"kind: scenario":                                                         `stint sim`,
		"kind: quota\nrole: ../x":                                                `^stdin:2:7: `,
		"just words":                                                             `^stdin:1:1: expected a mapping`,
		"# nothing":                                                              `^stdin: there are no documents`,
		"kind: queues\nqueues:\n- name: a\n- name: a":                            `^stdin:4:9: .*twice`,
		"kind: queues\nqueues: [{name: a, capacity: 99%}]":                       `^stdin:2:\d+: .*99`,
		batch + "---\n" + batch + "priority: high":                               `^stdin:8:11: `,
		strings.Repeat("#\n", MaxFileBytes):                                      `^stdin:\d+: .*limit of 8 MiB`,
		batch + "ports: [" + strings.Repeat("a,", MaxFileItems):                  `^stdin:4: .*limit of 500000 lines and list items`,
		strings.Repeat("---\n"+batch, 10_001):                                    `^stdin:40002:1: more than 10000 documents`,
	} {
		if _, err := readText(text); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%.100q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func writeFiles(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAServersRefusalIsPlacedInItsFile(t *testing.T) {
	writeFiles(t, map[string]string{
		"d/2.JSON":      `[{"kind": "role", "role": "a"},` + "\n" + `{"kind": "batch", "job": "a/b/c", "command": "x", "queue": "q"}]`,
		"d/1.yml":       "kind: role\nrole: b",
		"d/README.md":   "not a document",
		"d/.1.yml":      "an editor's copy",
		"d/deep/3.yaml": "not read",
		"yarn.txt":      "yarn.scheduler.capacity.root.queues=a\nyarn.scheduler.capacity.root.a.capacity=100\n",
	})
	set := mustRead(t, "d", "yarn.txt")
	if len(set.Documents) != 4 || set.Documents[3].Queues == nil || len(set.Warnings) == 0 {
		t.Fatalf("read %+v with warnings %q", set.Documents, set.Warnings)
	}
	for _, c := range []struct {
		index       int
		field, want string
	}{{0, "role", "d/1.yml:2:7: no"}, {2, "queue", "d/2.JSON:2:60: no"}, {3, "queues[0].capacity", "yarn.txt:2"}, {4, "queue", "no"}} {
		if got := set.Locate(refusal.InDocument(refusal.Field(c.field, "no"), c.index)); !strings.HasPrefix(got.Error(), c.want) {
			t.Errorf("document %d: got %q, want %q", c.index, got, c.want)
		}
	}
}

func TestAFileSavedOnWindowsReadsTheSame(t *testing.T) {
	text, err := os.ReadFile(everything)
	if err != nil {
		t.Fatal(err)
	}
	var saved []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n"))) {
		saved = append(saved, byte(unit), byte(unit>>8))
	}
	set, err := readText(string(saved))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(mustRead(t, everything).Documents, set.Documents); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkReadTenThousandJobs(b *testing.B) {
	text := strings.Repeat("---\nkind: batch\njob: a/b/c\nresources: {cpus: 0.5, mem: 1GiB}\ncommand: [work, --hard]\ntimeLimit: 2h\n", 10_000)
	for b.Loop() {
		if _, err := readText(text); err != nil {
			b.Fatal(err)
		}
	}
}
