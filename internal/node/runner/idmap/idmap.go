// Package idmap gives a container's users and groups their numbers on the node.
//
// The user that an image runs as is the role's account there, so what it writes
// to a sandbox or a mount belongs to the role. All the image's other users, such
// as the one that an entry point changes to, get numbers from a block that only
// this account has. None of them has any right on the node.
package idmap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"
)

const (
	blockSize = 1 << 16
	// The blocks lie above the ranges of /etc/subuid and of systemd's containers,
	// and below 2³¹, which some programs take for negative.
	firstBlock, blocks = 0x7000_0000, 4094
	// Nobody is the user and the group that own nothing.
	Nobody = 65534
	// From firstGroup on are the numbers, inside, of further groups of the node.
	firstGroup = firstBlock + blocks*blockSize
	// mostGroups keeps a map within the page that the kernel takes.
	mostGroups = 128
)

// Owner is whom a container belongs to on the node. The zero Owner is root, whose
// containers have the node's own numbers.
type Owner struct {
	UID uint32 `cbor:"1,keyasint"`
	GID uint32 `cbor:"2,keyasint"`
	// Block is the first of its further numbers.
	Block uint32 `cbor:"3,keyasint"`
}

// Claim returns an account's block, which it keeps for as long as the directory
// lasts. Each file there is a link from a block's number to its account's.
func Claim(dir string, uid uint32) (block uint32, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, err
	}
	account := strconv.Itoa(int(uid))
	// From the account's own number, so that most have one block on all nodes.
	for i := range uint32(blocks) {
		block := firstBlock + (uid+i)%blocks*blockSize
		path := filepath.Join(dir, strconv.Itoa(int(block)))
		if err := os.Symlink(account, path); err != nil && !errors.Is(err, fs.ErrExist) {
			return 0, err
		}
		if holder, _ := os.Readlink(path); holder == account {
			return block, nil
		}
	}
	return 0, fmt.Errorf("%d accounts have run containers on this node, which is the limit; remove the links in %s of those that are gone", blocks, dir)
}

// Map is an Owner with the user and group that its image runs as.
type Map struct {
	Owner
	User, Group uint32
}

// OnNode returns the numbers that a user and a group of the container have on the node.
func (m Map) OnNode(uid, gid uint32) (int, int) {
	return m.shift(uid, m.User, m.UID), m.shift(gid, m.Group, m.GID)
}

func (m Map) shift(id, own, account uint32) int {
	switch {
	case m.Block == 0:
		return int(id)
	case id == own:
		return int(account)
	case id >= blockSize:
		id = Nobody
	}
	return int(m.Block + id)
}

// Mappings returns the map as a runtime takes it.
func (m Map) Mappings() (uids, gids []specs.LinuxIDMapping) {
	return m.ranges(m.User, m.UID), m.ranges(m.Group, m.GID)
}

// AddGroup maps one more of the node's groups, and returns its number inside.
// Once the map is full, that is the container's own group.
func AddGroup(gids []specs.LinuxIDMapping, group uint32) (_ []specs.LinuxIDMapping, inside uint32) {
	if i := slices.IndexFunc(gids, func(r specs.LinuxIDMapping) bool { return r.HostID == group }); i >= 0 || len(gids) >= mostGroups {
		return gids, gids[max(i, 0)].ContainerID
	}
	inside = firstGroup + uint32(len(gids))
	return append(gids, specs.LinuxIDMapping{ContainerID: inside, HostID: group, Size: 1}), inside
}

func (m Map) ranges(own, account uint32) []specs.LinuxIDMapping {
	ranges := []specs.LinuxIDMapping{{ContainerID: own, HostID: account, Size: 1}}
	if own > 0 {
		ranges = append(ranges, specs.LinuxIDMapping{HostID: m.Block, Size: min(own, blockSize)})
	}
	if own < blockSize-1 {
		ranges = append(ranges, specs.LinuxIDMapping{ContainerID: own + 1, HostID: m.Block + own + 1, Size: blockSize - own - 1})
	}
	return ranges
}
