package yarn

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/servertest"
)

const badRequestException = "BadRequestException"

func TestADashboardSeesTheCluster(t *testing.T) {
	r := newBusyRig(t)
	r.AddNode("n2", "cpus:2;mem:1024", nil)
	servertest.Must(r.SetMaintenance(t.Context(), &stintv1.SetMaintenanceRequest{Nodes: []string{"n2"}, Maintenance: "DRAINING"}))
	r.Do(func(*engine.Engine) error { return nil })
	for _, path := range []string{"", "/", "/info", "/info?user.name=ann"} {
		r.get(path).has("clusterInfo", "state=STARTED haState=ACTIVE hadoopVersion=3.4.0")
	}
	r.get("/metrics").has("clusterMetrics", `appsSubmitted=4 appsRunning=1 appsPending=2 appsFailed=1 appsCompleted=0 appsKilled=0
		allocatedMB=256 pendingMB=512 allocatedVirtualCores=1 pendingVirtualCores=2 containersAllocated=1 containersPending=1
		totalNodes=2 activeNodes=1 decommissionedNodes=1 lostNodes=0`)

	const n1 = "id=n1:0 nodeHostName=n1 rack=/a state=RUNNING numContainers=1 usedMemoryMB=256 availMemoryMB=7936 usedVirtualCores=1 availableVirtualCores=7"
	r.get("/nodes").has("nodes.node.0", n1)
	r.get("/nodes/n1:0").has("node", n1)
	r.get("/nodes?states=lost,DECOMMISSIONED").has("nodes.node.*", "id=n2:0 rack=/default-rack")
	r.get("/nodes?states=UNHEALTHY").is(http.StatusOK, `{"nodes":{}}`)
	r.get("/nodes?states=ASLEEP").refuses(http.StatusBadRequest, badRequestException, "ASLEEP")
	r.get("/nodes/n3:0").refuses(http.StatusNotFound, "NotFoundException", "n3")
}

func TestSharesAreShownRelativeToTheParentAndToTheCluster(t *testing.T) {
	const root = "scheduler.schedulerInfo"
	newRig(t).get("/scheduler").has(root+".queues.queue.0", "capacity=25 usedCapacity=0") // without nodes too

	scheduler := newBusyRig(t).get("/scheduler")
	scheduler.has(root, "type=capacityScheduler queueName=root capacity=100 maxCapacity=100 usedCapacity=6.25")
	scheduler.has(root+".queues.queue.0", `type=capacitySchedulerLeafQueueInfo queueName=web state=RUNNING capacity=25 maxCapacity=75
		usedCapacity=25 absoluteUsedCapacity=6.25 resourcesUsed.memory=256 resourcesUsed.vCores=1 minEffectiveCapacity.vCores=2
		numApplications=1 numActiveApplications=1 numPendingApplications=0 numContainers=1 maxApplications=20 userLimitFactor=2 queues=`)
	scheduler.has(root+".queues.queue.1", "type= queuePath=root.ml numApplications=2 numContainers=")
	scheduler.has(root+".queues.queue.1.queues.queue.0", "capacity=66.666664 absoluteCapacity=50 numPendingApplications=2 pendingContainers=1 userLimitFactor=-1")
}

func TestAPoolIsAPartitionOfItsQueuesAndTheMeasureOfItsJobs(t *testing.T) {
	r := newRig(t)
	r.Submit(`{"queues": {"root": {"queues": [
		{"name": "web", "capacity": "25%", "poolAccess": {}},
		{"name": "ml", "capacity": "75%", "poolAccess": {"pools": ["fast"]}, "pools": {"fast": {"capacity": "50%"}}}]}}}`)
	r.AddNode("n1", "cpus:16;mem:8192", nil)
	r.Do(func(e *engine.Engine) error {
		offered := servertest.Must(resource.ParseResources("cpus:4;mem:8192", ""))
		_, err := e.Connect(engine.Hello{Machine: state.Machine{Name: "n2", Address: "127.0.0.1", Pool: "fast", Resources: offered}})
		return err
	})
	r.Submit(`{"job": {"job": "ml/dev/fit", "kind": "batch", "queue": "ml", "pool": "fast", "instances": 2,
		"resources": {"cpus": 0.5, "mem": 256}, "command": {"shell": "work"}}}`)
	r.Advance("ml/dev/fit", 2, job.Assigned, engine.Report{State: job.Running, ExitCode: -1})

	const web, ml = "scheduler.schedulerInfo.queues.queue.0", "scheduler.schedulerInfo.queues.queue.1"
	scheduler := r.get("/scheduler")
	scheduler.has(web, "nodeLabels= capacities.queueCapacitiesByPartition.*.capacity=25")
	scheduler.has(ml, "nodeLabels.*=fast capacity=75 usedCapacity=0 capacities.queueCapacitiesByPartition.0.capacity=75")
	scheduler.has(ml+".capacities.queueCapacitiesByPartition.1", "partitionName=fast absoluteCapacity=50 usedCapacity=50 absoluteUsedCapacity=25")
	scheduler.has(ml+".resources.resourceUsagesByPartition.1", "partitionName=fast used.memory=512 used.vCores=1 pending.memory=0")

	r.get("/apps").has("apps.app.0", "queueUsagePercentage=50 clusterUsagePercentage=25")
}

func TestJobsAreListedAsApplications(t *testing.T) {
	r := newBusyRig(t)
	half, bad := r.idOf("shop/dev/half"), r.idOf("ml/dev/bad")
	if !regexp.MustCompile(`^application_\d{13}_0002$`).MatchString(half) {
		t.Errorf("the id is %q", half)
	}
	r.get("/apps/"+half).has("app", "id="+half+` name=shop/dev/half user=root queue=root.web state=RUNNING finalStatus=UNDEFINED
		progress=50 applicationType=BATCH finishedTime=0 allocatedMB=256 allocatedVCores=1 runningContainers=1
		trackingUI=ApplicationMaster trackingUrl=`+strings.TrimSuffix(r.root, Root)+"/#/jobs/shop/dev/half")
	r.get("/apps/"+bad).has("app", "state=FAILED finalStatus=FAILED progress=100 runningContainers=0 trackingUI=History")
	r.get("/apps?queue=web").has("apps.app.0", "queueUsagePercentage=25 clusterUsagePercentage=6.25")
	r.get("/apps?state=FAILED").has("apps.app.0", "queueUsagePercentage=0 clusterUsagePercentage=0")
	r.get("/apps/"+bad+"/state").is(http.StatusOK, `{"state":"FAILED"}`)

	for query, want := range map[string]string{
		"":                                "bad waits yearly half",
		"states=running,ACCEPTED":         "waits half",
		"state=FAILED&states=SUBMITTED":   "bad yearly",
		"states=NEW":                      "",
		"finalStatus=UNDEFINED&limit=2":   "waits yearly",
		"queue=ml":                        "waits yearly",
		"queue=root.web&user=root":        "half",
		"queue=nope":                      "",
		"user=ann":                        "",
		"name=ml/dev":                     "",
		"applicationTypes=cron,x&limit=1": "yearly",
		"applicationTags=production":      "",
		"finishedTimeBegin=1":             "bad",
		"startedTimeEnd=1":                "",
		"startedTimeBegin=1&deSelects=resourceRequests&applicationTags=preemptible": "bad waits yearly half",
	} {
		listed := r.get("/apps?" + query)
		listed.is(http.StatusOK)
		if got := strings.NewReplacer("ml/dev/", "", "shop/dev/", "").Replace(listed.at("apps.app.*.name")); got != want {
			t.Errorf("%s lists %q, want %q", query, got, want)
		}
	}
	for _, query := range []string{"states=DONE", "limit=0", "finalStatus=OK", "startedTimeBegin=now", "finishedTimeEnd=1&finishedTimeBegin=2", "owner=ann"} {
		name, _, _ := strings.Cut(query, "=")
		r.get("/apps?"+query).refuses(http.StatusBadRequest, badRequestException, name)
	}
	r.get("/apps/job_1").refuses(http.StatusBadRequest, badRequestException, "job_1")
	for _, id := range []string{"application_1_0002", "application_1_0000", half + "9"} {
		r.get("/apps/"+id).refuses(http.StatusNotFound, "NotFoundException", id)
	}
}

func TestAListLongerThanAPageIsOneDocument(t *testing.T) {
	r := newRig(t)
	jobs := make([]string, pageSize+2)
	for i := range jobs {
		jobs[i] = batch(fmt.Sprint("ml/dev/j", i), "train", 1, 1)
	}
	r.Submit(jobs...)
	if got := len(strings.Fields(r.get("/apps").at("apps.app.*.id"))); got != len(jobs) {
		t.Errorf("JSON lists %d applications, want %d", got, len(jobs))
	}
	var apps struct {
		IDs []string `xml:"app>id"`
	}
	if err := xml.Unmarshal([]byte(r.with("Accept", "application/xml").get(fmt.Sprint("/apps?limit=", pageSize+1)).body), &apps); err != nil || len(apps.IDs) != pageSize+1 {
		t.Errorf("XML lists %d applications: %v", len(apps.IDs), err)
	}
}

func TestAKillIsAcceptedUntilTheJobHasEnded(t *testing.T) {
	r := newBusyRig(t)
	const kill = `{"state": "KILLED"}`
	path := "/apps/" + r.idOf("shop/dev/half") + "/state"
	r.as("eve").put(path, kill).refuses(http.StatusForbidden, "ForbiddenException", "eve")
	r.put(path, `{"state": "FAILED"}`).refuses(http.StatusBadRequest, badRequestException, "KILLED")
	r.put(path, `{"state": "KILLED", "diagnostics": "why"}`).refuses(http.StatusBadRequest, badRequestException, "diagnostics")
	r.put(path, `{"state": "RUNNING"}`).is(http.StatusOK, `{"state":"RUNNING"}`)

	accepted := r.put(path, `{"state": "KILLED", "diagnostics": null}`)
	accepted.is(http.StatusAccepted, `{"state":"RUNNING"}`)
	if got := accepted.header.Get("Location"); got != Root+path {
		t.Errorf("the location is %q", got)
	}
	r.Advance("shop/dev/half", 1, job.Killing, engine.Report{State: job.Killed, ExitCode: -1})
	r.with("Accept", "application/xml").put(path, "<appstate><state>KILLED</state></appstate>").is(http.StatusOK, "<appstate><state>KILLED</state></appstate>")
	r.put("/apps/"+r.idOf("ml/dev/bad")+"/state", kill).is(http.StatusOK, `{"state":"FAILED"}`)
}

func TestXMLIsSentToThoseWhoPreferIt(t *testing.T) {
	r := newBusyRig(t)
	inXML := r.with("Accept", "application/json;q=0.5, application/xml")
	for path, texts := range map[string][]string{
		"/info":           {xmlHeader + "<clusterInfo><id>"},
		"/metrics":        {"<clusterMetrics><appsSubmitted>4<"},
		"/nodes":          {"<nodes><node><rack>/a<", "</node></nodes>"},
		"/apps?user=eve":  {"<apps></apps>"},
		"/scheduler-conf": {"<configuration><property><name>", "<value> </value>"},
		"/scheduler": {
			`<scheduler><schedulerInfo xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="capacityScheduler">`,
			`<queues><queue xsi:type="capacitySchedulerLeafQueueInfo"><queueName>web<`, "<numContainers>1<",
			"<capacities><queueCapacitiesByPartition><partitionName></partitionName><capacity>25<",
		},
	} {
		inXML.get(path).is(http.StatusOK, texts...)
	}
	inXML.get("/nodes/%3Cb%3E").is(http.StatusNotFound, "<RemoteException><exception>NotFoundException<", "&lt;b&gt;")
	for _, accept := range []string{"*/*", "application/xml, application/json", "application/xml;q=0"} {
		r.with("Accept", accept).get("/info").is(http.StatusOK, `{"clusterInfo":`)
	}
}

func TestEveryResourceNeedsAToken(t *testing.T) {
	r := newRig(t).with("Authorization", "")
	const app = "/apps/application_1_1"
	for _, path := range []string{"", "/metrics", "/scheduler", "/scheduler-conf", "/nodes", "/nodes/n1", "/apps", "/apps?states=NEW", app, app + "/state"} {
		r.get(path).refuses(http.StatusUnauthorized, "AuthorizationException", "token")
	}
	r.put("/scheduler-conf", "unread").refuses(http.StatusUnauthorized, "AuthorizationException", "token")
}

func TestWhatIsNotServedSaysSo(t *testing.T) {
	r := newRig(t)
	r.get("/reservation/list").refuses(http.StatusNotFound, "NotFoundException", "reservation")
	r.put("/metrics", "").refuses(http.StatusMethodNotAllowed, "WebApplicationException", "PUT")
	for _, path := range []string{"/apps", "/apps/new-application"} {
		r.do(http.MethodPost, path, "").refuses(http.StatusMethodNotAllowed, "WebApplicationException", "do not run on Stint")
	}
}
