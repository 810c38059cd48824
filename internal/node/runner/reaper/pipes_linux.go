package reaper

import (
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// pipes holds tasks' FIFOs open, and never reads them. The kernel drops what is
// in a FIFO when the last process closes it, which would be the last output of
// a task that exits between two keepers.
type pipes struct {
	dirs Dirs
	held map[string][]int
	// listed is the time of change of the records' directory that held reflects.
	listed time.Time
}

// hold opens the FIFOs of the tasks that have records, and closes all others.
func (p *pipes) hold() {
	info, err := os.Stat(p.dirs.Records)
	if err != nil || info.ModTime().Equal(p.listed) {
		return
	}
	// A second change within one tick of the file system's clock would not show.
	if p.listed = info.ModTime(); time.Since(p.listed) < time.Second {
		p.listed = time.Time{}
	}
	entries, _ := os.ReadDir(p.dirs.Records)
	held := make(map[string][]int, len(entries))
	for _, entry := range entries {
		id := entry.Name()
		if held[id] = p.held[id]; held[id] != nil {
			delete(p.held, id)
			continue
		}
		files, _ := os.ReadDir(path.Join(p.dirs.Tasks, id))
		for _, file := range files {
			if file.Type() != fs.ModeNamedPipe {
				continue
			}
			if fd, err := unix.Open(path.Join(p.dirs.Tasks, id, file.Name()), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
				held[id] = append(held[id], fd)
			}
		}
	}
	for _, fds := range p.held {
		for _, fd := range fds {
			_ = unix.Close(fd)
		}
	}
	p.held = held
}
