package aurora

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// filter is passed by any of its values, or by all if it has none.
type filter[T comparable] map[T]bool

func filterOf[T comparable](values []T) filter[T] {
	if len(values) == 0 {
		return nil
	}
	f := filter[T]{}
	for _, value := range values {
		f[value] = true
	}
	return f
}

func (f filter[T]) allows(value T) bool { return len(f) == 0 || f[value] }

// matchesKey compares the parts of a pattern that are set with those of a job's key.
func matchesKey(pattern schema.JobKey, key string) bool {
	role, rest, _ := strings.Cut(key, "/")
	environment, name, _ := strings.Cut(rest, "/")
	return cmp.Or(pattern.Role, role) == role && cmp.Or(pattern.Environment, environment) == environment && cmp.Or(pattern.Name, name) == name
}

// taskQuery is a TaskQuery made ready to match.
type taskQuery struct {
	key              schema.JobKey
	jobs, ids, hosts filter[string]
	instances        job.Instances
	states           []string
	// hopeless is set if it asks only for what cannot exist.
	hopeless bool
}

func newTaskQuery(asked *schema.TaskQuery) (q taskQuery, err error) {
	q = taskQuery{
		key: schema.JobKey{Role: valueOf(asked.Role), Environment: valueOf(asked.Environment), Name: valueOf(asked.JobName)},
		ids: filterOf(asked.TaskIDs), hosts: filterOf(asked.SlaveHosts), jobs: filter[string]{},
	}
	for _, key := range asked.JobKeys {
		if name, err := keyText(&key); err == nil {
			q.jobs[name] = true
		}
	}
	for _, status := range asked.Statuses {
		if s, exists := job.ParseState(schema.Name(status)); exists && !slices.Contains(q.states, s.String()) {
			q.states = append(q.states, s.String())
		}
	}
	q.hopeless = len(asked.JobKeys) > 0 && len(q.jobs) == 0 || len(asked.Statuses) > 0 && len(q.states) == 0
	q.instances, err = instanceSet("query.instanceIds", asked.InstanceIDs)
	return q, err
}

// matches checks all but the states, which every list is narrowed to.
func (q *taskQuery) matches(task *stintv1.Task) bool {
	return matchesKey(q.key, task.Job) && q.jobs.allows(task.Job) && q.ids.allows(task.Id) && q.hosts.allows(task.Node) &&
		(len(q.instances) == 0 || q.instances.Contains(task.Instance))
}

// listsFor returns the narrowest lists that together hold a query's tasks.
func (c *call) listsFor(q *taskQuery) (lists []*stintv1.ListTasksRequest, err error) {
	if name, err := keyText(&q.key); err == nil {
		return []*stintv1.ListTasksRequest{{Job: name, Instances: q.instances.String()}}, nil
	}
	switch {
	case len(q.jobs) > 0:
		for _, name := range slices.Sorted(maps.Keys(q.jobs)) {
			lists = append(lists, &stintv1.ListTasksRequest{Job: name, Instances: q.instances.String()})
		}
	case len(q.ids) > 0:
		return c.listsWith(q.ids)
	case len(q.hosts) > 0:
		for _, name := range slices.Sorted(maps.Keys(q.hosts)) {
			if name != "" {
				lists = append(lists, &stintv1.ListTasksRequest{Node: name})
			}
		}
	default:
		lists = append(lists, &stintv1.ListTasksRequest{Role: q.key.Role})
	}
	return lists, nil
}

// listsWith returns the lists of the instances that some tasks belong to.
func (c *call) listsWith(ids filter[string]) (lists []*stintv1.ListTasksRequest, err error) {
	byJob := map[string][]job.Span{}
	for id := range ids {
		if _, valid := state.ParseTaskID(id); !valid {
			continue
		}
		found, err := c.Tasks.GetTask(c.ctx, &stintv1.GetTaskRequest{Id: id})
		if err == nil {
			byJob[found.Task.Job] = append(byJob[found.Task.Job], job.OneInstance(found.Task.Instance)...)
		} else if !notFound(err) {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byJob)) {
		instances, _ := job.NewInstances(byJob[name])
		lists = append(lists, &stintv1.ListTasksRequest{Job: name, Instances: instances.String()})
	}
	return lists, nil
}

// foundTask is a task with what it runs, if that was asked for.
type foundTask struct {
	*stintv1.Task
	spec *stintv1.JobSpec
}

func checkWindow(offset, limit int32) error {
	if offset < 0 || limit < 0 {
		return invalid("the query's offset is %d and its limit %d; neither may be negative", offset, limit)
	}
	return nil
}

func (c *call) findTasks(asked *schema.TaskQuery, withSpecs bool) (found []foundTask, err error) {
	q, err := newTaskQuery(asked)
	skip, limit := valueOf(asked.Offset), valueOf(asked.Limit)
	if err := cmp.Or(err, checkWindow(skip, limit)); err != nil || q.hopeless {
		return nil, err
	}
	lists, err := c.listsFor(&q)
	if err != nil {
		return nil, err
	}
	wanted := min(int(cmp.Or(limit, maxListed+1)), maxListed+1)
	for _, list := range lists {
		list.States, list.WithSpecs, list.PageSize = q.states, withSpecs, pageSize
		err := eachPage(c, c.Tasks.ListTasks, list, &list.PageToken, func(page *stintv1.ListTasksResponse) bool {
			found = slices.Grow(found, min(len(page.Tasks), wanted))
			for _, task := range page.Tasks {
				switch {
				case len(found) == wanted || !q.matches(task):
				case skip > 0:
					skip--
				case withSpecs:
					found = append(found, foundTask{task, page.Specs[task.Spec]})
				default:
					found = append(found, foundTask{Task: task})
				}
			}
			return len(found) < wanted
		})
		if err != nil && !notFound(err) {
			return nil, err
		} else if len(found) == wanted {
			break
		}
		if len(found) > pageSize {
			if err := c.enterLongLists(); err != nil {
				return nil, err
			}
		}
	}
	return found, checkListed(len(found), "tasks", "narrow the query, or give it a limit and an offset")
}
