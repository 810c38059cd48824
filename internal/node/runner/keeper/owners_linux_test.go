package keeper

import (
	"slices"
	"testing"

	"github.com/stint-scheduler/stint/internal/node/runner/idmap"
	"github.com/stint-scheduler/stint/internal/node/runner/protocol"
)

func TestAMountIsLeftToTheContainerThatStillUsesPartOfIt(t *testing.T) {
	k, top := &keeper{tasks: map[string]*task{}}, t.TempDir()
	mounting := func(path string, account uint32) *task {
		c := &task{}
		c.Launch.Container = &protocol.Container{
			Owner: idmap.Owner{UID: account, Block: account << 16}, Root: protocol.User{UID: account}, Pins: []protocol.Pin{{Source: path, Writable: true}},
		}
		k.tasks[path] = c
		return c
	}
	whole, part, stranger := mounting(top, 1000), mounting(top+"/part", 1000), mounting(top+"/other", 1001)
	whole.finishing = true
	k.planReclaim(whole)()
	if !slices.Contains(part.borrowed(), top) || slices.Contains(stranger.borrowed(), top) {
		t.Errorf("the account's other container is to give back %q, and another account's %q", part.borrowed(), stranger.borrowed())
	}
}
