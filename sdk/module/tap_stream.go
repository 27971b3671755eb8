package module

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

var errTapsEnded = fault.New(fault.Unavailable, "the module is stopping")

// taps carries all of a module's taps over one stream, opened for the first.
type taps struct {
	link *hostLink

	sendMu sync.Mutex
	stream pb.Host_WatchClient
	closed bool

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]*Tap
	sinks   map[uint64]*sinkSet

	patterns map[uint64]func(terminal.Ref) Sink // owned by the receiving goroutine

	turn  chan struct{} // held while a sink runs, so that a health check waits behind it
	ended chan struct{}
}

// sinkSet is the sinks of one terminal. list is replaced, never changed, so it is read without the lock.
type sinkSet struct {
	list  []Sink
	users map[Sink]int
}

func newTaps(link *hostLink) *taps {
	return &taps{
		link: link, waiting: map[uint64]*Tap{}, sinks: map[uint64]*sinkSet{}, patterns: map[uint64]func(terminal.Ref) Sink{},
		turn: make(chan struct{}, 1), ended: make(chan struct{}),
	}
}

func (ts *taps) send(request *pb.WatchRequest) (err error) {
	ts.sendMu.Lock()
	defer ts.sendMu.Unlock()
	if ts.closed {
		return errTapsEnded
	}
	if ts.stream == nil {
		if ts.stream, err = ts.link.client.Watch(context.Background()); err != nil {
			return err
		}
		go ts.receive(ts.stream)
	}
	return ts.stream.Send(request)
}

func (ts *taps) open(ctx context.Context, t *Tap) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ts.mu.Lock()
	ts.lastID++
	t.id, ts.waiting[ts.lastID] = ts.lastID, t
	ts.mu.Unlock()

	err := ts.send(&pb.WatchRequest{Watch: t.id, Open: &pb.WatchTarget{
		Service: wire.Text(t.ref.Service), Instance: wire.Text(t.ref.Instance), Terminal: wire.Text(t.ref.Terminal),
		Dir: wire.Text(string(t.ref.Dir)), Caller: access.CallerOf(ctx).String(), Pattern: t.pattern,
	}})
	if err != nil {
		err = unreachable(ctx, err)
	} else {
		select {
		case err := <-t.answer:
			return err
		case <-ts.ended:
			err = errTapsEnded
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if ts.claim(t.id) == nil { // The answer has come after all.
		return <-t.answer
	}
	_ = ts.send(&pb.WatchRequest{Watch: t.id})
	return err
}

// claim gives a waiting tap to whoever asks first: its answer, or its time-out.
func (ts *taps) claim(id uint64) *Tap {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.waiting[id]
	delete(ts.waiting, id)
	return t
}

func (ts *taps) close(t *Tap) {
	ts.mu.Lock()
	sink, set := t.sink, ts.sinks[t.stream]
	if t.sink = nil; sink != nil {
		if set.users[sink]--; set.users[sink] == 0 {
			delete(set.users, sink)
			set.list = slices.DeleteFunc(slices.Clone(set.list), func(other Sink) bool { return other == sink })
		}
		if len(set.list) == 0 {
			delete(ts.sinks, t.stream)
		}
	}
	ts.mu.Unlock()
	if sink != nil {
		_ = ts.send(&pb.WatchRequest{Watch: t.id}) // Without a stream the host has no taps to release.
	}
}

func (ts *taps) receive(stream pb.Host_WatchClient) {
	defer close(ts.ended)
	for {
		message, err := stream.Recv()
		for _, event := range message.GetEvents() {
			if err = ts.dispatch(event); err != nil {
				break
			}
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				err = fmt.Errorf("the stream of tapped signals broke: %w", err)
				ts.link.broken.Store(&err)
			}
			return
		}
	}
}

func (ts *taps) dispatch(event *pb.WatchEvent) error {
	ts.turn <- struct{}{}
	defer func() { <-ts.turn }()
	if event.GetWatch() != 0 {
		ts.answer(event)
		return nil
	}
	batch, err := value.ParseBatch(event.GetSignals())
	if err != nil {
		return err
	}
	var sinks []Sink
	ts.mu.Lock()
	if set := ts.sinks[event.GetTap()]; set != nil {
		sinks = set.list
	}
	ts.mu.Unlock()
	for _, sink := range sinks {
		sink.Signals(batch)
	}
	return nil
}

func (ts *taps) answer(event *pb.WatchEvent) {
	dir := terminal.Dir(event.GetDir())
	if attach := ts.patterns[event.GetWatch()]; attach != nil {
		if ref, err := terminal.Parse(event.GetTerminal()); err == nil {
			ts.addSink(new(Tap), event.GetTap(), attach(ref.With(dir)))
		}
		return
	}
	t := ts.claim(event.GetWatch())
	if t == nil {
		return
	}
	err := wire.DecodeError(event.GetError())
	if err == nil && t.pattern {
		ts.patterns[t.id] = t.attach
	} else if err == nil {
		t.ref.Dir = dir
		ts.addSink(t, event.GetTap(), t.attach(t.ref))
	}
	t.answer <- err
}

func (ts *taps) addSink(t *Tap, stream uint64, sink Sink) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t.stream, t.sink = stream, sink
	set := ts.sinks[stream]
	if set == nil {
		set = &sinkSet{users: map[Sink]int{}}
		ts.sinks[stream] = set
	}
	if set.users[sink]++; set.users[sink] == 1 {
		set.list = append(slices.Clip(set.list), sink)
	}
}

func (ts *taps) check(ctx context.Context) error {
	select {
	case ts.turn <- struct{}{}:
		<-ts.turn
		return nil
	case <-ctx.Done():
		return errors.New("a tap's handler does not return")
	}
}

// flush has the host send what has gathered, and waits a moment for the sinks to get it.
func (ts *taps) flush() (complete bool) {
	ts.sendMu.Lock()
	ts.closed = true
	open := ts.stream != nil && ts.stream.CloseSend() == nil
	ts.sendMu.Unlock()
	if open {
		select {
		case <-ts.ended:
		case <-time.After(tapsStopLimit):
			return false
		}
	}
	return true
}
