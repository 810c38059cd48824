package reaper

import (
	"encoding/binary"
	"os"
	"path"
	"slices"

	"github.com/stint-scheduler/stint/internal/node/runner/proc"
)

// mostExits is how many exits a journal holds. A keeper reads those that it
// needs within moments, and the oldest are written over.
const mostExits = 1 << 14

// Exit is how a process ended, as a Journal stores it.
type Exit struct {
	PID, Code int32
	Start     uint64
	Mark      proc.Mark
	Boot      [8]byte
}

// ID names the process.
func (e Exit) ID() proc.ID { return proc.ID{PID: int(e.PID), Start: e.Start} }

// Journal keeps the exits of children whose task their parent does not know.
type Journal struct {
	dir  string
	file *os.File
	boot [8]byte
	next int64
}

// OpenJournal opens the journal of one writer. It writes over what the last
// writer of that name left, so that must be read before the first Note.
func OpenJournal(dir, writer string) (*Journal, error) {
	boot, err := proc.BootID()
	if err != nil {
		return nil, err
	}
	j := &Journal{dir: dir}
	copy(j.boot[:], boot)
	j.file, err = os.OpenFile(path.Join(dir, writer+".exits"), os.O_WRONLY|os.O_CREATE, 0o600)
	return j, err
}

// Note writes down the exit of a child that has yet to be reaped, if it leads a
// session, as each process that a keeper starts does.
func (j *Journal) Note(pid, code int) {
	process, err := proc.Read(pid)
	if err != nil || process.Session != pid {
		return
	}
	entry, _ := binary.Append(nil, binary.BigEndian, Exit{int32(pid), int32(code), process.Start, proc.MarkOf(pid), j.boot})
	_, _ = j.file.WriteAt(entry, j.next*int64(len(entry))) // a full disk must not leave the dead to pile up
	j.next = (j.next + 1) % mostExits
}

// Exits returns what all the directory's writers have noted in this boot.
func (j *Journal) Exits() (all []Exit) {
	entries, _ := os.ReadDir(j.dir)
	for _, entry := range entries {
		if path.Ext(entry.Name()) == ".exits" {
			data, _ := os.ReadFile(path.Join(j.dir, entry.Name()))
			exits := make([]Exit, len(data)/binary.Size(Exit{}))
			_, _ = binary.Decode(data, binary.BigEndian, exits)
			all = append(all, exits...)
		}
	}
	return slices.DeleteFunc(all, func(e Exit) bool { return e.Boot != j.boot })
}
