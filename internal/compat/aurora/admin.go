package aurora

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

func (c *call) getQuota(args *schema.NameArgs) (*schema.Result, error) {
	found, err := c.Roles.GetRole(c.ctx, &stintv1.GetRoleRequest{Role: args.Name})
	if err != nil {
		return nil, err
	}
	aggregate := func(byName map[string]float64) *schema.ResourceAggregate {
		return &schema.ResourceAggregate{Resources: describeAmounts(byName)}
	}
	used := found.Role.Used
	return &schema.Result{GetQuotaResult: &schema.GetQuotaResult{
		Quota:                 aggregate(found.Role.Quota),
		ProdSharedConsumption: aggregate(used.ProdShared), NonProdSharedConsumption: aggregate(used.NonProdShared),
		ProdDedicatedConsumption: aggregate(used.ProdDedicated), NonProdDedicatedConsumption: aggregate(used.NonProdDedicated),
	}}, nil
}

func (c *call) setQuota(args *schema.QuotaArgs) error {
	quota, ports, err := amounts("quota.resources", args.Quota.Resources)
	if err != nil {
		return err
	} else if len(ports) > 0 {
		return invalid("quota.resources has a namedPort; a quota takes numCpus, ramMb, diskMb and numGpus")
	}
	return c.apply(&stintv1.Document{Kind: &stintv1.Document_Quota{Quota: &stintv1.QuotaSpec{Role: args.OwnerRole, Quota: quota, KeepLimit: true}}})
}

const inService = "IN_SERVICE"

// hostStatuses gives a host that the cluster does not know the mode NONE, as Aurora does.
func (c *call) hostStatuses(hosts schema.Hosts) (*schema.HostsResult, error) {
	result := new(schema.HostsResult)
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts.HostNames))) {
		found, err := c.Nodes.GetNode(c.ctx, &stintv1.GetNodeRequest{Name: host})
		if err != nil && !notFound(err) {
			return nil, err
		}
		mode := "NONE"
		if err == nil && found.Node.Maintenance != inService {
			// Aurora has no mode that only refuses tasks, and this is the nearest.
			mode = strings.Replace(found.Node.Maintenance, "CORDONED", "SCHEDULED", 1)
		}
		result.Statuses = append(result.Statuses, schema.HostStatus{Host: host, Mode: schema.Named[schema.MaintenanceMode](mode)})
	}
	return result, nil
}

func (c *call) maintain(hosts schema.Hosts, request *stintv1.SetMaintenanceRequest) (*schema.HostsResult, error) {
	if request.Nodes = hosts.HostNames; len(request.Nodes) == 0 {
		return nil, invalid("hosts.hostNames is empty; name the nodes")
	}
	if _, err := c.Nodes.SetMaintenance(c.ctx, request); err != nil {
		return nil, err
	}
	return c.hostStatuses(hosts)
}

func (c *call) maintenanceStatus(args *schema.HostsArgs) (*schema.Result, error) {
	statuses, err := c.hostStatuses(args.Hosts)
	return unlessZero(schema.Result{MaintenanceStatusResult: statuses}), err
}

func (c *call) startMaintenance(args *schema.HostsArgs) (*schema.Result, error) {
	statuses, err := c.maintain(args.Hosts, &stintv1.SetMaintenanceRequest{Maintenance: "SCHEDULED"})
	return unlessZero(schema.Result{StartMaintenanceResult: statuses}), err
}

func (c *call) endMaintenance(args *schema.HostsArgs) (*schema.Result, error) {
	statuses, err := c.maintain(args.Hosts, &stintv1.SetMaintenanceRequest{Maintenance: inService})
	return unlessZero(schema.Result{EndMaintenanceResult: statuses}), err
}

// drainHosts waits for no job's availability, which the shortest timeout says.
func (c *call) drainHosts(args *schema.HostsArgs) (*schema.Result, error) {
	statuses, err := c.maintain(args.Hosts, &stintv1.SetMaintenanceRequest{Maintenance: "DRAINING", Timeout: durationpb.New(time.Millisecond)})
	return unlessZero(schema.Result{DrainHostsResult: statuses}), err
}

// slaDrainSeconds is the timeout of a drain that states none. Aurora's clients count on one.
const slaDrainSeconds = 3600

func (c *call) slaDrainHosts(args *schema.SlaDrainArgs) (*schema.Result, error) {
	keeps, err := availability("defaultSlaPolicy", args.DefaultSlaPolicy)
	if err != nil {
		return nil, err
	}
	statuses, err := c.maintain(args.Hosts, &stintv1.SetMaintenanceRequest{Maintenance: "DRAINING", Timeout: seconds(cmp.Or(args.TimeoutSecs, slaDrainSeconds)), Availability: keeps})
	return unlessZero(schema.Result{DrainHostsResult: statuses}), err
}

func (c *call) snapshot(*schema.NoArgs) error {
	_, err := c.Cluster.TakeSnapshot(c.ctx, &stintv1.TakeSnapshotRequest{})
	return err
}

func (c *call) performBackup(*schema.NoArgs) error {
	_, err := c.Cluster.SaveBackup(c.ctx, &stintv1.SaveBackupRequest{})
	return err
}

func (c *call) listBackups(*schema.NoArgs) (*schema.Result, error) {
	listed, err := c.Cluster.ListBackups(c.ctx, &stintv1.ListBackupsRequest{})
	if err != nil {
		return nil, err
	}
	return &schema.Result{ListBackupsResult: &schema.ListBackupsResult{Backups: listed.Names}}, nil
}

// reconcile has nothing to start: an agent reconciles as it connects, and is in step for as long as it stays.
func reconcile[Args any](c *call, _ *Args) error {
	if !c.admin {
		return refusal.New(refusal.Denied, "only an administrator of the cluster may ask for reconciliation")
	}
	c.details = []string{"Nothing had to be started: Stint's agents reconcile their tasks all the time."}
	return nil
}

func refuseRecovery[Args any](*call, *Args) error {
	return invalid("recovery is not staged in a running cluster; examine a backup with `stint backup inspect`, and restore it with `stint backup restore`")
}
