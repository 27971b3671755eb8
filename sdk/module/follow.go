package module

import (
	"context"
	"fmt"
	"sync"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Position is the end of an [Entry]. Offsets rise; the epoch tells them from those of a log that was lost.
type Position struct{ Epoch, Offset uint64 }

// Entry is one step of what a [Follower] gets: signals, an outage, or word that entries were missed.
type Entry struct {
	// Terminal is the zero Ref in the journal.
	Terminal terminal.Ref
	// Signals have the times that taps see. The batch never changes, so it may be kept.
	Signals  value.Batch
	Position Position
	// Outage is set, in place of signals, for a time in which the host was down.
	Outage *Outage
	// Missed says, in place of all else, that the host no longer has what came after [FollowOptions.After].
	Missed bool
}

// Outage is a time in which the host was down.
type Outage struct {
	From, To time.Time
	// Crashed says that it had not stopped in good order. From is then its last commit.
	Crashed bool
}

// FollowOptions say what to follow: outputs, or the journal of alarms. A module may follow each once.
type FollowOptions struct {
	Outputs terminal.Patterns
	Journal bool
	// After is the last position that the module has stored. Store it together with the signals, and
	// none is repeated.
	After Position
}

// Follower reads the host's commit log.
type Follower struct {
	link  *hostLink
	ended chan struct{}

	sendMu sync.Mutex
	stream pb.Host_FollowClient

	mu       sync.Mutex
	lastSync uint64
	syncs    map[uint64]chan struct{}
}

// Follow passes entries to handle once they are committed, in order, for the rest of the module's life.
// Unlike a tap it misses nothing: the host holds them until [Follower.Confirm], also while the module is
// down, up to 128 MiB. Beyond that the oldest become gaps. handle has a goroutine of its own, and may block.
// Follow returns once the host is recording, perhaps after the first calls of handle.
func (m *Module) Follow(ctx context.Context, options FollowOptions, handle func(Entry)) (*Follower, error) {
	link, err := m.link()
	if err != nil {
		return nil, err
	}
	stream, err := link.client.Follow(context.Background())
	if err != nil {
		return nil, unreachable(ctx, err)
	}
	f := &Follower{link: link, stream: stream, ended: make(chan struct{}), syncs: map[uint64]chan struct{}{}}
	go f.receive(handle)
	first := &pb.FollowRequest{Outputs: options.Outputs.Strings(), Journal: options.Journal, Confirmed: options.After.encode()}
	return f, f.ask(ctx, first)
}

func (p Position) encode() *pb.Position { return &pb.Position{Epoch: p.Epoch, Offset: p.Offset} }

// Confirm lets the host forget all up to that position. Any goroutine may call it.
func (f *Follower) Confirm(p Position) { f.send(&pb.FollowRequest{Confirmed: p.encode()}) }

// Sync returns once the handler has had all that was emitted before the call. It hurries a commit.
func (f *Follower) Sync(ctx context.Context) error { return f.ask(ctx, &pb.FollowRequest{}) }

func (f *Follower) send(request *pb.FollowRequest) {
	f.sendMu.Lock()
	defer f.sendMu.Unlock()
	_ = f.stream.Send(request) // A broken stream shows in Recv.
}

func (f *Follower) ask(ctx context.Context, request *pb.FollowRequest) error {
	answered := make(chan struct{})
	f.mu.Lock()
	f.lastSync++
	request.Sync = f.lastSync
	f.syncs[request.Sync] = answered
	f.mu.Unlock()
	defer f.takeSync(request.Sync)

	f.send(request)
	select {
	case <-answered:
		return nil
	case <-f.ended:
		return *f.link.broken.Load()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *Follower) takeSync(number uint64) chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	answered := f.syncs[number]
	delete(f.syncs, number)
	return answered
}

// receive ends with the process, or fails the module's health so that a new one follows again.
func (f *Follower) receive(handle func(Entry)) {
	defer close(f.ended)
	var err error
	for err == nil {
		var message *pb.FollowEntries
		message, err = f.stream.Recv()
		for i := 0; err == nil && i < len(message.GetEntries()); i++ {
			err = passEntry(message.GetEntries()[i], handle)
		}
		answered := f.takeSync(message.GetSynced())
		if answered != nil {
			close(answered)
		}
	}
	err = fault.New(fault.Unavailable, "the host's log cannot be followed: %v", err)
	f.link.broken.Store(&err)
}

func passEntry(encoded *pb.FollowEntry, handle func(Entry)) (err error) {
	entry := Entry{Missed: encoded.GetMissed(), Position: Position{encoded.GetPosition().GetEpoch(), encoded.GetPosition().GetOffset()}}
	if encoded.GetDownTo() != 0 {
		entry.Outage = &Outage{From: time.Unix(0, encoded.GetDownFrom()), To: time.Unix(0, encoded.GetDownTo()), Crashed: encoded.GetCrashed()}
	}
	entry.Signals, err = value.ParseBatch(encoded.GetSignals())
	if err == nil && encoded.GetTerminal() != "" {
		entry.Terminal, err = terminal.Parse(encoded.GetTerminal())
	}
	if err != nil {
		return fmt.Errorf("an entry of %q: %w", encoded.GetTerminal(), err)
	}
	handle(entry)
	return nil
}
