package hub

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/job"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/protocol"
)

// maxParallelCalls bounds the nodes that one request asks at once.
const maxParallelCalls = 512

// Exec is a program to run in a task, with its input and output.
type Exec struct {
	Node state.NodeID
	Call *stintv1.AgentExecCall
	// Input is called, on a goroutine of its own, until it fails, which closes
	// the program's standard input. It may outlast the call.
	Input  func() (*stintv1.AnswerResponse, error)
	Output func(stderr bool, data []byte) error
}

// Exec runs a program in a task and returns its exit code. The program is
// killed if ctx ends first. It checks no rights.
func (h *Hub) Exec(ctx context.Context, exec Exec) (int, error) {
	s, err := h.awaitSession(ctx, exec.Node)
	if err != nil {
		return 0, err
	}
	c := newCall(s.name)
	go c.feed(exec.Input)
	request := &stintv1.AgentCall{Call: &stintv1.AgentCall_Exec{Exec: exec.Call}}
	last, err := h.ask(ctx, s, c, request, func(output *stintv1.AnswerRequest) error {
		return exec.Output(output.GetStderr(), output.GetData())
	})
	if err != nil {
		return 0, err
	}
	return int(last.GetOutcome().GetExitCode()), failure(s, last.GetOutcome())
}

func (c *call) feed(next func() (*stintv1.AnswerResponse, error)) {
	for {
		input, err := next()
		if err != nil {
			c.send(&stintv1.AnswerResponse{CloseStdin: true})
			return
		}
		for len(input.Stdin) > protocol.MaxChunk && c.send(&stintv1.AnswerResponse{Stdin: input.Stdin[:protocol.MaxChunk]}) {
			input.Stdin = input.Stdin[protocol.MaxChunk:]
		}
		if !c.send(input) {
			return
		}
	}
}

// NodeAnswer is what one of the nodes that were asked has said.
type NodeAnswer struct {
	Node      state.NodeID
	Usage     []*stintv1.AgentUsage
	Strays    []*stintv1.AgentStray
	Signalled int32
	Err       error
}

// Usage measures the running tasks of some nodes.
func (h *Hub) Usage(ctx context.Context, nodes []state.NodeID) []NodeAnswer {
	return h.askAll(ctx, nodes, func(state.NodeID) *stintv1.AgentCall {
		return &stintv1.AgentCall{Call: &stintv1.AgentCall_Usage{Usage: &stintv1.AgentUsageCall{}}}
	})
}

// Strays lists, and may stop, the tasks on some nodes that the cluster does not
// know since it was restored from a backup.
func (h *Hub) Strays(ctx context.Context, nodes []state.NodeID, call *stintv1.AgentStraysCall) []NodeAnswer {
	return h.askAll(ctx, nodes, func(state.NodeID) *stintv1.AgentCall {
		return &stintv1.AgentCall{Call: &stintv1.AgentCall_Strays{Strays: call}}
	})
}

// Signal sends a signal to tasks, which are given by node.
func (h *Hub) Signal(ctx context.Context, tasks map[state.NodeID][]uint64, signal job.Signal, to job.Target) []NodeAnswer {
	return h.askAll(ctx, slices.Sorted(maps.Keys(tasks)), func(node state.NodeID) *stintv1.AgentCall {
		return &stintv1.AgentCall{Call: &stintv1.AgentCall_Signal{Signal: &stintv1.AgentSignalCall{Tasks: tasks[node], Signal: string(signal), To: string(to)}}}
	})
}

func (h *Hub) askAll(ctx context.Context, nodes []state.NodeID, request func(state.NodeID) *stintv1.AgentCall) []NodeAnswer {
	answers := make([]NodeAnswer, len(nodes))
	var calls errgroup.Group
	calls.SetLimit(maxParallelCalls)
	for i, node := range nodes {
		calls.Go(func() error {
			last, err := h.askOnce(ctx, node, request(node))
			answers[i] = NodeAnswer{Node: node, Usage: last.GetUsage(), Strays: last.GetStrays(), Signalled: last.GetOutcome().GetExitCode(), Err: err}
			return nil
		})
	}
	_ = calls.Wait() // each node's error is in its answer
	return answers
}

func (h *Hub) askOnce(ctx context.Context, node state.NodeID, request *stintv1.AgentCall) (*stintv1.AnswerRequest, error) {
	s, _ := h.sessionOf(node)
	if s == nil {
		return nil, cutShort(h.replica.View().NodeName(node))
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	last, err := h.ask(ctx, s, newCall(s.name), request, func(*stintv1.AnswerRequest) error { return nil })
	if err != nil {
		return nil, err
	}
	return last, failure(s, last.GetOutcome())
}
