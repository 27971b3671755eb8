package module

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

// tally sums ints and emits the sum when flushed. It takes strings as orders.
type tally struct {
	ctx          capsule.Context
	sum          int64
	acknowledged *atomic.Bool
}

func (c *tally) Handle(_ string, v value.Value) {
	switch order, _ := v.AsString(); order {
	case "panic":
		panic("oops")
	case "reject":
		c.ctx.Reject(errors.New("too odd"))
	case "acknowledge":
		c.Flush()
		c.ctx.AfterDelivery(func() { c.acknowledged.Store(true) })
	default:
		n, _ := v.AsInt()
		c.sum += n
	}
}

func (c *tally) Flush()             { c.ctx.Output("out").Emit(value.Int(c.sum)) }
func (c *tally) State() value.Value { return value.Int(c.sum) }

func (c *tally) Restore(state value.Value) error {
	c.sum, _ = state.AsInt()
	return nil
}

// capsuleStream plays the host's end of one RunCapsule, in a synctest bubble.
type capsuleStream struct {
	grpc.ServerStream
	t            *testing.T
	ctx          context.Context
	inputs       chan *pb.CapsuleInput
	outputs      chan *pb.CapsuleOutput
	acknowledged atomic.Bool
}

func openTally(t *testing.T, sum int64) *capsuleStream {
	ctx, hangUp := context.WithCancel(t.Context())
	s := &capsuleStream{t: t, ctx: ctx, inputs: make(chan *pb.CapsuleInput, 10), outputs: make(chan *pb.CapsuleOutput, 100)}
	m := New(Info{Name: "test"})
	m.log = hclog.NewNullLogger()
	m.Capsule(capsule.Type{
		Name: "tally", Inputs: []string{"in"}, Outputs: []string{"out"},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			return &tally{ctx: ctx, acknowledged: &s.acknowledged}, nil
		},
	})
	go func() {
		defer hangUp()
		if err := (&server{module: m}).RunCapsule(s); err != nil {
			t.Error(err)
		}
	}()
	s.inputs <- &pb.CapsuleInput{Open: &pb.CapsuleSpec{Type: "tally", PropertiesJson: "{}", Instance: "i"}, MoreState: true}
	s.inputs <- &pb.CapsuleInput{State: wire.EncodeState([]capsule.Part{{Value: value.Int(sum)}})[0]}
	s.want("confirm confirm")
	return s
}

func (s *capsuleStream) Context() context.Context { return s.ctx }

func (s *capsuleStream) Send(output *pb.CapsuleOutput) error {
	s.outputs <- proto.CloneOf(output)
	return nil
}

func (s *capsuleStream) Recv() (*pb.CapsuleInput, error) {
	select {
	case input, open := <-s.inputs:
		if !open {
			return nil, io.EOF
		}
		return input, nil
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
}

func (s *capsuleStream) send(values ...value.Value) {
	s.inputs <- &pb.CapsuleInput{Runs: []*pb.Run{{Terminal: "in", Signals: value.BatchOf(values...).Packed()}}}
}

// want checks what the instance has said since the last call, however that was divided into messages.
func (s *capsuleStream) want(want string) {
	s.t.Helper()
	synctest.Wait()
	var said, marks []string // Marks come last, since a cut and a confirmation may be in either order.
	for len(s.outputs) > 0 {
		output := <-s.outputs
		runs, _ := wire.DecodeRuns(output.GetRuns())
		for _, run := range runs {
			for signal := range run.Signals.All() {
				said = append(said, signal.Value.String())
			}
		}
		parts, _ := wire.DecodeState(output.GetState())
		for _, part := range parts {
			said = append(said, "state:"+part.Value.String())
		}
		if output.GetRejected() > 0 {
			said = append(said, fmt.Sprintf("rejected:%d:%s", output.GetRejected(), output.GetRejectReason()))
		}
		if output.GetMark() > 0 {
			marks = append(marks, fmt.Sprint("mark:", output.GetMark()))
		}
		said = append(said, strings.Fields(strings.Repeat("confirm ", int(output.GetConfirmed())))...)
		if output.GetPanicked() {
			said = append(said, output.GetFailure())
		}
	}
	if got := strings.Join(append(said, marks...), " "); got != want {
		s.t.Errorf("the instance said %q, want %q", got, want)
	}
}

func TestAnInstanceSendsItsStateWhenThatHasChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openTally(t, 40)
		s.send(value.Int(1), value.String("reject"), value.String("reject"))
		s.want("rejected:2:too odd confirm")
		time.Sleep(time.Minute)
		s.want("state:41")

		s.send(value.Int(1))
		s.want("confirm")
		s.inputs <- &pb.CapsuleInput{Drain: true, KeepState: true}
		s.want("state:42 confirm")
		close(s.inputs)
		s.want("")
	})
}

func TestAnInstanceIsFlushedOnceWhenItsStateEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openTally(t, 7)
		s.inputs <- &pb.CapsuleInput{Drain: true}
		s.want("confirm")
		s.inputs <- &pb.CapsuleInput{Drain: true, Flush: true}
		s.want("7 confirm")
		close(s.inputs)
		s.want("")
	})
}

func TestADrainWaitsForTheCommitAndOnlyThatAcknowledges(t *testing.T) {
	for _, answered := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			s := openTally(t, 7)
			s.send(value.String("acknowledge"))
			s.inputs <- &pb.CapsuleInput{Drain: true, KeepState: true}
			s.want("7 confirm mark:1")
			if answered {
				s.inputs <- &pb.CapsuleInput{Committed: 1}
			}
			close(s.inputs)
			s.want("confirm")
			if s.acknowledged.Load() != answered {
				t.Errorf("answered: %v; acknowledged: %v", answered, s.acknowledged.Load())
			}
		})
	}
}

func TestAPanicEndsTheInstanceWithoutConfirmingItsInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openTally(t, 0)
		s.send(value.Int(1), value.String("panic"))
		s.want("panic: oops")
		<-s.ctx.Done()
	})
}
