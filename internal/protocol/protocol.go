// Package protocol holds the numbers that both ends of the agents' streams must
// agree on. The messages are in api/stint/v1/agent.proto.
package protocol

import "time"

// Version is raised when an agent needs something that older servers lack.
// From version 2 it leaves it to the leader to replace a task that turns unhealthy.
const Version = 2

// MaxMessage bounds the bytes of the message in a report.
const MaxMessage = 1000

const (
	// HeartbeatInterval is the longest that an agent goes without speaking.
	HeartbeatInterval = 5 * time.Second
	// SilenceLimit ends a session on which nothing has come for so long.
	SilenceLimit = 12 * time.Second
)

// On an Answer stream, each end may have Window messages of at most MaxChunk
// bytes that the other has not yet marked as taken. The other can therefore
// always drain the stream, and a stalled reader never uses up the HTTP/2 window
// that the stream shares with the node's other answers.
const (
	Window   = 8
	MaxChunk = 32 << 10
)
