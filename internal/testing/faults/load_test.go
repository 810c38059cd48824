//go:build faults && linux

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
	"github.com/stint-scheduler/stint/internal/testing/e2e"
)

// The load treats services without instances as registers. Each write gives one
// a new value and gets its next version, so a lost write shows as a version
// given twice, and one applied twice as a version that nobody got.
const registers, callers = 3, 6

type access struct {
	register int
	// value is empty for a read.
	value string
}

type content struct {
	version uint32
	value   string
}

var registerModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		parts := make([][]porcupine.Operation, registers)
		for _, operation := range history {
			register := operation.Input.(access).register
			parts[register] = append(parts[register], operation)
		}
		return parts
	},
	Init: func() any { return content{} },
	Step: func(before, input, output any) (bool, any) {
		after := before.(content)
		if value := input.(access).value; value != "" {
			after = content{after.version + 1, value}
		}
		return output == after, after
	},
}

type load struct {
	*cluster
	began   time.Time
	stopped atomic.Bool
	callers sync.WaitGroup

	mu      sync.Mutex
	history []porcupine.Operation
}

// startLoad has callers read and write through all servers until finish.
func (c *cluster) startLoad() *load {
	l := &load{cluster: c, began: time.Now()}
	for register := range registers {
		check(c.t, l.call(c.client(0), 0, access{register, "first"}))
	}
	for caller := range callers {
		connection, random := c.client(caller), rand.New(rand.NewPCG(uint64(caller), 0))
		l.callers.Go(func() {
			for n := 0; !l.stopped.Load(); n++ {
				request := access{register: random.IntN(registers)}
				if random.IntN(3) > 0 {
					request.value = fmt.Sprint(caller, "/", n)
				}
				if err := l.call(connection, caller, request); err != nil {
					c.t.Errorf("a patient client gave up: %v", err)
					return
				}
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	c.t.Cleanup(l.stop)
	return l
}

func (l *load) call(connection *client.Client, caller int, request access) error {
	ctx, cancel := context.WithTimeout(context.Background(), e2e.Patience)
	defer cancel()
	name, called := fmt.Sprint("shop/prod/register", request.register), time.Since(l.began)
	var got content
	if request.value == "" {
		reply, err := connection.GetJob(ctx, &stintv1.GetJobRequest{Job: name})
		if err != nil {
			return err
		}
		got = content{reply.Job.Version, reply.Spec.Command.Shell}
	} else {
		spec := &stintv1.JobSpec{Job: name, Kind: "service", Instances: new(int32(0)), Command: &stintv1.Command{Shell: request.value}}
		reply, err := connection.Apply(ctx, &stintv1.ApplyRequest{Documents: []*stintv1.Document{{Kind: &stintv1.Document_Job{Job: spec}}}})
		if err != nil {
			return err
		}
		got = content{reply.Outcomes[0].Version, request.value}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = append(l.history, porcupine.Operation{ClientId: caller, Input: request, Output: got, Call: int64(called), Return: int64(time.Since(l.began))})
	return nil
}

// awaitWrites waits for n acknowledged writes that began after this call did,
// and returns how long the first took to come.
func (l *load) awaitWrites(n int) (first time.Duration) {
	l.t.Helper()
	from := time.Since(l.began)
	e2e.Eventually(l.t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		writes := 0
		for i := len(l.history) - 1; i >= 0 && l.history[i].Return > int64(from); i-- {
			if operation := l.history[i]; operation.Call > int64(from) && operation.Input.(access).value != "" {
				writes, first = writes+1, time.Duration(operation.Return)-from
			}
		}
		if writes < n {
			return fmt.Errorf("%d of %d writes were acknowledged", writes, n)
		}
		return nil
	})
	return first
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.callers.Wait()
}

// finish checks the history, the tasks and the replicas.
func (l *load) finish() {
	l.t.Helper()
	l.stop()
	for register := range registers {
		check(l.t, l.call(l.client(register), 0, access{register: register}))
	}
	if result := porcupine.CheckOperationsTimeout(registerModel, l.history, e2e.Patience); result != porcupine.Ok {
		l.t.Fatalf("the history of %d calls is not known to be linearizable: %s", len(l.history), result)
	}
	l.t.Logf("%d calls were linearizable", len(l.history))
	l.expectUndisturbed()
}
