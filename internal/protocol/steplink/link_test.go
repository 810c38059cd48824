package steplink

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

func TestEachMessageComesOnceAndInOrderOverStreamsThatBreak(t *testing.T) {
	const messages = 10 * Window
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ends := [2]*Link{New(), New()}
	var users sync.WaitGroup
	for i, end := range ends {
		go func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for ctx.Err() == nil {
				// A stream delivers some messages, takes a few that never arrive, and breaks.
				delivered, lost := random.IntN(2*Window), random.IntN(3)
				stream, stall := context.WithTimeout(ctx, 5*time.Millisecond)
				_ = end.Transmit(stream, func(message *stintv1.StepMessage) error {
					if delivered--; delivered < -lost {
						return errors.New("broken")
					} else if delivered >= 0 && ends[1-i].Arrived(message) != nil {
						t.Errorf("%v is out of step", message)
						cancel()
					}
					return nil
				})
				stall()
			}
		}()
		users.Go(func() {
			for n := range messages {
				_ = end.Send(ctx, &stintv1.StepMessage{Rank: uint32(n)})
			}
			_ = end.Flush(ctx)
		})
		users.Go(func() {
			for n := range messages {
				_ = end.Receive(ctx, func(message *stintv1.StepMessage) {
					if int(message.GetRank()) != n {
						t.Errorf("message %d came in place of %d", message.GetRank(), n)
					}
				})
			}
		})
	}
	users.Wait()
	if !errors.Is(New().Arrived(&stintv1.StepMessage{Done: 1}), ErrOutOfStep) {
		t.Error("a new client can take over a step")
	}
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("output"), uint8(3))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff}, uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, cut uint8) {
		_ = new(Frames).Add(data, func(*stintv1.StepMessage) error { return nil })
		sent := &stintv1.StepMessage{Number: 1, Body: &stintv1.StepMessage_Stdout{Stdout: data}}
		frame, _ := Frame(sent)
		var frames Frames
		var got []*stintv1.StepMessage
		at := min(int(cut), len(frame))
		for _, piece := range [][]byte{frame[:at], frame[at:]} {
			_ = frames.Add(piece, func(message *stintv1.StepMessage) error {
				got = append(got, message)
				return nil
			})
		}
		if len(got) != 1 || !proto.Equal(got[0], sent) {
			t.Errorf("%v became %v", sent, got)
		}
	})
}
