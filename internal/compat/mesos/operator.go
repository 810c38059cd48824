package mesos

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/gateway"
	"github.com/stint-scheduler/stint/internal/compat/mesos/exchange"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

func (h *handler) serveOperator(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	if err := h.authenticate(ctx); err != nil {
		return err
	}
	var call schema.OperatorCall
	_, release, err := h.readCall(w, r, &call)
	if err != nil {
		return err
	}
	defer release()
	answer, err := exchange.AnswerFor(r)
	if err != nil {
		return err
	}
	switch call.Type {
	case "", "UNKNOWN":
		return exchange.BadRequest("Expecting 'type' to be present, and to be a call of Mesos %s", Version)
	case "SUBSCRIBE":
		release()
		return h.serveFeed(ctx, w, answer)
	case "UPDATE_QUOTA":
		return h.updateQuota(ctx, call.UpdateQuota)
	case "TEARDOWN":
		if call.Teardown == nil {
			return exchange.BadRequest("Expecting 'teardown' to be present")
		}
		_, err := ask(ctx, h.api.Drivers.EndDriver, &stintv1.EndDriverRequest{RequestId: rand.Text(), Id: string(call.Teardown.FrameworkID)})
		return err
	}
	response, err := h.answer(ctx, call.Type)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", string(answer.Encoding))
	_ = gateway.Write(w, answer.Append(nil, response))
	return nil
}

func (h *handler) answer(ctx context.Context, call schema.OperatorCallType) (r *schema.Response, err error) {
	r = &schema.Response{Type: schema.ResponseType(call)}
	switch call {
	case "GET_HEALTH":
		r.GetHealth = &schema.GetHealth{Healthy: true}
	case "GET_VERSION":
		r.GetVersion = &schema.GetVersion{VersionInfo: schema.VersionInfo{Version: Version}}
	case "GET_MASTER":
		r.GetMaster = &schema.GetMaster{MasterInfo: h.masterInfo()}
	case "GET_AGENTS":
		r.GetAgents, err = h.agents(ctx, nil)
	case "GET_STATE":
		r.GetState, _, err = h.state(ctx)
	case "GET_FRAMEWORKS", "GET_TASKS", "GET_EXECUTORS":
		var c *census
		if c, err = h.takeCensus(ctx); err != nil {
			return nil, err
		}
		switch call {
		case "GET_FRAMEWORKS":
			r.GetFrameworks = &c.frameworks
		case "GET_TASKS":
			r.GetTasks = &c.tasks
		default:
			r.GetExecutors = &c.executors
		}
	case "GET_ROLES":
		r.GetRoles, err = h.getRoles(ctx)
	case "GET_QUOTA":
		r.GetQuota, err = h.getQuota(ctx)
	default:
		err = exchange.Refusef(http.StatusNotImplemented, "Stint does not serve %s; docs/mesos.md says what takes its place", call)
	}
	return r, err
}

func (h *handler) listRoles(ctx context.Context) (roles []*stintv1.Role, err error) {
	err = eachPage(func(token string) (string, error) {
		page, err := ask(ctx, h.api.Roles.ListRoles, &stintv1.ListRolesRequest{PageSize: pageSize, PageToken: token})
		roles = append(roles, page.GetRoles()...)
		return page.GetNextPageToken(), err
	})
	return roles, err
}

func (h *handler) getRoles(ctx context.Context) (*schema.GetRoles, error) {
	roles, err := h.listRoles(ctx)
	if err != nil {
		return nil, err
	}
	drivers, err := h.listDrivers(ctx)
	all, at := new(schema.GetRoles), map[string]int{}
	for i, r := range roles {
		all.Roles, at[r.GetRole()] = append(all.Roles, schema.Role{Name: mesosRole(r.GetRole()), Weight: 1, Resources: bagOfAmounts(r.GetRunning()).resources(style{older: true})}), i
	}
	for _, d := range slices.DeleteFunc(drivers, func(d *stintv1.Driver) bool { return d.GetEnded() != nil }) {
		for _, name := range d.GetRoles() {
			if _, listed := at[name]; !listed {
				all.Roles, at[name] = append(all.Roles, schema.Role{Name: mesosRole(name), Weight: 1}), len(all.Roles)
			}
			all.Roles[at[name]].Frameworks = append(all.Roles[at[name]].Frameworks, schema.ID(d.GetId()))
		}
	}
	return all, err
}

func (h *handler) getQuota(ctx context.Context) (*schema.GetQuota, error) {
	scalars := func(amounts map[string]float64) map[string]schema.Scalar {
		converted := map[string]schema.Scalar{}
		for name, amount := range amounts {
			converted[name] = schema.Scalar{Value: amount}
		}
		return converted
	}
	roles, err := h.listRoles(ctx)
	var status schema.QuotaStatus
	for _, r := range roles {
		if len(r.GetQuota())+len(r.GetLimit()) > 0 {
			status.Configs = append(status.Configs, schema.QuotaConfig{Role: mesosRole(r.GetRole()), Guarantees: scalars(r.GetQuota()), Limits: scalars(r.GetLimit())})
			status.Infos = append(status.Infos, schema.QuotaInfo{Role: mesosRole(r.GetRole()), Guarantee: bagOfAmounts(r.GetQuota()).resources(style{older: true})})
		}
	}
	return &schema.GetQuota{Status: status}, err
}

func (h *handler) updateQuota(ctx context.Context, call *schema.UpdateQuota) error {
	if call == nil {
		return exchange.BadRequest("Expecting 'update_quota' to be present")
	}
	amounts := func(scalars map[string]schema.Scalar) map[string]float64 {
		converted := map[string]float64{}
		for name, scalar := range scalars {
			converted[name] = scalar.Value
		}
		return converted
	}
	request := &stintv1.ApplyRequest{RequestId: rand.Text()}
	for _, config := range call.QuotaConfigs {
		for name, guarantee := range config.Guarantees {
			if limit, limited := config.Limits[name]; limited && guarantee.Value > limit.Value {
				return exchange.BadRequest("The guarantee of %.80s for role %.200q is above its limit", name, config.Role)
			}
		}
		request.Documents = append(request.Documents, &stintv1.Document{Kind: &stintv1.Document_Quota{Quota: &stintv1.QuotaSpec{
			Role: stintRole(config.Role), Quota: amounts(config.Guarantees), Limit: amounts(config.Limits),
		}}})
	}
	if len(request.Documents) == 0 {
		return nil
	}
	_, err := ask(ctx, h.api.Documents.Apply, request)
	return err
}
