package protocol

import (
	"path/filepath"
	"strconv"
)

// Streams names a task's outputs, in the order of their descriptors.
var Streams = [2]string{"stdout", "stderr"}

// LogName names one of the Streams of a process that has a log of its own, or for
// "" of the task.
func LogName(process, stream string) string {
	if process == "" {
		return stream
	}
	return stream + "-" + process
}

// Dir is the absolute path of the directory that agent and keeper share.
type Dir string

func (d Dir) join(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// Keeper is the private directory of the socket, the locks and the keeper's own log.
func (d Dir) Keeper() string { return d.join("keeper") }

// Lock is held for as long as there is a keeper.
func (d Dir) Lock() string { return d.join("keeper", "lock-2") }

// Leases is the private directory of a reaper.Leases.
func (d Dir) Leases() string { return d.join("leases") }

// Records is the private directory of the records.
func (d Dir) Records() string { return d.join("records-2") }

// Record is a task's record, from just before its start until it is forgotten.
func (d Dir) Record(id string) string { return d.join("records-2", id) }

// Images is the private directory of unpacked images.
func (d Dir) Images() string { return d.join("images") }

// Volumes holds a directory for each volume.
func (d Dir) Volumes() string { return d.join("volumes") }

// Tasks holds a directory for each task.
func (d Dir) Tasks() string { return d.join("tasks") }

// Task holds a task's logs and all that follows. Only the agent's user can write to it.
func (d Dir) Task(id string) string { return d.join("tasks", id) }

// Sandbox is the task's working directory, and its account's own.
func (d Dir) Sandbox(id string) string { return d.join("tasks", id, "sandbox") }

// Temp is the temporary directory of a task that runs as an account of its own.
func (d Dir) Temp(id string) string { return d.join("tasks", id, "tmp") }

// Pipe is the FIFO that one of the task's Streams passes through.
func (d Dir) Pipe(id, stream string) string { return d.join("tasks", id, stream+".pipe") }

// Forgotten exists once the record is gone, to keep the task from starting again.
// It is a link whose text is the task's role.
func (d Dir) Forgotten(id string) string { return d.join("tasks", id, "forgotten") }

// Bundle is a container's private directory, with its config.json.
func (d Dir) Bundle(id string) string { return d.join("tasks", id, "bundle") }

// The names within a Bundle that both sides use.
const (
	BundleConfig = "config.json"
	// BundleLayer has what the container writes over its image.
	BundleLayer = "layer"
)

// Blocks is the private directory of the accounts' numbers for containers; see package idmap.
func (d Dir) Blocks() string { return d.join("blocks") }

// Stage is where each container's runtime finds its Root and its Pins. They are
// mounted for that runtime alone, so every container has them at the same paths.
func (d Dir) Stage() string { return d.join("stage") }

// Root is a container's root directory. It exists, empty, for everyone else too.
func (d Dir) Root() string { return d.join("stage", "root") }

// Pin is where the keeper binds one of a Container's Pins.
func (d Dir) Pin(index int) string { return d.join("stage", "pin-"+strconv.Itoa(index)) }
