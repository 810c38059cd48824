package mesos

// These routes are older than v1. Clients still call them to find the leader and its version.

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"net"
	"net/http"
	"strconv"

	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func (h *handler) masterInfo() *schema.MasterInfo {
	address, _ := h.server.Leader()
	host, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(portText, 10, 16)
	info := &schema.MasterInfo{
		ID: address, Port: uint32(port), PID: "master@" + address, Hostname: host, Version: Version, Address: &schema.Address{Hostname: host, Port: int32(port)},
	}
	if ip := net.ParseIP(host); ip != nil {
		if info.Address.IP = host; ip.To4() != nil {
			info.IP = binary.LittleEndian.Uint32(ip.To4())
		}
	}
	return info
}

type object = map[string]any

func (h *handler) serveLegacy(ctx context.Context, w http.ResponseWriter, r *http.Request, path string) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return exchange.Refusef(http.StatusMethodNotAllowed, "Expecting one of { 'GET' }, but received '%.20s'", r.Method)
	}
	leader, known := h.server.Leader()
	var body object
	switch {
	case path == "/version":
		body = object{"version": Version}
	case !known:
		return exchange.Refusef(http.StatusServiceUnavailable, "No leader elected")
	case path == "/health":
		return nil
	case path == "/redirect":
		// Only a server's own machine may use plain HTTP, and it need not go elsewhere: any server serves as the leader would.
		if r.TLS == nil {
			leader = r.Host
		}
		w.Header().Set("Location", "//"+leader)
		w.WriteHeader(http.StatusTemporaryRedirect)
		return nil
	case path == "/metrics/snapshot":
		if err := h.authenticate(ctx); err != nil {
			return err
		}
		body = object{"master/elected": 1.0}
	default:
		if err := h.authenticate(ctx); err != nil {
			return err
		}
		state, _, err := h.state(ctx)
		if err != nil {
			return err
		}
		body = h.legacyState(state)
	}
	text, err := json.Marshal(body)
	if err == nil {
		w.Header().Set("Content-Type", string(schema.JSON))
		_ = gateway.Write(w, text)
	}
	return err
}

func (h *handler) legacyState(state *schema.GetState) object {
	tasksOf := func(lists ...[]schema.Task) map[schema.ID][]object {
		byFramework := map[schema.ID][]object{}
		for _, list := range lists {
			for _, t := range list {
				byFramework[t.FrameworkID] = append(byFramework[t.FrameworkID], object{
					"id": t.TaskID, "name": t.Name, "framework_id": t.FrameworkID, "executor_id": t.ExecutorID, "slave_id": t.AgentID, "state": t.State, "resources": legacyResources(t.Resources),
				})
			}
		}
		return byFramework
	}
	active, completed := tasksOf(state.GetTasks.Tasks, state.GetTasks.UnreachableTasks), tasksOf(state.GetTasks.CompletedTasks)
	frameworks := func(list []schema.Framework) []object {
		described := []object{}
		for _, f := range list {
			info := f.FrameworkInfo
			described = append(described, object{
				"id": info.ID, "name": info.Name, "user": info.User, "hostname": info.Hostname, "webui_url": info.WebuiURL, "active": f.Active, "connected": f.Connected,
				"used_resources": legacyResources(f.AllocatedResources), "tasks": append([]object{}, active[info.ID]...), "completed_tasks": append([]object{}, completed[info.ID]...),
			})
		}
		return described
	}
	agents, activated := []object{}, 0
	for _, a := range state.GetAgents.Agents {
		agents = append(agents, object{
			"id": a.AgentInfo.ID, "hostname": a.AgentInfo.Hostname, "pid": a.PID, "active": a.Active, "resources": legacyResources(a.TotalResources), "used_resources": legacyResources(a.AllocatedResources),
		})
		if a.Active {
			activated++
		}
	}
	master := h.masterInfo()
	return object{
		"version": Version, "id": master.ID, "pid": master.PID, "hostname": master.Hostname, "leader": master.PID,
		"leader_info":      object{"id": master.ID, "pid": master.PID, "port": master.Port, "hostname": master.Hostname},
		"activated_slaves": activated, "slaves": agents,
		"frameworks": frameworks(state.GetFrameworks.Frameworks), "completed_frameworks": frameworks(state.GetFrameworks.CompletedFrameworks),
	}
}

func legacyResources(resources []schema.Resource) object {
	described := object{resource.CPUs: 0, resource.Mem: 0, resource.Disk: 0, resource.GPUs: 0}
	for _, r := range resources {
		if l, _ := lotOf(&r); r.Scalar != nil {
			described[r.Name] = r.Scalar.Value
		} else {
			described[r.Name] = l.ports.String()
		}
	}
	return described
}
