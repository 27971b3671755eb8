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

var errTapsEnded error = fault.New(fault.Unavailable, "the module is stopping")

// taps carries all of a module's taps over one stream, opened for the first.
type taps struct {
	link *hostLink

	sendMu sync.Mutex
	stream pb.Host_WatchClient
	closed bool

	mu        sync.Mutex
	lastID    uint64
	waiting   map[uint64]*Tap    // not yet answered, by watch
	patterns  map[uint64]*Tap    // open, by watch
	terminals map[uint64]*tapped // by the host's number

	turn  chan struct{} // held while a sink runs, so that a health check waits behind it
	ended chan struct{}
}

func newTaps(link *hostLink) *taps {
	return &taps{
		link: link, waiting: map[uint64]*Tap{}, patterns: map[uint64]*Tap{}, terminals: map[uint64]*tapped{},
		turn: make(chan struct{}, 1), ended: make(chan struct{}),
	}
}

func (ts *taps) send(request *pb.WatchRequest) error {
	ts.sendMu.Lock()
	defer ts.sendMu.Unlock()
	if ts.closed {
		return errTapsEnded
	}
	if ts.stream == nil {
		stream, err := ts.link.client.Watch(context.Background())
		if err != nil {
			return err
		}
		ts.stream = stream
		request.Features = []string{wire.FeatureGaps, wire.FeatureGone, wire.FeatureTime}
		go ts.receive(stream)
	}
	return ts.stream.Send(request)
}

func (ts *taps) open(ctx context.Context, t *Tap) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ts.mu.Lock()
	ts.lastID++
	t.id = ts.lastID
	ts.waiting[t.id] = t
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
	unanswered := ts.claim(t.id)
	if unanswered != nil {
		_ = ts.send(&pb.WatchRequest{Watch: t.id})
		return err
	}
	select { // The answer has come after all.
	case err := <-t.answer:
		return err
	case <-ts.ended:
		if t.unlisted > 0 {
			return errTapsEnded
		}
		return <-t.answer
	}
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
	wasOpen := t.sinks != nil
	for number := range t.sinks {
		ts.removeSink(t, number)
	}
	t.sinks = nil
	delete(ts.patterns, t.id)
	ts.mu.Unlock()
	if wasOpen {
		_ = ts.send(&pb.WatchRequest{Watch: t.id}) // Without a stream the host has no taps to release.
	}
}

func (ts *taps) receive(stream pb.Host_WatchClient) {
	defer close(ts.ended)
	err := ts.dispatchAll(stream)
	if !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the stream of tapped signals broke: %w", err)
		ts.link.broken.Store(&err)
	}
}

func (ts *taps) dispatchAll(stream pb.Host_WatchClient) error {
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		for _, event := range message.GetEvents() {
			err = ts.dispatch(event)
			if err != nil {
				return err
			}
		}
	}
}

func (ts *taps) dispatch(event *pb.WatchEvent) error {
	ts.turn <- struct{}{}
	defer func() { <-ts.turn }()
	switch {
	case event.GetTerminal() != "":
		ts.matched(event)
	case event.GetWatch() != 0:
		ts.answered(event)
	case event.GetGone():
		ts.gone(event.GetTap())
	default:
		batch, err := batchOf(event)
		if err != nil {
			return err
		}
		for _, sink := range ts.sinksOf(event.GetTap()) {
			sink.Signals(batch)
		}
	}
	return nil
}

// batchOf trusts the host, which has checked all that it did not pack itself. The signals are read
// only if their totals are missing.
func batchOf(event *pb.WatchEvent) (value.Batch, error) {
	gap := value.Gap{Count: event.GetLost(), Inexact: event.GetInexact()}
	if event.GetValues() == 0 && gap.Count == 0 {
		return value.ParseBatch(event.GetSignals())
	}
	if event.GetOwnTimes() {
		return value.TrustedBatchWithOwnTimes(event.GetSignals(), int(event.GetValues()), gap), nil
	}
	return value.TrustedBatch(event.GetSignals(), int(event.GetValues()), gap), nil
}

func (ts *taps) answered(event *pb.WatchEvent) {
	t := ts.claim(event.GetWatch())
	if t == nil {
		return
	}
	err := wire.DecodeError(event.GetError())
	switch {
	case err != nil:
	case t.pattern:
		ts.mu.Lock()
		ts.patterns[t.id] = t
		ts.mu.Unlock()
		t.unlisted = event.GetMatches()
	default:
		t.ref.Dir = terminal.Dir(event.GetDir())
		ts.addSink(t, event.GetTap(), t.ref)
	}
	if t.unlisted == 0 {
		t.answer <- err
	}
}

func (ts *taps) matched(event *pb.WatchEvent) {
	ts.mu.Lock()
	t := ts.patterns[event.GetWatch()]
	ts.mu.Unlock()
	if t == nil {
		return
	}
	ref, err := terminal.Parse(event.GetTerminal())
	if err == nil {
		ts.addSink(t, event.GetTap(), ref.With(terminal.Dir(event.GetDir())))
	}
	if t.unlisted == 0 {
		return
	}
	t.unlisted--
	if t.unlisted == 0 {
		t.answer <- nil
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
	err := errTapsEnded
	if ts.stream != nil {
		err = ts.stream.CloseSend()
	}
	ts.sendMu.Unlock()
	if err != nil {
		return true // Nothing more can come.
	}
	select {
	case <-ts.ended:
		return true
	case <-time.After(tapsStopLimit):
		return false
	}
}

// tapped is a terminal that some tap holds. taps.mu guards it.
type tapped struct {
	ref terminal.Ref
	// sinks has each sink once. It is replaced, never changed, so it may be read after the lock is released.
	sinks []Sink
	// users counts the taps of each sink.
	users map[Sink]int
}

// addSink asks a tap for its sink for a terminal, which the host knows by that number.
func (ts *taps) addSink(t *Tap, number uint64, ref terminal.Ref) {
	sink := t.attach(ref)
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.sinks == nil { // It was closed in the meantime.
		return
	}
	t.sinks[number] = sink
	held := ts.terminals[number]
	if held == nil {
		held = &tapped{ref: ref, users: map[Sink]int{}}
		ts.terminals[number] = held
	}
	held.users[sink]++
	if held.users[sink] == 1 {
		held.sinks = append(slices.Clip(held.sinks), sink)
	}
}

// removeSink is the reverse of addSink. The caller holds the lock.
func (ts *taps) removeSink(t *Tap, number uint64) {
	sink, held := t.sinks[number], ts.terminals[number]
	delete(t.sinks, number)
	held.users[sink]--
	if held.users[sink] > 0 {
		return
	}
	delete(held.users, sink)
	held.sinks = slices.DeleteFunc(slices.Clone(held.sinks), func(other Sink) bool { return other == sink })
	if len(held.sinks) == 0 {
		delete(ts.terminals, number)
	}
}

func (ts *taps) sinksOf(number uint64) []Sink {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if held := ts.terminals[number]; held != nil {
		return held.sinks
	}
	return nil
}

// gone has the patterns let go of a deleted terminal, and tells its sinks.
func (ts *taps) gone(number uint64) {
	ts.mu.Lock()
	held := ts.terminals[number]
	if held == nil {
		ts.mu.Unlock()
		return
	}
	sinks := held.sinks
	for _, t := range ts.patterns {
		if _, holds := t.sinks[number]; !holds {
			continue
		}
		ts.removeSink(t, number)
		if t.detach != nil {
			t.detach(held.ref)
		}
	}
	ts.mu.Unlock()
	for _, sink := range sinks {
		if listener, listens := sink.(GoneSink); listens {
			listener.Gone()
		}
	}
}
