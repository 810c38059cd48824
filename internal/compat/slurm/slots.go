package slurm

// Steps that a script starts side by side share the job's cpus, GPUs and memory, and wait
// for each other when those run out. Each cpu, GPU and share of memory is a byte of one file, which
// an srun locks while its step uses it. So the kernel frees what a dead srun held,
// and the servers need know nothing of steps.

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// stepsVariable names the directory of that file for salloc's command. A script's is its sandbox.
const stepsVariable = "STINT_SLURM_STEPS"

const (
	// Byte 0 is locked while an srun chooses. Each kind of each node has a range after it.
	slotsOfAKind = 1 << 20
	// memShares is how finely a node's memory is divided. Steps round down, so those that fit never wait.
	memShares = 64
	slotPause = 100 * time.Millisecond
)

// slots is the record of one job's steps. Without a file, a step knows of no others.
type slots struct{ file *os.File }

func openSlots(a *allocation) (slots, error) {
	dir := cmp.Or(os.Getenv(stepsVariable), os.Getenv("STINT_SANDBOX"))
	if dir == "" || os.Getenv("SLURM_JOB_ID") != a.rawID() {
		return slots{}, nil
	}
	file, err := os.OpenFile(filepath.Join(dir, ".slurm-steps"), os.O_RDWR|os.O_CREATE, 0o600)
	return slots{file}, err
}

func (s slots) close() {
	if s.file != nil {
		s.file.Close()
	}
}

func (s slots) lock(command int, kind int16, at int64) (*syscall.Flock_t, error) {
	lock := &syscall.Flock_t{Type: kind, Start: at, Len: 1}
	for {
		if err := syscall.FcntlFlock(s.file.Fd(), command, lock); !errors.Is(err, syscall.EINTR) {
			return lock, err
		}
	}
}

// The kinds of slot.
const (
	cpuSlots = iota
	gpuSlots
	memSlots
	slotKinds
)

func slotAt(node, kind, number int) int64 {
	return 1 + int64(node*slotKinds+kind)*slotsOfAKind + int64(number)
}

// room is the numbers of a node's cpus, GPUs and shares of memory that a step may take, or has.
type room struct{ cpus, gpus, mem []int }

// rooms returns what is free on each node, or with all set, all there is. It looks at memory only for a step that states some.
func (s slots) rooms(a *allocation, shape *stepShape, all bool) (rooms []room, err error) {
	free := func(node, kind, count int) (numbers []int) {
		for number := range count {
			if !all && err == nil {
				var lock *syscall.Flock_t
				if lock, err = s.lock(syscall.F_GETLK, syscall.F_WRLCK, slotAt(node, kind, number)); lock.Type != syscall.F_UNLCK {
					continue
				}
			}
			numbers = append(numbers, number)
		}
		return numbers
	}
	shares := 0
	if shape.mem > 0 {
		shares = memShares
	}
	for i, n := range a.nodes {
		rooms = append(rooms, room{free(i, cpuSlots, n.cpus), free(i, gpuSlots, n.gpus), free(i, memSlots, shares)})
	}
	return rooms, err
}

// take waits until a step fits, holds its room until close, and returns its number.
func (s slots) take(ctx context.Context, a *allocation, shape *stepShape, waiting func()) (parts []stepPart, number int, err error) {
	all, _ := s.rooms(a, shape, true)
	if parts, err = shape.place(a, all); err != nil || s.file == nil {
		return parts, 0, err
	}
	attempt := func() (placed bool, err error) {
		if _, err := s.lock(syscall.F_SETLKW, syscall.F_WRLCK, 0); err != nil {
			return false, err
		}
		defer s.lock(syscall.F_SETLK, syscall.F_UNLCK, 0) //nolint:errcheck // closing the file does it too
		if !shape.overlaps {
			free, err := s.rooms(a, shape, false)
			if err != nil {
				return false, err
			}
			if parts, err = shape.place(a, free); err != nil {
				return false, nil //nolint:nilerr // it fits once others have ended
			}
			if err := s.hold(parts); err != nil {
				return false, err
			}
		}
		number, err = s.count()
		return true, err
	}
	for tries := 0; ; tries++ {
		if placed, err := attempt(); placed || err != nil {
			return parts, number, err
		}
		if tries == 10 {
			waiting()
		}
		if err := pause(ctx, slotPause); err != nil {
			return nil, 0, err
		}
	}
}

func (s slots) hold(parts []stepPart) error {
	for _, p := range parts {
		for kind, numbers := range [slotKinds][]int{cpuSlots: p.cpus, gpuSlots: p.gpus, memSlots: p.mem} {
			for _, number := range numbers {
				if _, err := s.lock(syscall.F_SETLK, syscall.F_WRLCK, slotAt(p.node, kind, number)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// count returns how many steps came before, which the file's text says.
func (s slots) count() (int, error) {
	text, err := io.ReadAll(io.NewSectionReader(s.file, 0, 20))
	if err != nil {
		return 0, err
	}
	before, _ := strconv.Atoi(string(text)) // it is empty at first
	_, err = s.file.WriteAt([]byte(strconv.Itoa(before+1)), 0)
	return before, err
}
