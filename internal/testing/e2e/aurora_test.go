//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/compat/aurora/auroratest"
	"github.com/stint-scheduler/stint/internal/compat/aurora/schema"
)

func TestAnAuroraClientRunsUpdatesAndDrainsRealTasks(t *testing.T) {
	t.Parallel()
	d := StartDev(t)
	config, err := client.ReadConfig(d.Config())
	if err != nil {
		t.Fatal(err)
	}
	c := auroratest.Client{T: t, URL: config.Address, Token: config.Token, Protocol: schema.JSON}
	await := func(want string, got func() any) {
		t.Helper()
		Eventually(t, func() error {
			if now := fmt.Sprint(got()); now != want {
				return fmt.Errorf("got %s, want %s", now, want)
			}
			return nil
		})
	}
	update := func(args schema.StartUpdateArgs, ends string) {
		t.Helper()
		key := c.OK("startJobUpdate", args).StartJobUpdateResult.Key
		await(ends, func() any { return schema.Name(c.Details(key).Update.Summary.State.Status) })
	}

	service := auroratest.Service("web", "echo {{mesos.instance}} {{thermos.ports[http]}} > seen", "cat seen; exec sleep 600")
	update(auroratest.Update(service, 2), "ROLLED_FORWARD")
	second := c.Tasks(service.Job, "RUNNING")[1].AssignedTask
	await("true", func() any {
		return strings.Contains(d.Run("logs", "www/prod/web/1"), fmt.Sprint("1 ", second.AssignedPorts["http"]))
	})

	c.Protocol = schema.Binary
	bad := auroratest.Update(auroratest.Service("web", "exit 3"), 2)
	bad.Request.Settings.MinWaitInInstanceRunningMs, bad.Request.Settings.RollbackOnFailure = 600_000, false
	update(bad, "FAILED")
	update(auroratest.Update(service, 2), "ROLLED_FORWARD")
	if kept := c.Tasks(service.Job, "RUNNING")[1].AssignedTask; kept.TaskID != second.TaskID || !schema.Equal(kept.Task, service) {
		t.Errorf("the instance that no update reached is now %+v", kept)
	}

	batch := auroratest.Service("sum", "true")
	batch.IsService = false
	c.OK("createJob", auroratest.Job(batch, 1))
	await("1", func() any { return len(c.Tasks(batch.Job, "FINISHED")) })

	c.OK("snapshot", schema.NoArgs{})
	c.OK("performBackup", schema.NoArgs{})
	backups := c.OK("listBackups", schema.NoArgs{}).ListBackupsResult.Backups
	d.Run("backup", "inspect", filepath.Join(d.Dir, "backups", backups[len(backups)-1]))

	hosts := schema.HostsArgs{Hosts: schema.Hosts{HostNames: []string{second.SlaveHost}}}
	c.OK("drainHosts", hosts)
	await("DRAINED", func() any {
		return schema.Name(c.OK("maintenanceStatus", hosts).MaintenanceStatusResult.Statuses[0].Mode)
	})
	c.OK("endMaintenance", hosts)
	await("2", func() any { return len(c.Tasks(service.Job, "RUNNING")) })
	c.OK("killTasks", schema.KillArgs{Job: *service.Job})
	await("0", func() any { return len(c.OK("getJobs", schema.NameArgs{Name: "www"}).GetJobsResult.Configs) })
}
