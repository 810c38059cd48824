package mesos

// The operator API shows frameworks and their jobs, and every node. It reads them
// as any client would, so a caller outside a job's role sees no labels or messages,
// and a task's id only as the job's name has it.

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

// completedTasks is how many of a framework's are listed, as in Mesos.
const completedTasks = 1000

// census is the frameworks and their jobs.
type census struct {
	drivers    []*stintv1.Driver
	frameworks schema.GetFrameworks
	tasks      schema.GetTasks
	executors  schema.GetExecutors
	// listed has each task that is in those, by its id in Stint.
	listed map[string]schema.Task
}

func (h *handler) listDrivers(ctx context.Context) (drivers []*stintv1.Driver, err error) {
	err = eachPage(func(token string) (string, error) {
		page, err := ask(ctx, h.api.Drivers.ListDrivers, &stintv1.ListDriversRequest{Kind: driverKind, PageToken: token, PageSize: 100})
		drivers = append(drivers, page.GetDrivers()...)
		return page.GetNextPageToken(), err
	})
	return drivers, err
}

func (h *handler) takeCensus(ctx context.Context) (*census, error) {
	drivers, err := h.listDrivers(ctx)
	if err != nil {
		return nil, err
	}
	c := &census{drivers: drivers, listed: map[string]schema.Task{}}
	allocated, completed, roles := map[schema.ID]bag{}, map[schema.ID][]schema.Task{}, map[string]bool{}
	for _, d := range drivers {
		allocated[schema.ID(d.GetId())] = nil
		for _, role := range d.GetRoles() {
			roles[role] = true
		}
	}
	count := func(task *stintv1.Task, spec *stintv1.JobSpec) {
		described := describeTask(task, spec)
		id := described.FrameworkID
		if _, ofFramework := allocated[id]; !ofFramework {
			return
		}
		if !described.State.Terminal() {
			allocated[id] = allocated[id].plus(bagOfAmounts(spec.GetResources())...)
		}
		switch {
		case isExecutor(task, spec):
			if !described.State.Terminal() {
				c.executors.Executors = append(c.executors.Executors, schema.Executor{AgentID: described.AgentID, ExecutorInfo: schema.ExecutorInfo{
					ExecutorID: cmp.Or(described.ExecutorID, described.TaskID), FrameworkID: id, Name: described.Name, Resources: described.Resources, Labels: described.Labels,
				}})
			}
			return
		case described.State.Terminal():
			completed[id] = append(completed[id][max(len(completed[id])+1-completedTasks, 0):], described)
		case described.State == schema.Unreachable:
			c.tasks.UnreachableTasks = append(c.tasks.UnreachableTasks, described)
		default:
			c.tasks.Tasks = append(c.tasks.Tasks, described)
		}
		c.listed[task.GetId()] = schema.Task{TaskID: described.TaskID, FrameworkID: id, AgentID: described.AgentID, State: described.State}
	}
	for _, role := range resource.SortedKeys(roles) {
		if err := eachPage(func(token string) (string, error) {
			page, err := ask(ctx, h.api.Tasks.ListTasks, &stintv1.ListTasksRequest{Role: role, OfDrivers: true, WithSpecs: true, PageToken: token})
			for _, task := range page.GetTasks() {
				count(task, page.GetSpecs()[task.GetSpec()])
			}
			return page.GetNextPageToken(), err
		}); err != nil {
			return nil, err
		}
	}
	for _, d := range drivers {
		f := describeFramework(d)
		c.tasks.CompletedTasks = append(c.tasks.CompletedTasks, completed[f.FrameworkInfo.ID]...)
		if f.AllocatedResources = allocated[f.FrameworkInfo.ID].resources(style{older: true}); d.GetEnded() == nil {
			c.frameworks.Frameworks = append(c.frameworks.Frameworks, f)
		} else {
			c.frameworks.CompletedFrameworks = append(c.frameworks.CompletedFrameworks, f)
		}
	}
	return c, nil
}

func (h *handler) state(ctx context.Context) (*schema.GetState, *census, error) {
	c, err := h.takeCensus(ctx)
	if err != nil {
		return nil, nil, err
	}
	agents, err := h.agents(ctx, nil)
	return &schema.GetState{GetTasks: &c.tasks, GetExecutors: &c.executors, GetFrameworks: &c.frameworks, GetAgents: agents}, c, err
}

func describeFramework(d *stintv1.Driver) schema.Framework {
	f := schema.Framework{Active: d.GetAttached(), Connected: d.GetAttached(), RegisteredTime: new(nanosecondsOf(d.GetCreated().AsTime()))}
	if schema.Protobuf.Decode(d.GetInfo(), &f.FrameworkInfo) != nil { // anyone may register a driver of this kind
		f.FrameworkInfo = schema.FrameworkInfo{}
	}
	if f.FrameworkInfo.ID = schema.ID(d.GetId()); d.GetEnded() != nil {
		f.UnregisteredTime = new(nanosecondsOf(d.GetEnded().AsTime()))
	}
	return f
}

// splitJob returns the framework and the name of a job.
func splitJob(key string) (framework schema.ID, name string) {
	_, rest, _ := strings.Cut(key, "/")
	environment, name, _ := strings.Cut(rest, "/")
	return schema.ID(environment), name
}

func isExecutor(task *stintv1.Task, spec *stintv1.JobSpec) bool {
	_, name := splitJob(task.GetJob())
	return spec.GetAnnotations()[taskAnnotation] == "" && strings.HasPrefix(name, "executor-")
}

func describeTask(task *stintv1.Task, spec *stintv1.JobSpec) schema.Task {
	framework, name := splitJob(task.GetJob())
	notes, resources := spec.GetAnnotations(), bagOfAmounts(spec.GetResources())
	for _, port := range spec.GetFixedPorts() {
		resources = resources.plus(lot{kind: kind{name: resource.Ports}, ports: resource.Ranges{{Begin: uint64(port), End: uint64(port)}}})
	}
	described := schema.Task{
		Name: spec.GetTitle(), TaskID: schema.ID(cmp.Or(notes[taskAnnotation], name)), FrameworkID: framework, AgentID: schema.ID(task.GetNode()),
		Resources: resources.resources(style{older: true}),
	}
	if executor := schema.ID(notes[executorAnnotation]); executor != described.TaskID {
		described.ExecutorID = executor
	}
	if labels := new(schema.Labels); schema.JSON.Decode([]byte(notes[labelsAnnotation]), labels) == nil {
		described.Labels = labels
	}
	status := statusOf(task, described.TaskID)
	described.State, described.Statuses = status.State, []schema.TaskStatus{status}
	return described
}

// statusOf is how a task stands for an operator, whatever its framework has been told so far.
func statusOf(task *stintv1.Task, id schema.ID) (status schema.TaskStatus) {
	switch state := task.GetState(); {
	case state == "THROTTLED" || state == "PENDING" || state == "ASSIGNED":
		status.State = schema.Staging
	case state == "STARTING":
		status.State = schema.Starting
	case state == "RUNNING":
		status.State = schema.Running
	case state == "PARTITIONED":
		status.State = schema.Unreachable
	case isStopping(state):
		status.State = schema.Killing
	default:
		status = endingOf(task, "")
	}
	status.TaskID, status.AgentID, status.Message, status.Timestamp = id, schema.ID(task.GetNode()), task.GetMessage(), timestampOf(task.GetChanged().AsTime())
	return status
}

// agents returns the nodes of some names, or with none all.
func (h *handler) agents(ctx context.Context, names []string) (*schema.GetAgents, error) {
	all := new(schema.GetAgents)
	return all, eachPage(func(token string) (string, error) {
		page, err := ask(ctx, h.api.Nodes.ListNodes, &stintv1.ListNodesRequest{Names: names, PageSize: pageSize, PageToken: token})
		for _, n := range page.GetNodes() {
			total := bagOfAmounts(n.GetCapacity())
			if offered, err := resource.ParseResources(n.GetResources(), ""); err == nil {
				total = total.plus(lot{kind: kind{name: resource.Ports}, ports: offered.ForRole("").RangesOf(resource.Ports)})
			}
			resources := total.resources(style{older: true})
			all.Agents = append(all.Agents, schema.Agent{
				AgentInfo: schema.AgentInfo{Hostname: n.GetName(), ID: schema.ID(n.GetName()), Port: agentPort, Resources: resources, Attributes: attributesOf(n.GetAttributes())},
				Active:    n.GetConnected(), Deactivated: strings.HasPrefix(n.GetMaintenance(), "DRAIN"), Version: Version, PID: fmt.Sprintf("slave(1)@%s:%d", n.GetAddress(), agentPort),
				TotalResources: resources, AllocatedResources: bagOfAmounts(n.GetUsed()).resources(style{older: true}),
			})
		}
		return page.GetNextPageToken(), err
	})
}
