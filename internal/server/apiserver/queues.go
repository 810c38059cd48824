package apiserver

import (
	"context"
	"slices"
	"strings"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/queue"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/server/auth"
)

func (s *Server) GetQueueTree(ctx context.Context, request *stintv1.GetQueueTreeRequest) (*stintv1.GetQueueTreeResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	pools := slices.Concat(r.view.Pools(), r.view.Queues().Pools())
	slices.Sort(pools)
	pools = slices.DeleteFunc(slices.Compact(pools), func(pool string) bool { return pool == "" })
	if pool := request.GetPool(); pool != "" && !slices.Contains(pools, pool) {
		return nil, refusal.New(refusal.NotFound, "there is no pool %.80q; the cluster has [%s]", pool, strings.Join(pools, ", ")).At("pool")
	}
	free, taken := r.roomIn(request.GetPool())
	used := r.view.QueueAccount(r.view.Queues().Root().Path, request.GetPool()).Used
	return &stintv1.GetQueueTreeResponse{Queues: r.queues(request.GetPool(), free), Pools: pools, Revocable: r.amounts(minus(used, taken))}, nil
}

// roomIn returns what is free on those of a pool's nodes that take tasks, and what is taken
// on all. The queues' accounts tell neither, since they count revocable tasks too.
func (r reader) roomIn(pool string) (free, taken resource.Vector) {
	for n := range r.view.Nodes() {
		if n.Pool != pool {
			continue
		}
		if taken.Add(n.Used); n.Open() {
			free.Add(n.Total)
			free.Sub(n.Used)
		}
	}
	return free, taken
}

func (r reader) queues(pool string, free resource.Vector) []*stintv1.Queue {
	tree, shares, capacity := r.view.Queues(), r.view.Shares(pool), r.view.Capacity(pool)
	messages := make([]*stintv1.Queue, len(tree.Queues()))
	headrooms := make([]resource.Vector, len(messages))
	for i, q := range tree.Queues() {
		account, jobs := r.view.QueueAccount(q.Path, pool), r.view.JobsIn(q.Path)
		maximum := lesser(shares[i].Max, capacity)
		headrooms[i] = lesser(minus(shares[i].Max, account.Used), free)
		if q.Parent != nil {
			headrooms[i] = lesser(headrooms[i], headrooms[q.Parent.Index])
		}
		messages[i] = &stintv1.Queue{
			Path:         q.Path,
			Leaf:         q.IsLeaf(),
			State:        queueState(q, jobs.Jobs),
			Guarantee:    r.amounts(shares[i].Guarantee),
			Maximum:      r.amounts(maximum),
			Used:         r.amounts(account.Used),
			Borrowed:     r.amounts(minus(account.Used, shares[i].Guarantee)),
			Headroom:     r.amounts(headrooms[i]),
			Demand:       r.amounts(account.Waiting),
			Jobs:         int32(jobs.Jobs),
			PlacedTasks:  int32(account.Placed),
			PendingTasks: int32(account.Pending),
			RunningJobs:  int32(jobs.RunningJobs),
		}
	}
	return messages
}

func queueState(q *queue.Queue, jobs int) string {
	switch {
	case !q.Stopped:
		return "RUNNING"
	case jobs > 0:
		return "DRAINING"
	}
	return "STOPPED"
}

func lesser(a, b resource.Vector) resource.Vector {
	least := a.Clone()
	for i := range least {
		least[i] = min(least[i], b.At(i))
	}
	return least
}

func minus(a, b resource.Vector) resource.Vector {
	difference := a.Clone()
	difference.Sub(b)
	return difference
}

func (s *Server) GetQueueConfig(ctx context.Context, _ *stintv1.GetQueueConfigRequest) (*stintv1.GetQueueConfigResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	return &stintv1.GetQueueConfigResponse{Config: wire.FromQueues(new(r.view.Queues().Config()))}, nil
}

func asksAboutSelf(caller access.Caller, request *stintv1.ListQueueRightsRequest) bool {
	return matches(request.GetUser(), caller.User) && len(request.GetGroups()) == 0
}

func (s *Server) ListQueueRights(ctx context.Context, request *stintv1.ListQueueRightsRequest) (*stintv1.ListQueueRightsResponse, error) {
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	subject := access.Caller{User: request.GetUser(), Groups: request.GetGroups()}
	switch {
	case asksAboutSelf(r.caller, request):
		subject = r.caller
	case len(subject.Groups) == 0:
		subject = r.holderOfTokens(subject.User)
	}
	response := &stintv1.ListQueueRightsResponse{User: subject.User, Groups: subject.Groups}
	for _, q := range r.view.Queues().Queues() {
		response.Rights = append(response.Rights, &stintv1.QueueRights{
			Path:       q.Path,
			Submit:     subject.Administers(q) || q.CanSubmit(subject.User, subject.Groups),
			Administer: subject.Administers(q),
		})
	}
	return response, nil
}

// holderOfTokens returns a user with all that their valid tokens carry.
func (r reader) holderOfTokens(user string) access.Caller {
	holder := access.Caller{User: user}
	for token := range auth.Tokens(r.view) {
		if token.User == user && !token.Expired(time.Now()) {
			holder.Groups, holder.Admin = append(holder.Groups, token.Groups...), holder.Admin || token.Admin
		}
	}
	slices.Sort(holder.Groups)
	holder.Groups = slices.Compact(holder.Groups)
	return holder
}
