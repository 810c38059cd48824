package hub

import (
	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/engine"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/core/state"
)

// volumesOf returns the volumes of a placed task. None can be deleted meanwhile.
func volumesOf(view *state.State, task state.Task) (volumes []*stintv1.AgentVolume) {
	for _, use := range view.Config(task.Config).Volumes {
		if v := view.Volume(state.VolumeName(view.Job(task.Job).Key, task.Instance, use)); v != nil {
			volumes = append(volumes, &stintv1.AgentVolume{Id: v.ID, Name: v.Name, Size: int64(v.Size), Exists: v.Exists})
		}
	}
	return volumes
}

func deletedVolumes(view *state.State, node state.NodeID) (ids []string) {
	for _, v := range view.NodeVolumes(node) {
		if v.Deleted {
			ids = append(ids, v.ID)
		}
	}
	return ids
}

func readVolumes(message *stintv1.AgentVolumes) (reports []engine.VolumeReport) {
	for _, v := range message.GetVolumes() {
		reports = append(reports, engine.VolumeReport{ID: v.GetId(), Name: v.GetName(), Size: resource.Amount(v.GetSize())})
	}
	return reports
}

// listVolumes passes the newest list of the node's volumes to the engine.
func (s *session) listVolumes(list *stintv1.AgentVolumes) {
	s.mu.Lock()
	queued := s.nextVolumes != nil
	s.nextVolumes = list
	s.mu.Unlock()
	if queued {
		return
	}
	s.term.Go(func(e *engine.Engine) error {
		s.mu.Lock()
		newest := s.nextVolumes
		s.nextVolumes = nil
		s.mu.Unlock()
		return e.ReportVolumes(s.node, s.epoch, readVolumes(newest))
	}, nil)
}
