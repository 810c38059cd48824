package apiserver

import (
	"context"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

// volumeOwners are the members of the role of the volume that a request names.
func volumeOwners(view *state.State, caller access.Caller, request any) error {
	role, _, _ := strings.Cut(request.(*stintv1.DeleteVolumesRequest).GetVolume(), "/")
	if err := job.CheckName("volume", "role", role); err != nil {
		return err
	}
	return caller.RequireMember(view, role)
}

func (r reader) volume(v *state.Volume) *stintv1.Volume {
	n := r.view.Node(v.Node)
	message := &stintv1.Volume{Name: v.Name, Node: n.Name, Size: wire.FromDisk(v.Size), Directory: "volumes/" + v.ID, Created: r.timestamp(v.Created)}
	if r.caller.IsMember(r.view, v.Role()) {
		message.Annotations = v.Annotations
	}
	user, used := r.view.UserOf(v)
	if used {
		message.Task = user.ID.String()
	}
	switch {
	case v.Deleted:
		message.Status = "DELETING"
	case n.Status != state.NodeUp:
		message.Status = "UNREACHABLE"
	case v.Missing:
		message.Status = "MISSING"
	case !v.Usable():
		message.Status = "COPY"
	case used:
		message.Status = "IN_USE"
	default:
		message.Status = "IDLE"
	}
	return message
}

func (s *Server) ListVolumes(ctx context.Context, request *stintv1.ListVolumesRequest) (*stintv1.ListVolumesResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	within, response := request.GetWithin(), &stintv1.ListVolumesResponse{}
	response.Volumes, response.NextPageToken = fill(p, r.view.Volumes(within, p.after), func(v *state.Volume) string { return v.Name }, func(v *state.Volume) *stintv1.Volume {
		if rest := v.Name[len(within):]; within != "" && rest != "" && rest[0] != '/' && rest[0] != '~' || !matches(request.GetNode(), r.view.NodeName(v.Node)) {
			return nil
		}
		return r.volume(v)
	})
	return response, nil
}

func (s *Server) CreateVolume(ctx context.Context, request *stintv1.CreateVolumeRequest) (*stintv1.CreateVolumeResponse, error) {
	size, err := wire.ToDisk("size", request.GetSize())
	if err != nil {
		return nil, err
	}
	subject := Subject{Target: request.GetRole() + "/" + request.GetName(), Detail: "on node " + request.GetNode()}
	return Change(ctx, request, subject, func(e *engine.Engine, caller access.Caller) (*stintv1.CreateVolumeResponse, error) {
		return &stintv1.CreateVolumeResponse{}, e.CreateVolume(caller, request.GetRole(), request.GetName(), request.GetNode(), size, request.GetAnnotations())
	})
}

func (s *Server) DeleteVolumes(ctx context.Context, request *stintv1.DeleteVolumesRequest) (*stintv1.DeleteVolumesResponse, error) {
	return Change(ctx, request, Subject{Target: request.GetVolume()}, func(e *engine.Engine, caller access.Caller) (*stintv1.DeleteVolumesResponse, error) {
		names, err := e.DeleteVolumes(caller, request.GetVolume())
		return &stintv1.DeleteVolumesResponse{Volumes: names}, err
	})
}

func (s *Server) MoveVolumes(ctx context.Context, request *stintv1.MoveVolumesRequest) (*stintv1.MoveVolumesResponse, error) {
	subject := Subject{Target: request.GetVolume(), Detail: "to node " + request.GetNode()}
	return Change(ctx, request, subject, func(e *engine.Engine, caller access.Caller) (*stintv1.MoveVolumesResponse, error) {
		names, err := e.MoveVolumes(caller, request.GetVolume(), request.GetNode())
		return &stintv1.MoveVolumesResponse{Volumes: names}, err
	})
}
