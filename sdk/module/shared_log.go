package module

import (
	"context"

	pb "github.com/sighost/sighost/proto"
)

// SharedLog is where the hosts of a cluster commit: messages with consecutive numbers, from 1. The hosts
// elect the active one through it, and try again after an error. Any goroutine may call it.
type SharedLog interface {
	Extent(ctx context.Context) (LogExtent, error)
	// Append adds a message if its number is the next, and returns once it is durable. It accepts a
	// message again that the log has under that number.
	Append(ctx context.Context, number uint64, message []byte) (accepted bool, err error)
	// Read passes on the messages from that number, or from the oldest, until ctx ends or something fails.
	Read(ctx context.Context, from uint64, use func(number uint64, message []byte) error) error
	// Trim drops the messages before that number.
	Trim(ctx context.Context, before uint64) error
}

// LogExtent is what a [SharedLog] holds.
type LogExtent struct {
	// First is Last + 1 if there is no message.
	First, Last uint64
	// MaxMessage is in bytes.
	MaxMessage int
}

// KeepSharedLog makes the host one of a cluster. The module needs the role admin, and the settings name and
// host, from which the host takes the cluster's name and its own.
func (m *Module) KeepSharedLog(log SharedLog) { m.sharedLog = log }

func (s *server) GetLogExtent(ctx context.Context, _ *pb.Empty) (*pb.LogExtent, error) {
	extent, err := s.module.sharedLog.Extent(ctx)
	if err != nil {
		return nil, refusal(err)
	}
	return &pb.LogExtent{First: extent.First, Last: extent.Last, MaxMessage: uint64(extent.MaxMessage)}, nil
}

func (s *server) AppendLog(ctx context.Context, message *pb.LogMessage) (*pb.LogAppended, error) {
	accepted, err := s.module.sharedLog.Append(ctx, message.GetNumber(), message.GetData())
	if err != nil {
		return nil, refusal(err)
	}
	return &pb.LogAppended{Accepted: accepted}, nil
}

func (s *server) ReadLog(from *pb.LogPosition, stream pb.Module_ReadLogServer) error {
	err := s.module.sharedLog.Read(stream.Context(), from.GetNumber(), func(number uint64, message []byte) error {
		return stream.Send(&pb.LogMessage{Number: number, Data: message})
	})
	_, err = reply(err)
	return err
}

func (s *server) TrimLog(ctx context.Context, before *pb.LogPosition) (*pb.Empty, error) {
	return reply(s.module.sharedLog.Trim(ctx, before.GetNumber()))
}
