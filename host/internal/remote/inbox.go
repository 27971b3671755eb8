package remote

import (
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/sighost/sighost/proto"
)

// maxHoard is many times what an instance of the SDK holds.
const maxHoard = 32 << 20

// inbox reads an instance's outputs, as a rule no faster than the service takes them.
type inbox struct {
	stream pb.Module_RunCapsuleClient

	mu      sync.Mutex // held through a Recv
	hoarded []*pb.CapsuleOutput
	err     error
}

func (in *inbox) next() (output *pb.CapsuleOutput, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.hoarded) > 0 {
		output, in.hoarded[0], in.hoarded = in.hoarded[0], nil, in.hoarded[1:]
		return output, nil
	}
	if in.err == nil {
		output, in.err = in.stream.Recv()
	}
	return output, in.err
}

// hoard reads to the end of the stream, because a process that is stopping cannot wait for room in the service.
func (in *inbox) hoard() {
	const overhead = 256
	in.mu.Lock()
	defer in.mu.Unlock()
	for size := 0; in.err == nil && size < maxHoard; {
		var output *pb.CapsuleOutput
		if output, in.err = in.stream.Recv(); in.err == nil {
			in.hoarded, size = append(in.hoarded, output), size+proto.Size(output)+overhead
		}
	}
}
