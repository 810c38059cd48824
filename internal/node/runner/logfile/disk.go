package logfile

// Logs yield to the disk and never fail a task, so something else must keep one
// role's output from taking what others need. The rule is that a role's logs
// hold no more than they leave: on an empty disk of 40 MiB the first role stops
// at 20, a second at 10, and neither fills it. A role that is over loses its own
// oldest output, that of its ended tasks first, and nobody else loses any.

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// enoughFree is never short, however large the disk.
	enoughFree = 20 << 30
	// filesInRoom is how many files would fill the room that is left. The rule
	// is applied between files, so they are the smaller the less there is.
	filesInRoom = 64
	// leastBytes is the end of a log that is kept whatever the room.
	leastBytes = 16 << 10
	// The room is this part of the disk, if that is free, even where all is reserved.
	leastPart = 20
)

// Space returns the size of the file system that holds dir, and how much of it is free.
func Space(dir string) (size, free int64) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return enoughFree, enoughFree // it does not say
	}
	block := uint64(stat.Bsize)
	return int64(stat.Blocks * block), int64(stat.Bavail * block)
}

// DiskIsShort reports whether less than a tenth is free of the file system that
// holds dir, and less than 20 GiB.
func DiskIsShort(dir string) bool {
	size, free := Space(dir)
	return free < min(size/10, enoughFree)
}

// Disk is the ledger of the logs on one file system. It is safe for concurrent use.
type Disk struct {
	space func() (size, free int64)

	mu       sync.Mutex
	shares   map[string]*Share
	reserved int64
}

// NewDisk returns an empty ledger. space is as Space.
func NewDisk(space func() (size, free int64)) *Disk {
	return &Disk{space: space, shares: map[string]*Share{}}
}

// Share is one role's part of a Disk.
type Share struct {
	disk           *Disk
	held, reserved int64
	// ended are the logs that can be cut, oldest first. One that has been deleted
	// counts until all before it have gone too.
	ended []endedLog
}

type endedLog struct {
	Log
	held int64
}

// Share returns a role's share.
func (d *Disk) Share(role string) *Share {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shares[role] == nil {
		d.shares[role] = &Share{disk: d}
	}
	return d.shares[role]
}

// Reserve keeps other roles' logs from the disk that a task states, or with a
// negative amount frees that.
func (s *Share) Reserve(bytes int64) {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	s.reserved, s.disk.reserved = s.reserved+bytes, s.disk.reserved+bytes
}

// charge adds to what the role holds, and returns that with the room that is left.
func (s *Share) charge(bytes int64) (held, room int64) {
	size, free := s.disk.space()
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	s.held += bytes
	unreserved := size - (s.disk.reserved - s.reserved) - s.held
	return s.held, min(free, max(unreserved, size/leastPart))
}

// makeRoom is charge, after which it cuts ended logs for as long as the role is over.
func (s *Share) makeRoom(bytes int64) (over bool, room int64) {
	for {
		held, room := s.charge(bytes)
		s.disk.mu.Lock()
		if held <= room || len(s.ended) == 0 {
			s.disk.mu.Unlock()
			return held > room, room
		}
		oldest := s.ended[0]
		s.ended = s.ended[1:]
		s.disk.mu.Unlock()
		_ = oldest.cut() // if it cannot be, it goes with its sandbox
		bytes = -oldest.held
	}
}

// retire takes over a log that will grow no more, and forgets the oldest that have been deleted.
func (s *Share) retire(log Log, held int64) {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	s.ended = append(s.ended, endedLog{log, held})
	for len(s.ended) > 0 {
		oldest := s.ended[0]
		s.disk.mu.Unlock() // the keeper's loop takes the lock, and must not wait for a disk
		_, err := os.Lstat(oldest.Dir)
		s.disk.mu.Lock()
		if !errors.Is(err, fs.ErrNotExist) || len(s.ended) == 0 || s.ended[0] != oldest {
			return
		}
		s.ended, s.held = s.ended[1:], s.held-oldest.held
	}
}
