//go:build linux

package runner

import (
	"errors"
	"os"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/resource"
)

func TestAVolumePassesBetweenContainersAndPlainTasksOfItsAccount(t *testing.T) {
	n := newContainerNode(t, Options{})
	v := Volume{ID: "v1", Name: "shop/prod/db/0/data", Size: resource.One}
	if err := n.OpenVolume(v, true, tenant, true); !errors.Is(err, ErrNoVolume) {
		t.Fatalf("one that should exist: %v", err)
	}
	inContainer := func(id, user, script string) string {
		task := n.shell(id, script)
		task.Config.Image = n.registry.Push(id+":1", v1.Config{User: user}, n.layer)
		task.Config.Volumes, task.Volumes = []job.Volume{{Name: "data", Path: "/var/lib/db"}}, []Volume{v}
		must(t, n.OpenVolume(v, false, tenant, true))
		return n.output(task)
	}
	plain := func(id string, account *Account) string {
		task := shell(id, "cat "+n.VolumeData(v.ID)+"/rows 2>/dev/null || echo closed")
		task.Account = account
		return n.output(task)
	}
	inContainer("first", "1000", "echo one > /var/lib/db/rows")
	wantEqual(t, inContainer("second", "root", "cd /var/lib/db; echo two >> rows; chown 999:999 . rows; cat rows"), "one\ntwo\n")
	wantEqual(t, plain("before", neighbour), "closed\n")
	must(t, n.OpenVolume(v, true, tenant, false))
	wantEqual(t, plain("own", tenant), "one\ntwo\n")
	wantEqual(t, plain("after", neighbour), "closed\n")

	if listed, err := n.Volumes(); err != nil || len(listed) != 1 || listed[0] != v {
		t.Errorf("the node lists %v, %v", listed, err)
	}
	must(t, errors.Join(n.RemoveVolume(v.ID), n.RemoveVolume(v.ID)))
	if left, _ := os.ReadDir(n.dir.Volumes()); len(left) > 0 || n.RemoveVolume("../tasks") == nil {
		t.Errorf("%v is left, or a path passes for an id", left)
	}
}
