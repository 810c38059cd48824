package spec

import (
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/format/strict"
)

// awkwardJobs are seeds of FuzzDocuments, which writes each job and reads it back.
var awkwardJobs = []string{
	`{kind: batch, job: a/b/c, indices: "3,5-11:2,20-22", maxRunning: 2, retryOn: [75, out-of-memory], maxFailures: 1, rerun: false, nice: 5, hold: true,
  begin: "2030-01-31T18:00:00+01:00", checkpoint: {}, notify: {when: [start, failure], mail: ann}, logs: {fileSize: 1.5KiB}, title: "a: b",
  after: [a/b/d, {job: a/b/e, when: failure, instances: 4}], command: [x, "", null_, "010", "~", "<<"], workdir: /data, output: {stdout: out}}`,
	`{kind: batch, job: a/b/c, gang: true, command: x, groups: [{name: head, leads: true, ports: [{name: p, number: 80}, q]}, {name: w, instances: 2, resources: {gpus: 0.25}}]}`,
	`{kind: service, job: a/b/c, everyNode: true, command: x, stop: {delay: 0s, signal: QUIT}, init: [{name: i, command: y}], api: read,
  volumes: [{name: v, size: 1.5GiB}], files: [{path: f, template: "{{env \"A\"}}\n", onChange: HUP}]}`,
	`{kind: service, job: a/b/c, instances: 0, availability: {maxDown: 0, surge: 2, upFor: 0s}, command: "#!/bin/sh\n\techo a \n\n",
  env: {"<<": " a\n b", B: "\ta\nb", C: "", D: "null", E: "a\r\nb\u2028", F: "! x", G: "\n"}}`,
}

func checkJobReadsBack(t *testing.T, spec *job.Spec) {
	for _, write := range []func(*job.Spec) ([]byte, error){WriteJob, WriteJobJSON} {
		if _, err := write(spec); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAwkwardJobsAreValid(t *testing.T) {
	for _, text := range awkwardJobs {
		if _, err := readText(text); err != nil {
			t.Error(err)
		}
	}
}

func TestEveryFieldOfAJobIsWritten(t *testing.T) {
	var check func(path string, s strict.Schema)
	check = func(path string, s strict.Schema) {
		if s.ReadOnly {
			t.Errorf("the type of %s has no Encode, so `job export` would leave it out", path)
		}
		for name, field := range s.Properties {
			check(path+"."+name, field)
		}
		for _, form := range s.AnyOf {
			check(path, form)
		}
	}
	for _, kind := range []job.Kind{job.Service, job.Batch, job.Cron} {
		check(string(kind), jobType(kind).Schema)
	}
}

func TestAJobIsWrittenWithoutItsDefaults(t *testing.T) {
	const text = "kind: batch\njob: ml/dev/sweep\nindices: 1-11:2\ncommand: ./train.sh\nresources:\n  cpus: 0.5\n  mem: 4GiB\ntimeLimit: 1h30m\n"
	set, err := readText(text + "killGrace: 30s\nrerun: true")
	if err != nil {
		t.Fatal(err)
	}
	spec := set.Documents[0].Job
	if written, err := WriteJob(spec); err != nil || string(written) != text {
		t.Errorf("got %s, %v", written, err)
	}
	spec.Policy.Update.Rollback = false
	if _, err := WriteJob(spec); err == nil || !strings.Contains(err.Error(), "its update would differ") {
		t.Errorf("a field that a batch job's document lacks gave %v", err)
	}
}
