package apiserver

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
	"github.com/stint-scheduler/stint/internal/server/driver"
	"github.com/stint-scheduler/stint/internal/server/replica"
)

func driverRoleMembers(view *state.State, caller access.Caller, request any) (err error) {
	for _, role := range request.(*stintv1.PutDriverRequest).GetDriver().GetRoles() {
		err = cmp.Or(err, caller.RequireMember(view, role))
	}
	return err
}

func driverOwner(view *state.State, caller access.Caller, request any) error {
	d, err := driver.Find(view, request.(interface{ GetId() string }).GetId())
	if err != nil {
		return err
	}
	return d.RequireOwner(view, caller)
}

func driverWatchers(view *state.State, caller access.Caller, request any) error {
	if asked := request.(*stintv1.WatchDriverRequest); asked.GetHolder() == "" {
		return driver.RequireEntry(view, caller, asked.GetId(), asked.GetPrefix())
	}
	return driverOwner(view, caller, request)
}

// entryOwners are the members of the roles of all the entries that a request names.
func entryOwners(view *state.State, caller access.Caller, request any) error {
	change := request.(*stintv1.ChangeDriverRequest)
	names := slices.Concat(change.GetKill(), change.GetDelete())
	for _, entry := range change.GetPut() {
		names = append(names, entry.GetName())
	}
	if len(names) > driver.MaxChanged {
		return refusal.New(refusal.Invalid, "the request names %d entries; change up to %d at a time", len(names), driver.MaxChanged)
	}
	for _, name := range names {
		if err := driver.RequireEntry(view, caller, change.GetId(), name); err != nil {
			return err
		}
	}
	if change.GetHolder() == "" && len(change.GetLaunches()) == 0 {
		return nil
	}
	return driverOwner(view, caller, request)
}

func (s *Server) PutDriver(ctx context.Context, request *stintv1.PutDriverRequest) (*stintv1.PutDriverResponse, error) {
	stated := request.GetDriver()
	d := driver.Driver{
		ID: stated.GetId(), Kind: stated.GetKind(), Title: stated.GetTitle(), Roles: stated.GetRoles(),
		Timeout: stated.GetTimeout().AsDuration(), Info: stated.GetInfo(), Holder: request.GetHolder(),
	}
	if err := d.Validate(); err != nil {
		return nil, err
	}
	s.drivers.Begin()
	return Change(ctx, request, Subject{d.ID, d.Kind + " as " + strings.Join(d.Roles, " ")}, func(e *engine.Engine, caller access.Caller) (*stintv1.PutDriverResponse, error) {
		if old, err := driver.Find(e.State(), d.ID); err == nil && !slices.Equal(old.Roles, d.Roles) {
			// Its watch sends the entries of the roles that it had, too.
			if err := old.RequireOwner(e.State(), caller); err != nil {
				return nil, err
			}
		}
		return &stintv1.PutDriverResponse{}, driver.Put(e, caller, d)
	})
}

func (s *Server) EndDriver(ctx context.Context, request *stintv1.EndDriverRequest) (*stintv1.EndDriverResponse, error) {
	return Change(ctx, request, Subject{Target: request.GetId()}, func(e *engine.Engine, caller access.Caller) (*stintv1.EndDriverResponse, error) {
		d, err := driver.Find(e.State(), request.GetId())
		if err == nil && request.GetHolder() != "" {
			err = d.RequireHolder(request.GetHolder())
		}
		if err != nil {
			return nil, err
		}
		return &stintv1.EndDriverResponse{}, driver.End(e, d, "its driver was ended by "+caller.User)
	})
}

func (s *Server) ListDrivers(ctx context.Context, request *stintv1.ListDriversRequest) (*stintv1.ListDriversResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	position := func(d driver.Driver) string {
		if d.Ended == 0 {
			return "0" + d.ID
		}
		return "1" + d.ID
	}
	following := func(yield func(driver.Driver) bool) {
		for d := range driver.All(r.view) {
			if position(d) > p.after && !yield(d) {
				return
			}
		}
	}
	response := new(stintv1.ListDriversResponse)
	response.Drivers, response.NextPageToken = fill(p, following, position, func(d driver.Driver) *stintv1.Driver {
		if !matches(request.GetKind(), d.Kind) {
			return nil
		}
		return &stintv1.Driver{
			Id: d.ID, Kind: d.Kind, Title: d.Title, Roles: d.Roles, Timeout: durationpb.New(d.Timeout), Info: d.Info,
			User: d.User, Created: r.timestamp(d.Created), Ended: r.timestamp(d.Ended), Attached: s.drivers.Attached(d),
		}
	})
	return response, nil
}

func (s *Server) ChangeDriver(ctx context.Context, request *stintv1.ChangeDriverRequest) (*stintv1.ChangeDriverResponse, error) {
	change, err := changeOf(request)
	if err != nil {
		return nil, err
	}
	return Change(ctx, request, Subject{}, func(e *engine.Engine, caller access.Caller) (*stintv1.ChangeDriverResponse, error) {
		d, err := driver.Find(e.State(), request.GetId())
		if err == nil && (request.GetHolder() != "" || len(change.Launches) > 0) {
			err = d.RequireHolder(request.GetHolder())
		}
		if change.Note = "killed by its driver"; err == nil {
			err = change.Apply(e, caller, d)
		}
		if err != nil {
			return nil, err
		}
		response, launched := new(stintv1.ChangeDriverResponse), []string(nil)
		for i, l := range change.Launches {
			if l.Refused != nil {
				code := connect.CodeOf(wire.FromError(l.Refused))
				response.Refused = append(response.Refused, &stintv1.RefusedLaunch{Launch: uint32(i), Code: code.String(), Message: shorten(wire.Text(l.Refused.Error()))})
				continue
			}
			for _, spec := range l.Jobs {
				launched = append(launched, driver.NameOf(spec.Key))
			}
		}
		if len(launched) > 0 {
			err = callFrom(ctx).audit(e, Subject{d.ID, "launched " + strings.Join(launched, " ")})
		}
		if killed := request.GetKill(); err == nil && len(killed) > 0 {
			err = callFrom(ctx).audit(e, Subject{d.ID, "killed " + strings.Join(killed, " ")})
		}
		response.Version = e.State().Version()
		return response, err
	})
}

func changeOf(request *stintv1.ChangeDriverRequest) (driver.Change, error) {
	change := driver.Change{Kill: request.GetKill(), Delete: request.GetDelete(), Put: map[string][]byte{}, ByOthers: request.GetHolder() == ""}
	largest, jobs := 0, 0
	for _, entry := range request.GetPut() {
		change.Put[entry.GetName()], largest = entry.GetValue(), max(largest, len(entry.GetValue()))
	}
	for _, stated := range request.GetLaunches() {
		if jobs += max(len(stated.GetJobs()), 1); jobs > driver.MaxLaunched {
			return change, refusal.Field("launches", "the request launches more than %d jobs; launch fewer at a time", driver.MaxLaunched)
		}
		l := driver.Launch{Launch: engine.Launch{Node: stated.GetNode()}, Tied: stated.GetTied()}
		for _, launched := range stated.GetJobs() {
			spec, err := wire.ToJobSpec(launched.GetSpec())
			if l.Refused = cmp.Or(l.Refused, err); err == nil {
				l.Jobs, l.Values, largest = append(l.Jobs, *spec), append(l.Values, launched.GetValue()), max(largest, len(launched.GetValue()))
			}
		}
		l.Refused = cmp.Or(l.Refused, l.Check())
		change.Launches = append(change.Launches, l)
	}
	if largest > driver.MaxValueBytes {
		return change, refusal.Field("value", "an entry's value is %d KiB; shorten it to %d KiB", largest>>10, driver.MaxValueBytes>>10)
	}
	return change, nil
}

func (s *Server) WatchDriver(ctx context.Context, request *stintv1.WatchDriverRequest, stream stintv1connect.DriverServiceWatchDriverServerStream) (err error) {
	id, holder := request.GetId(), request.GetHolder()
	watch := s.drivers.Watch(id, holder, request.GetPrefix())
	defer func() {
		watch.Close(!errors.Is(err, replica.ErrNotLeader) && !errors.Is(context.Cause(ctx), replica.ErrNotLeader))
	}()
	r, err := s.read(ctx)
	if err != nil {
		return err
	}
	names, response := driver.Entries(r.view, id, request.GetPrefix()), &stintv1.WatchDriverResponse{First: true}
	for {
		d, err := driver.Find(r.view, id)
		if err == nil && holder != "" {
			err = d.RequireHolder(holder)
		}
		if err == nil {
			err = r.sendEntries(stream, id, names, response)
		}
		if err != nil {
			return err
		}
		sent := r.view.Version()
		for r.view = nil; r.view == nil || r.view.Version() <= sent; {
			select {
			case <-watch.Ready:
			case <-ctx.Done():
				return ctx.Err()
			}
			var changed map[string]struct{}
			changed, r.view = watch.Take()
			names, response = slices.Values(slices.Sorted(maps.Keys(changed))), new(stintv1.WatchDriverResponse)
		}
	}
}

func (r reader) sendEntries(stream stintv1connect.DriverServiceWatchDriverServerStream, id string, names iter.Seq[string], response *stintv1.WatchDriverResponse) error {
	size := 0
	for name := range names {
		if driver.RequireEntry(r.view, r.caller, id, name) != nil {
			continue
		}
		if len(response.Entries) == streamBatch || size > driver.MaxValueBytes {
			response.More, response.Version = true, r.view.Version()
			if err := stream.Send(response); err != nil {
				return err
			}
			response, size = new(stintv1.WatchDriverResponse), 0
		}
		value, exists := driver.Entry(r.view, id, name)
		entry := &stintv1.DriverEntry{Name: name, Value: value, Deleted: !exists}
		if key, ofJob := driver.JobOf(id, name); ofJob && exists {
			entry.Job = r.driverJob(key)
		}
		response.Entries, size = append(response.Entries, entry), size+len(value)
	}
	response.Version = r.view.Version()
	return stream.Send(response)
}

func (r reader) driverJob(key job.Key) *stintv1.DriverJob {
	j := r.view.JobByKey(key)
	if j == nil {
		if pruned := r.view.Pruned(key); pruned != nil {
			return &stintv1.DriverJob{Outcome: pruned.Outcome.String()}
		}
		return &stintv1.DriverJob{Outcome: "UNKNOWN"}
	}
	message := &stintv1.DriverJob{Stranded: engine.Stranded(r.view, j)}
	if j.Outcome != state.Open && j.ActiveTasks() == 0 {
		message.Outcome = j.Outcome.String()
	}
	if task, kept := r.view.Task(r.view.Instance(state.KeyOf(j.ID, 0)).Task); kept {
		message.Task = r.task(task)
		if n := r.view.Node(task.Node); n != nil {
			message.Address, message.Maintenance, message.DrainDeadline = n.Address, n.Mode.String(), r.timestamp(n.DrainBy)
		}
	}
	return message
}
