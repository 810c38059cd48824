//go:build browser && linux

package browser

import (
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

func TestStoppingARunAndStoppingTheScheduleAreTwoActions(t *testing.T) {
	t.Parallel()
	const key = "shop/prod/sweep"
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(jobOf("cron", key, 2, `"schedule": "15 3 29 2 *", "timeZone": "Asia/Tokyo"`))
	b := pageOf(t, c)
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "America/New_York"})
	b.check(err)
	b.visit("/jobs/"+key, "03:15:00 GMT+9")
	b.lacks("Stop this run", "Kill")
	b.act("Run now", "", "Starts 2 instances")
	c.Advance(key, 2, job.Assigned, running)
	b.act("Stop this run", "", "Stops 2 instances")
	c.Advance(key, 2, job.Killing, killed)
	b.sees("sweepscheduled", "killed run by hand", "03:15:00 GMT+9")

	b.act("Run now", "")
	c.Advance(key, 2, job.Assigned, running)
	b.act("Stop the schedule", "", "No task starts or stops now")
	b.sees("Schedule stopped", "2 running")
	c.Advance(key, 2, job.Running, finished)
	b.sees("succeeded run by hand")
	b.act("Resume the schedule", "", "15 3 29 2 *")
	b.sees("sweepscheduled", "03:15:00 GMT+9")

	succeeds(t)(c.KillJob(t.Context(), &stintv1.KillJobRequest{Job: key}))
	b.sees("Schedule stopped")
	b.act("Resume the schedule", "")
	b.sees("sweepscheduled", "03:15:00 GMT+9")
}

func TestHoldEditReleaseAndRunAgain(t *testing.T) {
	t.Parallel()
	const key = "ml/dev/sweep"
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(`{"job": {"kind": "batch", "job": "ml/dev/sweep", "indices": "3-7:2", "maxRunning": 1, "command": {"shell": "work"}}}`)
	c.Advance(key, 1, job.Assigned, running)
	b := pageOf(t, c)
	b.visit("/jobs/"+key, "Instances 3 (3-7:2)", "At most 1 at once", "max-running")
	b.lacks("Scale")
	b.visit("/jobs/"+key+"?tab=logs&instance=5", "Instance 5 has not started")
	b.visit("/jobs/"+key+"?tab=logs&instance=4", "Instance 4 has no task that ran", "indices are 3-7:2")
	b.visit("/jobs/"+key, "max-running")
	b.act("Hold", "", "Holds 2 instances: 5,7")
	b.sees("sweeprunningheld")
	b.ask("Edit", "\t\t90\t3", "maxRunning 1 3", "timeLimit unset")
	b.save("dialog-edit")
	b.confirm("Edit")
	b.sees("At most 3 at once", "Time limit 90m")
	c.Advance(key, 1, job.Running, finished)
	b.act("Release", "", "Releases 2 instances", "Places 2 tasks on n1")
	c.Advance(key, 2, job.Assigned, running)
	c.Advance(key, 1, job.Running, engine.Report{State: job.Failed, Reason: job.ReasonExited, ExitCode: 1})
	c.Advance(key, 1, job.Running, finished)

	b.act("Run again", "", "Starts 1 instance: 5")
	b.sees("1 assigned", "2 finished")
	c.Advance(key, 1, job.Assigned, running)
	c.Advance(key, 1, job.Running, finished)
	b.sees("sweepsucceeded")
	b.lacks("Run again Run")
	b.act("Run all again", "", "Starts 3 instances")
	b.sees("3 assigned")
}

func TestFrequentRunsDoNotCutUpOtherJobsOnTheTimeline(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(jobOf("batch", "ml/dev/first", 1, `"resources": {"cpus": 3}, "timeLimit": "600s"`))
	c.Advance("ml/dev/first", 1, job.Assigned, running)
	c.Submit(jobOf("batch", "ml/dev/next", 1, `"resources": {"cpus": 3}, "timeLimit": "1200s"`),
		jobOf("cron", "ml/dev/tick", 1, `"resources": {"cpus": 0.5}, "timeLimit": "10s", "schedule": "* * * * *"`))
	b := pageOf(t, c)
	b.visit("/timeline?hours=1", "ml/dev/next 1 task", "ml/dev/tick")
	b.await(`document.querySelectorAll(".block.expected[href$=next]").length === 1`)
}

func TestTimelineShowsWhyAJobWaits(t *testing.T) {
	t.Parallel()
	c := servertest.Start(t)
	c.AddNode("n1", "cpus:4;mem:4096", nil)
	c.Submit(jobOf("batch", "ml/dev/first", 1, `"resources": {"cpus": 3}, "timeLimit": "3600s"`))
	c.Advance("ml/dev/first", 1, job.Assigned, running)
	c.AddNode("n2", "cpus:2;mem:4096", nil)
	c.Submit(jobOf("batch", "ml/dev/wide", 1, `"resources": {"cpus": 4}, "timeLimit": "7200s"`),
		`{"reservation": {"name": "repair", "nodes": ["n2"], "startAfter": "7200s", "duration": "3600s"}}`)
	b := pageOf(t, c)
	b.visit("/timeline", "ml/dev/wide 1 task", "Expected to start in ", "booked: repair")
	// Each block by its left, right, top and bottom, in quarters of its lane: hours, and cpus of n1.
	b.await(`[...document.querySelectorAll(".block")].map((block) => {
		const [own, lane] = [block.getBoundingClientRect(), block.parentElement.getBoundingClientRect()];
		const quarters = [(own.left - lane.left) / lane.width, (own.right - lane.left) / lane.width, (own.top - lane.top) / lane.height, (own.bottom - lane.top) / lane.height];
		return block.textContent + " " + quarters.map((part) => Math.round(4 * part)).join("");
	}).join() === %s`, "held for ml/dev/wide 0104,ml/dev/first 0114,ml/dev/wide 1304,booked: repair 2304")
	b.visit("/jobs/ml/dev/wide")
	b.press("See it on the timeline")
	b.sees("job: ml/dev/wide", "n1 4 cpus")
	b.lacks("n2")

	b.visit("/nodes/n2", "repair maintenance whole nodes")
	b.act("Delete", "")
	b.act("Cordon", "")
	b.sees("n2cordoned")
	b.await(`!document.querySelector("main").innerText.includes("repair")`)
	b.visit("/nodes/n1")
	b.ask("Drain", "", "Takes off the node 1 instance of ml/dev/first")
}
