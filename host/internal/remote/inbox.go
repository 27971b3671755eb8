package remote

import (
	"errors"

	"google.golang.org/protobuf/proto"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/x/wire"
)

// maxReadAhead is many times what an instance of the SDK holds, beside its state.
const maxReadAhead = 32<<20 + maxStateBytes

var errReadAhead = errors.New("it sent more than the host can hold while its module stopped")

// inbox reads an instance's outputs, as a rule no faster than the service takes them.
type inbox struct {
	stream pb.Module_RunCapsuleClient

	// turn is full while next waits in Recv, and guards what follows.
	turn  chan struct{}
	err   error
	ahead *wire.Backlog[pb.CapsuleOutput] // set once readAhead does the reading
}

func newInbox(stream pb.Module_RunCapsuleClient) *inbox {
	return &inbox{stream: stream, turn: make(chan struct{}, 1)}
}

func (in *inbox) next() (*pb.CapsuleOutput, error) {
	in.turn <- struct{}{}
	if ahead := in.ahead; ahead != nil {
		<-in.turn
		return ahead.Next()
	}
	defer func() { <-in.turn }()
	output, err := in.stream.Recv()
	in.err = err
	return output, err
}

// nextWhole joins the outputs that count only together.
func (in *inbox) nextWhole() (*pb.CapsuleOutput, error) {
	whole, err := in.next()
	for size := 0; err == nil && whole.GetMore() && whole.GetFailure() == "" && size < maxReadAhead; {
		var output *pb.CapsuleOutput
		output, err = in.next()
		if err == nil {
			size += proto.Size(output)
			join(whole, output)
		}
	}
	return whole, err
}

// join makes earlier stand for both.
func join(earlier, later *pb.CapsuleOutput) {
	later.Confirmed += earlier.GetConfirmed()
	later.Discarded += earlier.GetDiscarded()
	later.Rejected += earlier.GetRejected()
	later.Finished += earlier.GetFinished()
	earlier.Unhurried = (earlier.GetMark() == 0 || earlier.GetUnhurried()) && (later.GetMark() == 0 || later.GetUnhurried())
	earlier.Runs, later.Runs = append(earlier.Runs, later.GetRuns()...), nil
	earlier.More, later.Unhurried = false, false
	if later.GetStatus() != nil {
		earlier.Status = nil
	}
	proto.Merge(earlier, later)
}

// readAhead reads to the end of the stream, because a process that is stopping cannot wait for room
// in the service.
func (in *inbox) readAhead() {
	ahead := wire.NewBacklog[pb.CapsuleOutput]()
	in.turn <- struct{}{}
	in.ahead = ahead
	err := in.err
	<-in.turn

	const overhead = 256
	for size := 0; err == nil; {
		var output *pb.CapsuleOutput
		output, err = in.stream.Recv()
		if err != nil {
			break
		}
		ahead.Put(output)
		size += proto.Size(output) + overhead
		if size > maxReadAhead {
			err = errReadAhead
		}
	}
	ahead.End(err)
}
