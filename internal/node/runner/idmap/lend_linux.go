package idmap

// An entry point may give a mount to one of the image's users, whose number on
// the node is not the account's. That is a loan: when the container ends, the
// files go back to the account, so that the role's other tasks can use them. Each
// remembers whom it was lent to, and the job's next container finds it as the
// last one left it.

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// borrower is an attribute that only the node's root can set: "UID GID JOB".
	borrower = "trusted.stint.borrower"
	// A mount may be a whole file system. After mostStrangers entries that are not
	// lent, a walk enters only the directories that are.
	mostStrangers = 20_000
	mostDepth     = 200
)

func (o Owner) inBlock(id uint32) bool { return o.Block != 0 && id-o.Block < blockSize }

// Reclaim gives the account all that its containers' users have at or beneath a path.
func (o Owner) Reclaim(path, job string) {
	walk(path, func(file int, stat *unix.Stat_t) bool {
		uid, gid := stat.Uid, stat.Gid
		if o.inBlock(uid) {
			uid = o.UID
		}
		if o.inBlock(gid) && uid == o.UID {
			gid = o.GID
		}
		if uid == stat.Uid && gid == stat.Gid {
			return false
		}
		if unix.Setxattr(handle(file), borrower, fmt.Appendf(nil, "%d %d %s", stat.Uid, stat.Gid, job), 0) == nil {
			_ = chown(file, uid, gid)
		}
		return true
	})
}

// Lend undoes a Reclaim for the same job.
func (o Owner) Lend(path, job string) {
	top := true
	walk(path, func(file int, stat *unix.Stat_t) bool {
		// After `chown ACCOUNT` the group is still root's, and no container could change such a file's owner.
		if top && stat.Uid == o.UID && stat.Gid == 0 {
			_ = chown(file, o.UID, o.GID)
		}
		top = false
		var note [512]byte
		var uid, gid uint32
		var borrowers string
		n, _ := unix.Getxattr(handle(file), borrower, note[:])
		if _, err := fmt.Sscan(string(note[:max(n, 0)]), &uid, &gid, &borrowers); err != nil || borrowers != job {
			return o.inBlock(stat.Uid)
		}
		if stat.Uid == o.UID && (uid == o.UID || o.inBlock(uid)) && chown(file, uid, gid) == nil {
			_ = unix.Removexattr(handle(file), borrower)
		}
		return true
	})
}

// A visitor is given an O_PATH descriptor, and reports whether its file is, or was, lent.
type visitor func(file int, stat *unix.Stat_t) (lent bool)

// walk follows no link, and acts only on what it has opened, since tasks can change the tree meanwhile.
func walk(path string, visit visitor) {
	if _, err := unix.Lgetxattr(path, borrower, nil); errors.Is(err, unix.ENOTSUP) {
		return // as on NFS, whose server lets no container change an owner
	}
	strangers := 0
	var enter func(parent int, name string, depth int)
	enter = func(parent int, name string, depth int) {
		file, err := unix.Openat(parent, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		defer unix.Close(file)
		var stat unix.Stat_t
		if unix.Fstat(file, &stat) != nil {
			return
		} else if !visit(file, &stat) {
			if strangers++; strangers > mostStrangers {
				return
			}
		}
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR || depth == mostDepth {
			return
		}
		entries, _ := os.ReadDir(handle(file))
		for _, entry := range entries {
			enter(file, entry.Name(), depth+1)
		}
	}
	enter(unix.AT_FDCWD, path, 0)
}

func handle(file int) string { return "/proc/self/fd/" + strconv.Itoa(file) }

func chown(file int, uid, gid uint32) error {
	return unix.Fchownat(file, "", int(uid), int(gid), unix.AT_EMPTY_PATH)
}
