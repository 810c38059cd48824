package discovery

import (
	"bufio"
	"encoding/json"
	"io"
	"iter"
	"strconv"

	"github.com/stint-scheduler/stint/internal/core/state"
)

// targetGroup is an item of Prometheus's HTTP service discovery.
type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// WriteTargets writes the jobs' endpoints for one port, or for "" all of them,
// in the form of Prometheus's HTTP service discovery.
func WriteTargets(w io.Writer, view *state.State, jobs iter.Seq[*state.Job], port string) error {
	out := bufio.NewWriter(w)
	encoder, separator := json.NewEncoder(out), ""
	_ = out.WriteByte('[') // out keeps its first error for Encode and Flush
	for j := range jobs {
		if j.PlacedTasks() == 0 || CheckPort(view, j, port) != nil || len(portNames(view, j)) == 0 {
			continue
		}
		for endpoint := range Endpoints(view, j, port) {
			if endpoint.PortName == "" {
				continue
			}
			_, _ = out.WriteString(separator)
			separator = ","
			if err := encoder.Encode(targetOf(view, j, endpoint)); err != nil {
				return err
			}
		}
	}
	_, _ = out.WriteString("]\n")
	return out.Flush()
}

func targetOf(view *state.State, j *state.Job, endpoint Endpoint) targetGroup {
	return targetGroup{[]string{endpoint.Address()}, map[string]string{
		"__meta_stint_job":         j.Key.String(),
		"__meta_stint_role":        j.Key.Role,
		"__meta_stint_environment": j.Key.Env,
		"__meta_stint_name":        j.Key.Name,
		"__meta_stint_instance":    strconv.Itoa(int(endpoint.Instance)),
		"__meta_stint_task":        endpoint.Task.String(),
		"__meta_stint_node":        view.NodeName(endpoint.Node),
		"__meta_stint_port_name":   endpoint.PortName,
	}}
}
