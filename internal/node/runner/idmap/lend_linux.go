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
	// trail marks each directory above a file that has a borrower, so that Lend
	// need not search a mount, which may be a whole file system.
	trail = "trusted.stint.trail"
	// mostDepth is more than a path can name.
	mostDepth = unix.PathMax / 2
)

func (o Owner) inBlock(id uint32) bool { return o.Block != 0 && id-o.Block < blockSize }

// taken returns the owners that a file has once it is back with the account.
func (o Owner) taken(stat *unix.Stat_t) (uid, gid uint32, changed bool) {
	if uid, gid = stat.Uid, stat.Gid; o.inBlock(uid) {
		uid = o.UID
	}
	if o.inBlock(gid) && uid == o.UID {
		gid = o.GID
	}
	return uid, gid, uid != stat.Uid || gid != stat.Gid
}

// Reclaim gives the account all that its containers' users have at or beneath a path.
// It looks at every file there.
func (o Owner) Reclaim(path, job string) {
	walk(path, func(stat *unix.Stat_t) bool { _, _, changed := o.taken(stat); return changed }, func(e *entry) bool {
		uid, gid, changed := o.taken(&e.stat)
		if !changed {
			return true
		}
		for dir := e.parent; dir != nil && !dir.marked; dir = dir.parent {
			dir.marked = unix.Setxattr(handle(dir.file), trail, nil, 0) == nil
		}
		if unix.Setxattr(handle(e.file), borrower, fmt.Appendf(nil, "%d %d %s", e.stat.Uid, e.stat.Gid, job), 0) == nil {
			_ = chown(e.file, uid, gid)
		}
		return true
	})
}

// Lend undoes a Reclaim for the same job.
func (o Owner) Lend(path, job string) {
	walk(path, func(stat *unix.Stat_t) bool { return stat.Uid == o.UID }, func(e *entry) bool {
		// After `chown ACCOUNT` the group is still root's, and no container could change such a file's owner.
		if e.parent == nil && e.stat.Uid == o.UID && e.stat.Gid == 0 {
			_ = chown(e.file, o.UID, o.GID)
		}
		var note [512]byte
		var uid, gid uint32
		var borrowers string
		n, _ := unix.Getxattr(handle(e.file), borrower, note[:])
		_, err := fmt.Sscan(string(note[:max(n, 0)]), &uid, &gid, &borrowers)
		if err == nil && borrowers == job && e.stat.Uid == o.UID && (uid == o.UID || o.inBlock(uid)) && chown(e.file, uid, gid) == nil {
			_ = unix.Removexattr(handle(e.file), borrower)
		}
		_, err = unix.Getxattr(handle(e.file), trail, nil)
		return err == nil
	})
}

// entry is a file that a walk has opened, with O_PATH.
type entry struct {
	parent *entry
	file   int
	stat   unix.Stat_t
	// marked is set once the walk has put it on the trail.
	marked bool
}

// walk visits directories and the other files that matter, and enters a directory if visit says so.
// It follows no link, and acts only on what it has opened, since tasks can change the tree meanwhile.
func walk(path string, matters func(*unix.Stat_t) bool, visit func(*entry) bool) {
	var enter func(parent *entry, at int, name string, depth int)
	enter = func(parent *entry, at int, name string, depth int) {
		e := entry{parent: parent}
		if unix.Fstatat(at, name, &e.stat, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT) != nil || e.stat.Mode&unix.S_IFMT != unix.S_IFDIR && !matters(&e.stat) {
			return
		}
		var err error
		if e.file, err = unix.Openat(at, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err != nil {
			return
		}
		defer unix.Close(e.file)
		if unix.Fstat(e.file, &e.stat) != nil {
			return
		}
		if parent == nil || parent.stat.Dev != e.stat.Dev {
			if _, err := unix.Getxattr(handle(e.file), borrower, nil); errors.Is(err, unix.ENOTSUP) {
				return // as on NFS, whose server lets no container change an owner
			}
		}
		if !visit(&e) || e.stat.Mode&unix.S_IFMT != unix.S_IFDIR || depth == mostDepth {
			return
		}
		names, _ := os.ReadDir(handle(e.file))
		for _, name := range names {
			enter(&e, e.file, name.Name(), depth+1)
		}
	}
	enter(nil, unix.AT_FDCWD, path, 0)
}

func handle(file int) string { return "/proc/self/fd/" + strconv.Itoa(file) }

func chown(file int, uid, gid uint32) error {
	return unix.Fchownat(file, "", int(uid), int(gid), unix.AT_EMPTY_PATH)
}
