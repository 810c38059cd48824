package idmap

import (
	"slices"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
)

func TestNoTwoAccountsShareABlock(t *testing.T) {
	dir := t.TempDir()
	var got []uint32
	for _, uid := range []uint32{1000, 1000 + blocks, 1001, 1000} {
		block, err := Claim(dir, uid)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, block)
	}
	if got[3] != got[0] || len(slices.Compact(slices.Sorted(slices.Values(got)))) != 3 {
		t.Errorf("the blocks are %d", got)
	}
}

func TestFilesAndProcessesAreMappedAlike(t *testing.T) {
	for _, user := range []uint32{0, 999, 65535, 1_000_000} {
		m := Map{Owner{UID: 1000, GID: 100, Block: firstBlock}, user, user}
		uids, _ := m.Mappings()
		for _, id := range []uint32{0, 998, 999, 1000, 65535, user} {
			holds := func(r specs.LinuxIDMapping) bool { return r.ContainerID <= id && id < r.ContainerID+r.Size }
			r := uids[slices.IndexFunc(uids, holds)]
			if file, _ := m.OnNode(id, id); file != int(r.HostID+id-r.ContainerID) || (file == 1000) != (id == user) {
				t.Errorf("in an image of user %d, a file of %d has %d, and its process %+v", user, id, file, r)
			}
		}
	}
}
