package tap

import (
	"context"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// services has every terminal, as an output.
type services struct {
	Log       // These tests record nothing.
	mu        sync.Mutex
	observers map[string][]flow.Observer
	starting  func(iter.Seq[terminal.Ref])
}

func (*services) Resolve(ref terminal.Ref) (terminal.Ref, error) { return ref.With(terminal.Out), nil }
func (*services) Terminals() []terminal.Ref                      { return nil }
func (s *services) OnStart(fn func(iter.Seq[terminal.Ref]))      { s.starting = fn }

func (s *services) Watch(ref terminal.Ref, observers []flow.Observer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observers[ref.Terminal] = observers
}

func (s *services) observer(name string) flow.Observer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.observers[name][0]
}

type failer interface{ Fatalf(string, ...any) }

// module is the far end of a stream. The hub's sends block until it reads.
type module struct {
	grpc.ServerStream
	*services
	hub      *Hub
	requests chan *pb.WatchRequest
	messages chan *pb.WatchEvents
	events   []*pb.WatchEvent
	features []string
}

func connect() *module {
	m := &module{services: &services{observers: map[string][]flow.Observer{}}, requests: make(chan *pb.WatchRequest), messages: make(chan *pb.WatchEvents)}
	m.hub = NewHub(m.services)
	go func() {
		defer close(m.messages)
		_ = m.hub.Serve(m)
	}()
	return m
}

func (*module) Context() context.Context { return context.Background() }

func (m *module) Send(message *pb.WatchEvents) error {
	m.messages <- proto.CloneOf(message)
	return nil
}

func (m *module) Recv() (*pb.WatchRequest, error) {
	if request, open := <-m.requests; open {
		return request, nil
	}
	return nil, io.EOF
}

func (m *module) ask(id uint64, name string) {
	m.requests <- &pb.WatchRequest{Watch: id, Features: m.features, Open: &pb.WatchTarget{Service: "s", Instance: "i", Terminal: name, Pattern: name == "*"}}
}

// next returns nil at the end of the stream.
func (m *module) next(t failer) (*pb.WatchEvent, []value.Signal) {
	if len(m.events) == 0 {
		message := <-m.messages
		if proto.Size(message) > 4<<20 {
			t.Fatalf("a message of %d bytes is over gRPC's limit", proto.Size(message))
		}
		if m.events = message.GetEvents(); len(m.events) == 0 {
			return nil, nil
		}
	}
	event := m.events[0]
	m.events = m.events[1:]
	batch, err := value.ParseBatch(event.GetSignals())
	if err != nil {
		t.Fatalf("%v", err)
	}
	if uint64(batch.Len()) != event.GetValues() || batch.Gap() != (value.Gap{Count: event.GetLost(), Inexact: event.GetInexact()}) {
		t.Fatalf("%d values and %+v came with other totals", batch.Len(), batch.Gap())
	}
	return event, slices.Collect(batch.All())
}

// finish returns what was left, by tap.
func (m *module) finish(t failer) map[uint64][]value.Signal {
	close(m.requests)
	left := map[uint64][]value.Signal{}
	for event, signals := m.next(t); event != nil; event, signals = m.next(t) {
		left[event.GetTap()] = append(left[event.GetTap()], signals...)
	}
	if tapped := m.hub.Tapped(); tapped != 0 {
		t.Fatalf("%d terminals are still tapped", tapped)
	}
	return left
}

var filler = strings.Repeat("x", value.MaxWireSize+1)

func TestEverySignalCrossesOrIsCountedInItsPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := connect()
		m.ask(1, "a")
		m.next(t)
		var emitted, accounted int64
		account := func(signals []value.Signal) {
			for _, s := range signals {
				if number, isNumber := s.Value.AsInt(); s.Lost == 0 && (s.Time == 0 || (isNumber && number != accounted)) {
					t.Fatalf("got %d at the time %d, want %d with a time", number, s.Time, accounted)
				}
				accounted += int64(max(s.Lost, 1))
			}
		}
		signal := func(t *rapid.T) value.Value {
			emitted++
			if size := rapid.SampledFrom([]int{0, 0, 0, 0, 0, 30_000, 1 << 20, len(filler)}).Draw(t, "size"); size > 0 {
				return value.String(filler[:size])
			}
			return value.Int(emitted - 1)
		}
		defer func() {
			if account(m.finish(t)[1]); accounted != emitted {
				t.Fatalf("%d signals were emitted, and %d crossed or were counted", emitted, accounted)
			}
		}()
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 4), 1, 12).Draw(t, "steps") {
			switch {
			case step < 2:
				m.observer("a").Observe(signal(t))
			case step < 4:
				m.observer("a").ObserveBatch(value.BatchOf(signal(t), signal(t), signal(t)))
			case accounted < emitted:
				_, signals := m.next(t)
				account(signals)
			}
		}
	})
}

func TestARareSignalSurvivesBesideFloodsThatFillAllRoom(t *testing.T) {
	m := connect()
	names := strings.Split("rare a b c d e f g h i j", " ")
	for i, name := range names {
		m.ask(uint64(i+1), name)
		m.next(t)
	}
	for _, name := range names[1:] {
		for range 300 {
			m.observer(name).Observe(value.String(filler[:32<<10]))
		}
	}
	m.observer("rare").Observe(value.Int(7))

	left, kept := m.finish(t), 0
	if rare := left[1]; len(rare) != 1 || rare[0].Value != value.Int(7) {
		t.Errorf("the rare terminal gave %v", rare)
	}
	for _, signals := range left {
		for _, s := range signals {
			kept += s.Value.Len()
		}
	}
	if kept > sharedBytes+1<<20 || uint64(kept/(32<<10))+m.hub.Dropped() != 3000 {
		t.Errorf("%d bytes were kept, and %d signals dropped", kept, m.hub.Dropped())
	}
}

func TestASecondWatchBeginsAfterWhatWasEmittedBeforeIt(t *testing.T) {
	m := connect()
	defer m.finish(t)
	m.ask(1, "a")
	m.next(t)
	const earlier = 50_000
	for i := range earlier {
		m.observer("a").Observe(value.Int(int64(i)))
	}
	m.ask(2, "a")
	before := 0
	for event, signals := m.next(t); event.GetWatch() != 2; event, signals = m.next(t) {
		before += len(signals)
	}
	if before != earlier || m.hub.Tapped() != 1 {
		t.Errorf("%d of %d signals came before the answer, on %d taps", before, earlier, m.hub.Tapped())
	}
}

func TestAPatternNamesALaterTerminalBeforeItsFirstSignal(t *testing.T) {
	m := connect()
	defer m.finish(t)
	m.ask(1, "*")
	m.next(t)
	m.ask(2, "barrier")
	m.next(t)
	m.starting(slices.Values([]terminal.Ref{
		{Service: "other", Instance: "i", Terminal: "b", Dir: terminal.Out},
		{Service: "s", Instance: "i", Terminal: "a", Dir: terminal.Out},
	}))
	m.observer("a").Observe(value.Int(1))

	named, _ := m.next(t)
	event, signals := m.next(t)
	if named.GetTerminal() != "s/i/a" || event.GetTap() != named.GetTap() || len(signals) != 1 {
		t.Errorf("got %v and then %v", named, event)
	}
}

func unpumped() *buffer {
	b := &buffer{stream: &stream{hub: new(Hub)}, listed: true}
	b.observer = &observer{buffers: []*buffer{b}}
	return b
}

func TestAllModulesGetTheSameTimeForASignal(t *testing.T) {
	first, second := unpumped(), unpumped()
	first.observer.buffers = append(first.observer.buffers, second)
	first.observer.Observe(value.Int(1))
	first.observer.ObserveBatch(value.BatchOf(value.Int(2)))
	signals := func(b *buffer) []value.Signal { return slices.Collect(b.takeAll()[0].Signals.All()) }
	if one, other := signals(first), signals(second); len(one) != 2 || !slices.Equal(one, other) {
		t.Errorf("one got %v, the other %v", one, other)
	}
}

func TestATapAllocatesNothingInASteadyFlow(t *testing.T) {
	b := unpumped()
	allocations := testing.AllocsPerRun(20, func() {
		for i := range 1000 {
			b.observer.Observe(value.Int(int64(i)))
		}
		b.spool.Recycle(b.spool.Take())
	})
	if allocations != 0 {
		t.Errorf("1,000 signals took %v allocations", allocations)
	}
}

func TestOnlyAModuleThatKnowsInexactGapsGetsThem(t *testing.T) {
	for _, features := range [][]string{nil, {"gaps"}} {
		m := connect()
		m.features = features
		m.ask(1, "a")
		m.next(t)
		var b value.Batch
		b.AddGap(value.Gap{Count: 3, Inexact: true})
		m.observer("a").ObserveBatch(b)
		want := value.Gap{Count: 3, Inexact: features != nil}
		if got := m.finish(t)[1]; len(got) != 1 || got[0].Gap() != want {
			t.Errorf("with the features %v: %+v", features, got)
		}
	}
}

func TestADeletedTerminalEndsAfterItsSignalsAndMayComeBack(t *testing.T) {
	m := connect()
	defer m.finish(t)
	m.features = []string{"gone"}
	a := terminal.Ref{Service: "s", Instance: "i", Terminal: "a", Dir: terminal.Out}
	both := []terminal.Ref{a, {Service: "s", Instance: "i", Terminal: "b", Dir: terminal.Out}}
	m.ask(1, "*")
	m.next(t)
	m.ask(2, "a")
	m.next(t)

	m.starting(slices.Values(both))
	m.observer("a").Observe(value.Int(1))
	m.hub.Gone(both)
	if tapped := m.hub.Tapped(); tapped != 1 {
		t.Errorf("%d terminals are tapped, want only the one that is watched by name", tapped)
	}
	m.starting(slices.Values([]terminal.Ref{a}))
	m.observer("a").Observe(value.Int(2))

	var got []string
	for len(got) < 5 {
		event, signals := m.next(t)
		switch {
		case event.GetTap() != 1:
		case event.GetGone():
			got = append(got, "gone")
		case event.GetWatch() == 1:
			got = append(got, "matched")
		default:
			got = append(got, signals[0].Value.String())
		}
	}
	if want := []string{"matched", "1", "gone", "matched", "2"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAClosedPatternReleasesItsTerminals(t *testing.T) {
	m := connect()
	defer m.finish(t)
	m.ask(1, "*")
	m.next(t)
	m.starting(slices.Values([]terminal.Ref{{Service: "s", Instance: "i", Terminal: "a", Dir: terminal.Out}}))
	m.next(t)
	m.requests <- &pb.WatchRequest{Watch: 1}
	m.ask(2, "barrier")
	m.next(t)
	m.starting(slices.Values([]terminal.Ref{{Service: "s", Instance: "i", Terminal: "b", Dir: terminal.Out}}))
	if tapped := m.hub.Tapped(); tapped != 1 {
		t.Errorf("%d terminals are tapped, want only the barrier", tapped)
	}
}

func BenchmarkObserve(b *testing.B) {
	tap := unpumped()
	for i := 0; b.Loop(); i++ {
		tap.observer.Observe(value.Int(int64(i)))
		if i%4096 == 0 {
			run, _, _ := tap.takeTurn()
			tap.recycle(run)
			tap.listed = true
		}
	}
}
