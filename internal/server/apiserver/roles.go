package apiserver

import (
	"context"
	"slices"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/quota"
	"github.com/stint-scheduler/stint/internal/core/resource"
	"github.com/stint-scheduler/stint/internal/format/wire"
)

func (r reader) role(name string) *stintv1.Role {
	role, account := r.view.Role(name), r.view.RoleAccount(name)
	_, inQuota := role.Quota[resource.Ports]
	_, inLimit := role.Limit[resource.Ports]
	amounts := func(v resource.Vector) map[string]float64 {
		named := r.amounts(v)
		if !inQuota && !inLimit {
			delete(named, resource.Ports) // few think of them as something that they use
		}
		return named
	}
	charged := r.view.IdleVolumes(name, nil)
	charged.AddTimes(account.Charged, 1)
	most := r.view.BoundsOf(name)
	return &stintv1.Role{
		Role:    name,
		Members: role.Members,
		Account: role.Account,
		Quota:   wire.FromAmounts(role.Quota),
		Limit:   wire.FromAmounts(role.Limit),
		Used: &stintv1.QuotaUse{
			ProdShared:       amounts(charged[quota.ProdShared]),
			ProdDedicated:    amounts(charged[quota.ProdDedicated]),
			NonProdShared:    amounts(charged[quota.NonProdShared]),
			NonProdDedicated: amounts(charged[quota.NonProdDedicated]),
		},
		Running:      amounts(account.Used),
		Footprint:    &stintv1.Footprint{Tasks: int64(account.Tasks), Jobs: int64(account.Jobs), StorageBytes: account.Bytes},
		MaxFootprint: &stintv1.Footprint{Tasks: int64(most.Tasks), Jobs: int64(most.Jobs), StorageBytes: most.Bytes},
	}
}

func (s *Server) GetRole(ctx context.Context, request *stintv1.GetRoleRequest) (*stintv1.GetRoleResponse, error) {
	if err := job.CheckName("role", "role", request.GetRole()); err != nil {
		return nil, err
	}
	r, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	return &stintv1.GetRoleResponse{Role: r.role(request.GetRole())}, nil
}

func (s *Server) ListRoles(ctx context.Context, request *stintv1.ListRolesRequest) (*stintv1.ListRolesResponse, error) {
	r, p, err := s.readPage(ctx, request)
	if err != nil {
		return nil, err
	}
	var names []string
	for role := range r.view.Roles() {
		names = append(names, role.Name)
	}
	for name := range r.view.RoleAccounts() {
		names = append(names, name)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name <= p.after })
	slices.Sort(names)
	response := new(stintv1.ListRolesResponse)
	response.Roles, response.NextPageToken = fill(p, slices.Values(slices.Compact(names)), func(name string) string { return name }, r.role)
	return response, nil
}
