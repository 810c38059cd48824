package steplink

import (
	"encoding/binary"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

const (
	// Main is the step that runs the command of an attached job.
	Main = "main"
	// MaxName bounds a step's name.
	MaxName = 40
	// CodeAbsent is the exit code of a relay that finds no such step.
	CodeAbsent = 3
	// maxFrame is the most that a server takes as one request.
	maxFrame    = 2 << 20
	headerBytes = 4
)

// ValidName reports whether a step can have the name, which becomes part of a file's.
func ValidName(name string) bool {
	return name != "" && len(name) <= MaxName && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
}

// Frame returns a message as it passes between a server and a step: after its length.
func Frame(message *stintv1.StepMessage) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(binary.BigEndian.AppendUint32(nil, uint32(proto.Size(message))), message)
}

// Frames reads messages from bytes that come in pieces of any size.
type Frames struct{ held []byte }

// Add calls use for each message that data completes.
func (f *Frames) Add(data []byte, use func(*stintv1.StepMessage) error) error {
	for f.held = append(f.held, data...); len(f.held) >= headerBytes; {
		size := binary.BigEndian.Uint32(f.held)
		if size > maxFrame {
			return errors.New("a step's message is too large")
		}
		end := headerBytes + int(size)
		if len(f.held) < end {
			break
		}
		message := &stintv1.StepMessage{}
		if err := proto.Unmarshal(f.held[headerBytes:end], message); err != nil {
			return err
		}
		f.held = f.held[end:]
		if err := use(message); err != nil {
			return err
		}
	}
	return nil
}
