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
	mark  uint64 // the highest that next has read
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
	in.mark, in.err = max(in.mark, output.GetMark()), err
	return output, err
}

// readAhead reads to the end of the stream, because a process that is stopping cannot wait for room
// in the service. What the host holds for the service counts as delivered: onMark gets its marks.
func (in *inbox) readAhead(onMark func(uint64)) {
	ahead := wire.NewBacklog[pb.CapsuleOutput]()
	in.turn <- struct{}{}
	in.ahead = ahead
	mark, err := in.mark, in.err
	<-in.turn
	onMark(mark)

	const overhead = 256
	for size := 0; err == nil; {
		var output *pb.CapsuleOutput
		output, err = in.stream.Recv()
		if err != nil {
			break
		}
		ahead.Put(output)
		onMark(output.GetMark())
		size += proto.Size(output) + overhead
		if size > maxReadAhead {
			err = errReadAhead
		}
	}
	ahead.End(err)
}
