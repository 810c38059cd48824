//go:build unix

package sched_test

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/testing/sharedtest"
)

// Each benchmark times the engine deciding and applying, from tasks that are
// pending until it rests, in CPU time so that other load matters little.

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// decide steps the engine until it rests or is done, with no word from any agent, and returns the CPU time.
func (c *cluster) decide(done func() bool) time.Duration {
	start := cpuTime()
	for at, due := c.NextStep(); due && at <= c.Now() && (done == nil || !done()); at, due = c.NextStep() {
		c.ok(c.Step())
		c.Flush()
	}
	return cpuTime() - start
}

func (c *cluster) count(s job.State) int { return int(c.State().TaskCounts()[s]) }

func (c *cluster) racks(nodes int, resources string) {
	for i := range nodes {
		c.connect(machine(fmt.Sprint("n", i), resources, fmt.Sprint("rack=r", i%50)))
	}
	c.run()
}

func atBothSizes(b *testing.B, name string, run func(b *testing.B, nodes int)) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprintf("%s/nodes=%d", name, nodes), func(b *testing.B) { run(b, nodes) })
	}
}

func BenchmarkPlace(b *testing.B) {
	for _, test := range []struct {
		name string
		// These are for 5,000 nodes.
		queues, jobs, tasks int
		overRacks           bool
	}{
		{"100-jobs", 2, 100, 50_000, false},
		{"spread-over-racks", 2, 100, 50_000, true},
		{"1000-queues", 1000, 1000, 50_000, false},
		{"single-task-jobs", 2, 100_000, 100_000, false},
	} {
		atBothSizes(b, test.name, func(b *testing.B, nodes int) {
			queues, jobs, tasks := max(2, test.queues*nodes/5000), test.jobs*nodes/5000, test.tasks*nodes/5000
			var spent time.Duration
			for range b.N {
				c := newCluster(b, equalQueues(queues)...)
				c.racks(nodes, fmt.Sprintf("cpus:%d;mem:65536", tasks/nodes+1))
				for i := range jobs {
					edits := []edit{in(fmt.Sprint("q", i%queues))}
					if test.overRacks {
						edits = append(edits, service, where(job.Constraint{Attribute: "rack", Limit: tasks/jobs/50 + 1}))
					}
					c.offer(fmt.Sprint("j", i), tasks/jobs, "cpus:1;mem:1024", edits...)
				}
				runtime.GC()
				if spent += c.decide(nil); c.count(job.Assigned) != tasks {
					b.Fatalf("placed %d of %d", c.count(job.Assigned), tasks)
				}
			}
			b.ReportMetric(float64(b.N*tasks)/spent.Seconds(), "placements/cpu-s")
		})
	}
}

// BenchmarkPlaceBound starts two bound instances on each node, which is idle or must be cleared first.
func BenchmarkPlaceBound(b *testing.B) {
	for _, low := range []int{0, 2} {
		atBothSizes(b, fmt.Sprint("victims=", low), func(b *testing.B, nodes int) {
			var spent time.Duration
			for range b.N {
				c := newCluster(b)
				c.racks(nodes, "cpus:2")
				if low > 0 {
					c.submit("low", low*nodes, "cpus:1")
				}
				c.offer("x", 2*nodes, "cpus:1", service, priority(1))
				for i := range 2 * nodes {
					c.bind("x", uint32(i), fmt.Sprint("n", i/2))
				}
				runtime.GC()
				if spent += c.decide(nil); c.count(job.Assigned)+c.count(job.Preempting) != 2*nodes {
					b.Fatalf("placed %d and evicted %d", c.count(job.Assigned), c.count(job.Preempting))
				}
			}
			b.ReportMetric(spent.Seconds()*1000/float64(b.N), "cpu-ms")
		})
	}
}

// BenchmarkTurnover keeps a cluster full, with work waiting in every queue. Each
// second a task in 500 ends, and others take their places.
func BenchmarkTurnover(b *testing.B) {
	const seconds, tasksPerNode = 50, 10
	for _, test := range []struct {
		name   string
		queues int // for 5,000 nodes
		limit  time.Duration
	}{{"20-queues", 20, 0}, {"1000-queues", 1000, 0}, {"1000-queues-with-time-limits", 1000, time.Hour}} {
		atBothSizes(b, test.name, func(b *testing.B, nodes int) {
			queues, tasks := test.queues*nodes/5000, tasksPerNode*nodes
			c := newCluster(b, equalQueues(queues)...)
			c.racks(nodes, fmt.Sprintf("cpus:%d;mem:65536", tasksPerNode))
			for i := range queues {
				c.offer(fmt.Sprint("j", i), (1+b.N)*tasks/queues, fmt.Sprintf("cpus:1;mem:%d", 1024+i%10), in(fmt.Sprint("q", i)), lasting(test.limit))
			}
			c.run()
			runtime.GC()
			random, ending := rand.New(rand.NewPCG(1, 1)), tasks/500
			var spent time.Duration
			for range seconds * b.N {
				c.SetTime(c.Now().Add(time.Second))
				for _, node := range random.Perm(nodes)[:ending] {
					held := slices.Collect(c.State().NodeTasks(state.NodeID(node + 1)))
					c.report(held[random.IntN(len(held))], job.Finished)
				}
				if spent += c.decide(nil); c.State().TaskCounts().Sum(job.State.Placed) != tasks {
					b.Fatal("the cluster is not full again")
				}
			}
			b.ReportMetric(float64(seconds*b.N*ending)/spent.Seconds(), "placements/cpu-s")
		})
	}
}

func BenchmarkPlaceOpenbAtOnce(b *testing.B) {
	for _, ordering := range []queue.Ordering{queue.OrderDefault, queue.OrderFIFO} {
		for _, every := range []int{10, 1} {
			b.Run(fmt.Sprintf("%s/every=%d", ordering, every), func(b *testing.B) { placeOpenb(b, ordering, every) })
		}
	}
}

// placeOpenb takes every nth node and pod.
func placeOpenb(b *testing.B, ordering queue.Ordering, every int) {
	rows := func(name string) (taken [][]string) {
		file := must(os.Open(sharedtest.Path(b, "traces/openb/"+name)))
		defer file.Close()
		for some := range slices.Chunk(must(csv.NewReader(file).ReadAll())[1:], every) {
			taken = append(taken, some[0])
		}
		return taken
	}
	nodes, pods := rows("openb_node_list_all_node.csv"), rows("openb_pod_list_default.csv")
	var spent time.Duration
	var c *cluster
	for range b.N {
		c = newCluster(b, share("default", "100%", ordered(ordering)))
		for _, node := range nodes {
			c.connect(machine(node[0], fmt.Sprintf("cpus:%s;mem:%s;gpus:%s", must(resource.ParseAmount("cpus", node[1]+"m")), node[2], node[3])))
		}
		for _, pod := range pods {
			gpus := pod[3]
			if gpus == "1" {
				gpus = pod[4] + "m"
			}
			c.offer(pod[0], 1, fmt.Sprintf("cpus:%sm;mem:%s;gpus:%s", pod[1], pod[2], gpus))
		}
		runtime.GC()
		spent += c.decide(nil)
	}
	used := c.State().QueueAccount("root", "").Used
	b.ReportMetric(float64(b.N*c.count(job.Assigned))/spent.Seconds(), "placements/cpu-s")
	b.ReportMetric(100*float64(used.At(resource.GPUsAt))/float64(c.State().Capacity("").At(resource.GPUsAt)), "%gpus")
	b.ReportMetric(float64(c.count(job.Pending)), "left")
}

// BenchmarkSmallJobBehindABacklog has 20 waiting tasks for each node, each 20 of
// a shape of their own that waits for running tasks to end.
func BenchmarkSmallJobBehindABacklog(b *testing.B) {
	for _, queues := range []int{1, 2, 100} {
		atBothSizes(b, fmt.Sprint("queues=", queues), func(b *testing.B, nodes int) {
			c := newCluster(b, equalQueues(queues)...)
			c.racks(nodes, "cpus:16;mem:65536")
			for i := range queues {
				c.offer(fmt.Sprint("running", i), nodes/queues, "cpus:9", in(fmt.Sprint("q", i)), lasting(10*time.Hour))
			}
			c.run()
			for i := range nodes {
				c.offer(fmt.Sprint("waiting", i), 20, fmt.Sprintf("cpus:8;mem:%d", 1024+i), in(fmt.Sprint("q", i%queues)), lasting(time.Minute))
			}
			runtime.GC()
			settling := c.decide(nil)
			var all []time.Duration
			for i := range 20 * b.N {
				c.SetTime(c.Now().Add(time.Second))
				start, placed := cpuTime(), c.count(job.Assigned)
				c.offer(fmt.Sprint("small", i), 1, "cpus:0.1", in(fmt.Sprint("q", i%queues)), lasting(time.Hour))
				c.decide(func() bool { return c.count(job.Assigned) > placed })
				if all = append(all, cpuTime()-start); c.count(job.Assigned) != placed+1 {
					b.Fatal("the small job was not placed")
				}
				c.run()
			}
			slices.Sort(all)
			b.ReportMetric(all[len(all)/2].Seconds()*1000, "median-cpu-ms")
			b.ReportMetric(all[len(all)-1].Seconds()*1000, "worst-cpu-ms")
			b.ReportMetric(settling.Seconds()*1000, "backlog-cpu-ms")
		})
	}
}

// BenchmarkReclaim takes back two tasks' worth of guarantee for each node.
func BenchmarkReclaim(b *testing.B) {
	for _, test := range []struct {
		name, victim string
		shapes       int
	}{{"one-victim-each", "cpus:1", 1}, {"two-victims-each", "cpus:0.5", 1}, {"100-shapes", "cpus:1", 100}} {
		atBothSizes(b, test.name, func(b *testing.B, nodes int) {
			var spent time.Duration
			for range b.N {
				c := newCluster(b, share("owner", "20%"), share("borrower", "80%"))
				c.racks(nodes, "cpus:10;mem:65536")
				each := int(resource.One / must(resource.ParseQuantities(test.victim))[resource.CPUs])
				c.offer("borrower", 10*nodes*each, test.victim, in("borrower"))
				c.decide(nil)
				for i := range test.shapes {
					c.offer(fmt.Sprint("owner", i), 2*nodes/test.shapes, fmt.Sprintf("cpus:1;mem:%d", 1+i), in("owner"))
				}
				runtime.GC()
				if spent += c.decide(nil); c.count(job.Preempting) != 2*nodes*each {
					b.Fatalf("%d victims for %d tasks", c.count(job.Preempting), 2*nodes)
				}
			}
			b.ReportMetric(spent.Seconds()*1000/float64(b.N), "cpu-ms")
		})
	}
}
