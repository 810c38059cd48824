package yarn

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// These are the requests of each method of ResourceManager in Python's yarn-api-client, with its
// headers. It takes the statuses 200 and 202, and reads every body as JSON.
func TestTheRequestsOfPythonsClient(t *testing.T) {
	t.Parallel()
	r := newBusyRig(t)
	r = r.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(":"+r.Token))).with("Accept", "*/*")
	id := r.idOf("shop/dev/half")
	app := "/apps/" + id
	attempt := app + "/appattempts/" + r.get(app+"/appattempts").at("appAttempts.appAttempt.0.appAttemptId")
	container := r.get(attempt + "/containers").at("container.0.containerId")
	expiry := time.Now().Add(time.Hour).UTC().Format("2006-01-02T15:04:05.000-0700")
	for _, c := range []struct{ method, path, body, at, want string }{
		{"cluster_information", "/info", "", "clusterInfo.haState", "ACTIVE"},
		{"cluster_metrics", "/metrics", "", "clusterMetrics.activeNodes", "1"},
		{"cluster_scheduler_queue", "/scheduler", "", "scheduler.schedulerInfo.queues.queue.1.queues.queue.*.queueName", "train eval"},
		{"cluster_queue_partition", "/scheduler", "", "scheduler.schedulerInfo.queues.queue.0.capacities.queueCapacitiesByPartition.0.absoluteUsedCapacity", "6.25"},
		{"cluster_applications", "/apps?states=RUNNING%2CACCEPTED&finalStatus=UNDEFINED&user=root&limit=5&startedTimeBegin=1&applicationTypes=batch%2Cservice&applicationTags=preemptible&deSelects=resourceRequests",
			"", "apps.app.*.name", "ml/dev/waits shop/dev/half"},
		{"cluster_applications", "/apps?queue=ml", "", "apps.app.*.name", "ml/dev/waits ml/dev/yearly"},
		{"cluster_application_statistics", "/appstatistics?states=RUNNING&applicationTypes=batch", "", "appStatInfo.statItem.0.count", "1"},
		{"cluster_application", app, "", "app.id", id},
		{"cluster_application_attempt_info", attempt, "", "appAttemptState", "RUNNING"},
		{"cluster_application_attempt_containers", attempt + "/containers", "", "container.*.allocatedMB", "256"},
		{"cluster_application_attempt_container_info", attempt + "/containers/" + container, "", "assignedNodeId", "n1:0"},
		{"cluster_application_state", app + "/state", "", "state", "RUNNING"},
		{"cluster_nodes", "/nodes?states=RUNNING%2CNEW", "", "nodes.node.*.id", "n1:0"},
		{"cluster_node", "/nodes/n1:0", "", "node.state", "RUNNING"},
		{"cluster_change_application_queue", app + "/queue", `{"queue": "train"}`, "queue", "root.ml.train"},
		{"cluster_get_application_queue", app + "/queue", "", "queue", "root.ml.train"},
		{"cluster_change_application_priority", app + "/priority", `{"priority": 2}`, "priority", "2"},
		{"cluster_get_application_priority", app + "/priority", "", "priority", "2"},
		{"cluster_update_application_timeout", app + "/timeout", fmt.Sprintf(`{"timeout": {"type": "LIFETIME", "expiryTime": %q}}`, expiry), "timeout.type", "LIFETIME"},
		{"cluster_application_timeouts", app + "/timeouts", "", "timeouts.timeout.0.type", "LIFETIME"},
		{"cluster_application_timeout", app + "/timeouts/LIFETIME", "", "timeout.type", "LIFETIME"},
		{"cluster_scheduler_conf_mutation", "/scheduler-conf", "", "property.*.name", "yarn.scheduler.capacity.root.queues"},
		{"cluster_application_kill", app + "/state", `{"state": "KILLED"}`, "state", "RUNNING"},
	} {
		a := r.get(c.path)
		if c.body != "" {
			a = r.with("Content-Type", "application/json").put(c.path, c.body)
		}
		if got := a.at(c.at); a.status != http.StatusOK && a.status != http.StatusAccepted || got != c.want && (c.at != "property.*.name" || !strings.Contains(got, c.want)) {
			t.Errorf("%s: got %d with %s %q, want %q", c.method, a.status, c.at, got, c.want)
		}
	}
	r.get(app+"/appattempts/appattempt_1_0001_000001").refuses(http.StatusNotFound, "NotFoundException", "not found")
	r.get(attempt+"/containers/"+container+"9").refuses(http.StatusNotFound, "NotFoundException", "not found")
}
