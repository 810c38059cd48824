// Package metrics shows a server and its cluster to Prometheus.
//
// Gauges are read off the ledgers of a committed view when they are scraped, so
// they cost nothing in between, and no more with more tasks. Only the leader
// reports the cluster, so a sum over servers counts it once. No label names a
// task, node or user. Only jobs' use of cpus and memory has to be asked of the nodes.
package metrics

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/hub"
	"github.com/stint-scheduler/stint/internal/server/replica"
	"github.com/stint-scheduler/stint/internal/server/webhook"
)

// maxScrapes bounds the scrapes that are served at once.
const maxScrapes = 8

// Config is what is measured.
type Config struct {
	Replica  *replica.Replica
	Release  string
	Webhooks func(*state.State) []webhook.Status
	// Usage measures the tasks of nodes.
	Usage func(context.Context, []state.NodeID) []hub.NodeAnswer
}

// Handler starts to follow a replica, and returns the handler of its metrics.
func Handler(config Config) http.Handler {
	flow := newFlow()
	config.Replica.Lead(flow.follow)
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		flow.scheduling, flow.starting, flow.committing, flow.endings, collector{config, flow, &meter{ask: config.Usage}},
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// collector makes the metrics that are read at each scrape.
type collector struct {
	Config
	flow  *flow
	meter *meter
}

// Describe sends nothing, which tells the registry that the set varies.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := &scrape{view: c.Replica.View(), out: out, known: map[string]*prometheus.Desc{}}
	status := c.Replica.Status()
	s.server(c.Config, status)
	if status.Leading {
		s.cluster()
		s.queues(c.flow.preemptionsIn(s.view.Queues()))
		s.roles()
		s.jobs(c.flow, c.meter)
		s.webhooks(c.Webhooks(s.view))
	}
}

// scrape sends the samples of one view. Labels are given as names and values in turn.
type scrape struct {
	view  *state.State
	out   chan<- prometheus.Metric
	known map[string]*prometheus.Desc
}

func (s *scrape) gauge(name, help string, value float64, labels ...string) {
	s.send(prometheus.GaugeValue, name, help, value, labels)
}

func (s *scrape) counter(name, help string, value uint64, labels ...string) {
	s.send(prometheus.CounterValue, name, help, float64(value), labels)
}

func (s *scrape) send(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, labels[i+1])
	}
	if s.known[name] == nil {
		s.known[name] = prometheus.NewDesc(name, help, names, nil)
	}
	metric, err := prometheus.NewConstMetric(s.known[name], kind, value, values...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(s.known[name], err)
	}
	s.out <- metric
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (s *scrape) server(config Config, status replica.Status) {
	s.gauge("stint_server_info", "Always 1; its labels name the server and its release.", 1, "server", status.Name, "release", config.Release)
	s.gauge("stint_server_disk_failing", "1 if the last write to the log failed.", oneIf(status.Trouble != nil))
	s.gauge("stint_server_stuck", "1 if a bug keeps this server from applying the log.", oneIf(status.Stuck != nil))
	s.counter("stint_engine_faults_total", "Engines that were thrown away for a bug.", status.Faults.Count)
	s.gauge("stint_engine_paused", "1 if scheduling is paused after such faults, and 2 if agents are turned away too.", float64(status.Faults.Pause))
	s.gauge("stint_raft_leading", "1 if this server leads.", oneIf(status.Leading))
	s.gauge("stint_raft_has_leader", "1 if this server knows of a leader.", oneIf(status.Leader != ""))
	s.gauge("stint_raft_term", "The Raft term, which rises with each election.", float64(status.Term))
	s.gauge("stint_raft_servers", "The servers of the cluster, reachable or not.", float64(len(status.Servers)))
	if skew, known := config.Replica.Skews()[status.Leader]; known || status.Leading {
		s.gauge("stint_server_clock_skew_seconds", "How far this server's clock is ahead of the leader's.", (-skew).Seconds())
	}
	last, applied := config.Replica.Indexes()
	s.gauge("stint_raft_last_index", "The last entry in this server's log.", float64(last))
	s.gauge("stint_raft_applied_index", "The last entry that this server has applied.", float64(applied))
	snapshot, version := config.Replica.LastSnapshot(), s.view.Version()
	s.gauge("stint_snapshot_size_bytes", "The size of the snapshot last written or loaded.", float64(snapshot.Bytes))
	s.gauge("stint_snapshot_duration_seconds", "How long that snapshot took.", snapshot.Took.Seconds())
	s.gauge("stint_snapshot_commands_since", "The commands that a restart would replay.", float64(version-min(version, snapshot.Version)))
}

func (s *scrape) webhooks(hooks []webhook.Status) {
	last := s.view.Counters().LastEvent
	for _, hook := range hooks {
		for outcome, n := range map[string]uint64{"delivered": hook.Delivered, "dropped": hook.Dropped, "missed": hook.Missed} {
			s.counter("stint_webhook_events_total", "Events that have had their turn.", n, "webhook", hook.Name, "outcome", outcome)
		}
		s.gauge("stint_webhook_events_behind", "Events that wait for their turn.", float64(last-min(last, hook.Cursor)), "webhook", hook.Name)
	}
}
