package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"

	"github.com/sighost/sighost/host/internal/state"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/lease"
)

// memoryLog is a shared log with small messages.
type memoryLog struct {
	mu         sync.Mutex
	first      uint64
	messages   [][]byte
	maxMessage uint64
	grown      chan struct{}
}

func newLog(maxMessage uint64) *memoryLog {
	return &memoryLog{first: 1, maxMessage: maxMessage, grown: make(chan struct{})}
}

func (l *memoryLog) extent() *pb.LogExtent {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &pb.LogExtent{First: l.first, Last: l.first + uint64(len(l.messages)) - 1, MaxMessage: l.maxMessage}
}

func (l *memoryLog) size() (messages, size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range l.messages {
		size += len(m)
	}
	return len(l.messages), size
}

func (l *memoryLog) append(m *pb.LogMessage) (accepted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := int(m.GetNumber()) - int(l.first)
	if at != len(l.messages) {
		return at >= 0 && at < len(l.messages) && bytes.Equal(l.messages[at], m.GetData())
	}
	l.messages = append(l.messages, m.GetData())
	close(l.grown)
	l.grown = make(chan struct{})
	return true
}

func (l *memoryLog) next(from uint64) (*pb.LogMessage, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	from = max(from, l.first)
	if from-l.first >= uint64(len(l.messages)) {
		return nil, l.grown
	}
	return &pb.LogMessage{Number: from, Data: l.messages[from-l.first]}, nil
}

// link is one host's way to the log. No call takes time, since one that waits for a mutex would stop the clock.
type link struct {
	pb.ModuleClient
	log *memoryLog
	// A link that is flaky loses some requests and some answers.
	cut, flaky atomic.Bool
	calls      atomic.Uint64
}

var errCut = errors.New("cut off")

func (l *link) loses() bool {
	return l.cut.Load() || (l.flaky.Load() && rand.New(rand.NewPCG(l.calls.Add(1), 1)).IntN(4) == 0)
}

func (l *link) GetLogExtent(context.Context, *pb.Empty, ...grpc.CallOption) (*pb.LogExtent, error) {
	if l.cut.Load() {
		return nil, errCut
	}
	return l.log.extent(), nil
}

func (l *link) AppendLog(_ context.Context, m *pb.LogMessage, _ ...grpc.CallOption) (*pb.LogAppended, error) {
	if l.loses() {
		return nil, errCut
	}
	accepted := l.log.append(m)
	if l.loses() {
		return nil, errCut
	}
	return &pb.LogAppended{Accepted: accepted}, nil
}

func (l *link) TrimLog(_ context.Context, before *pb.LogPosition, _ ...grpc.CallOption) (*pb.Empty, error) {
	if l.cut.Load() {
		return nil, errCut
	}
	l.log.mu.Lock()
	defer l.log.mu.Unlock()
	if before.GetNumber() > l.log.first {
		l.log.messages, l.log.first = l.log.messages[before.GetNumber()-l.log.first:], before.GetNumber()
	}
	return &pb.Empty{}, nil
}

func (l *link) ReadLog(ctx context.Context, from *pb.LogPosition, _ ...grpc.CallOption) (pb.Module_ReadLogClient, error) {
	return &reading{link: l, ctx: ctx, from: from.GetNumber()}, nil
}

type reading struct {
	grpc.ClientStream
	link *link
	ctx  context.Context
	from uint64
}

func (r *reading) Recv() (*pb.LogMessage, error) {
	for !r.link.cut.Load() && r.ctx.Err() == nil {
		m, grown := r.link.log.next(r.from)
		if m != nil {
			r.from = m.GetNumber() + 1
			return m, nil
		}
		select {
		case <-grown:
		case <-r.ctx.Done():
		}
	}
	return nil, errCut
}

var (
	counter  = state.Key{Service: "main", Instance: "counter"}
	followed = state.Key{Service: state.Followers, Instance: "history"}
)

// host starts over as a real one does.
type host struct {
	link
	stop  func()
	node  atomic.Pointer[Node]
	lives atomic.Int32
}

// startHost returns once it has its role.
func startHost(t *testing.T, log *memoryLog, name string) *host {
	h := startHostIn(t, t.TempDir(), log, name)
	<-h.node.Load().Settled()
	return h
}

func startHostIn(t *testing.T, dir string, log *memoryLog, name string) *host {
	h := &host{link: link{log: log}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	h.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(h.stop)
	running.Go(func() {
		for ctx.Err() == nil {
			h.live(ctx, t, dir, name)
		}
	})
	synctest.Wait()
	return h
}

func (h *host) live(ctx context.Context, t *testing.T, dir, name string) {
	folder, err := state.Open(dir, true, hclog.NewNullLogger())
	if err != nil {
		t.Error(err)
	}
	defer folder.Close()
	store, _ := state.NewSharedStore(folder)
	defer store.Close()
	node := New(Options{
		Log: func() (pb.ModuleClient, error) { return &h.link, nil }, Store: store, Lease: lease.New(),
		Host: name, ProjectID: "0123456789abcdef", Followed: func(map[state.Key]bool) {}, Logger: hclog.NewNullLogger(),
	})
	h.node.Store(node)
	h.lives.Add(1)
	leader, err := node.StandBy(ctx)
	if err == nil && leader.Act() == nil {
		leader.Serve()
		_ = leader.Lead(ctx) // It starts over, whatever the cause.
	}
}

func (h *host) store() *state.Store { return h.node.Load().Store }

func (h *host) leads() bool { return h.node.Load().Status().Leading }

func countIn(store *state.Store) (count int64) {
	for _, part := range store.Parts(counter) {
		if part.Name == "" {
			count, _ = part.Value.AsInt()
		}
	}
	return count
}

// count adds 1, with that much other state, and tells committed of the sum.
func (h *host) count(padding int, committed func(int64)) {
	store := h.store()
	sum := countIn(store) + 1
	r := &state.Record{Urgent: true}
	r.Put(counter, []capsule.Part{{Value: value.Int(sum)}, {Name: "padding", Value: value.String(fmt.Sprint(sum, strings.Repeat("x", padding)))}})
	r.Append(followed, "", value.BatchOf(value.Int(sum)))
	r.OnCommit(func() { committed(sum) })
	store.Commit(r)
}

// readAll is a follower that confirms at once.
func (h *host) readAll() (sums []int64) {
	store := h.store()
	for _, entry := range store.Queue(followed).Read(0, 1<<30) {
		for s := range entry.Signals.Borrowed() {
			sum, _ := s.Value.AsInt()
			sums = append(sums, sum)
		}
		r := new(state.Record)
		r.Trim(followed, entry.End)
		store.Commit(r)
	}
	return sums
}

func TestNoCommitIsLostAndNoTwoHostsHaveTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { throughCuts(t, rand.New(rand.NewPCG(1, 2))) })
}

func TestSoakNoCommitIsLost(t *testing.T) {
	if os.Getenv("SIGHOST_TEST_LONG") == "" {
		t.Skip("a long form; run it with make soak")
	}
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) { throughCuts(t, rand.New(rand.NewPCG(seed, 2))) })
	}
}

func throughCuts(t *testing.T, random *rand.Rand) {
	log := newLog(1000)
	hosts := []*host{startHost(t, log, "a"), startHost(t, log, "b"), startHost(t, log, "c")}
	// A host whose answer was lost may hear of its commit after those of its successor. But a lost commit's sum would come twice.
	var told sync.Map
	var committed atomic.Int64 // the highest
	leaders := map[*Node]bool{}
	for step := range 3000 {
		if step%50 == 0 {
			for _, h := range hosts {
				h.cut.Store(random.IntN(3) == 0 && step < 2700)
				h.flaky.Store(random.IntN(2) == 0 && step < 2900)
			}
		}
		leases := 0
		for _, h := range hosts {
			if h.node.Load().Lease.Held() {
				leases++
			}
			if h.store().Follows() { // One whose lease has run out goes on trying.
				continue
			}
			leaders[h.node.Load()] = true
			h.count(random.IntN(3000), func(sum int64) {
				if _, twice := told.Swap(sum, true); twice {
					t.Errorf("%d is committed twice", sum)
				}
				committed.Store(max(committed.Load(), sum))
			})
		}
		if leases > 1 {
			t.Fatalf("at step %d, %d hosts have the lease", step, leases)
		}
		time.Sleep(200 * time.Millisecond)
		synctest.Wait()
	}
	time.Sleep(3 * time.Second)
	if len(leaders) < 5 || committed.Load() < 1000 {
		t.Errorf("only %d terms, and %d commits", len(leaders), committed.Load())
	}
	for _, h := range hosts {
		sums := h.readAll()
		if count := countIn(h.store()); count != committed.Load() || int64(len(sums)) != count {
			t.Errorf("a host has %d, and %d entries, after %d commits", count, len(sums), committed.Load())
		}
	}
}

func TestTheLogDoesNotGrowWithTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog(1 << 20)
		a, b := startHost(t, log, "a"), startHost(t, log, "b")
		var read []int64
		for minute := range 120 {
			a.count(100, func(int64) {})
			time.Sleep(time.Minute)
			a.readAll()
			if minute%20 == 19 { // The standby's follower is slow, and outlasts snapshots that no longer have its entries.
				read = append(read, b.readAll()...)
			}
			if messages, _ := log.size(); minute > 20 && (messages < 8*60 || messages > 21*60) {
				t.Fatalf("after %d minutes it has %d messages, of about one a second", minute, messages)
			}
		}
		if len(read) != 120 || read[0] != 1 || read[119] != 120 {
			t.Errorf("the standby's follower has read %v", read)
		}

		late := startHost(t, log, "late")
		if sums := late.readAll(); countIn(late.store()) != 120 || len(sums) < 10 || len(sums) > 21 {
			t.Errorf("a new host has %d, and the entries %v", countIn(late.store()), sums)
		}

		b.cut.Store(true)
		a.count(100, func(int64) {})
		time.Sleep(time.Hour)
		b.cut.Store(false)
		time.Sleep(5 * time.Second)
		if status := b.node.Load().Status(); b.lives.Load() != 2 || countIn(b.store()) != 121 || status != (Status{Active: "a"}) {
			t.Errorf("after an hour away, in its life %d, a host has %d and says %+v", b.lives.Load(), countIn(b.store()), status)
		}
	})
}

func TestTheLogHasABoundInBytes(t *testing.T) {
	const commitSize = 1 << 20
	for _, stateSize := range []int{1 << 10, 10 << 20, 40 << 20, 200 << 20} {
		var m snapshots
		var before []int // the bytes before each message
		for number := range uint64(5000) {
			before = append(before, m.bytes)
			begun := m.next(header{Number: number, Time: time.Now().UnixNano()})
			if m.due(stateSize) {
				m.count(stateSize)
				m.add(begun)
			} else {
				m.count(commitSize)
			}
			if kept := m.bytes - before[m.first()]; kept > max(340<<20, 7*stateSize) {
				t.Fatalf("with a state of %d bytes it keeps %d MiB", stateSize, kept>>20)
			}
		}
	}
}

func TestHowLongATakeoverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newLog(1000)
		a, b := startHost(t, log, "a"), startHost(t, log, "b")
		time.Sleep(time.Minute)
		a.stop()
		synctest.Wait()
		if outage := b.store().Outage(); !b.leads() || outage.Crashed || !outage.Since.Equal(time.Now()) {
			t.Fatalf("after a stop, the standby says %+v, with the outage %+v", b.node.Load().Status(), outage)
		}

		c := startHost(t, log, "c")
		b.cut.Store(true)
		c.cut.Store(true)
		time.Sleep(12 * time.Second)
		b.cut.Store(false)
		c.cut.Store(false)
		time.Sleep(time.Minute)
		if !b.leads() || b.lives.Load() != 1 {
			t.Fatal("the active host has not outlasted an election among the log's servers")
		}

		b.cut.Store(true)
		time.Sleep(takeoverTime + 2*probeInterval)
		if !c.leads() || !c.store().Outage().Crashed {
			t.Fatalf("after a death, the standby says %+v", c.node.Load().Status())
		}
	})
}

func TestAnEmptyLogIsLeftToTheHostThatHasState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		a := startHostIn(t, dir, newLog(1000), "a")
		time.Sleep(time.Minute)
		a.count(0, func(int64) {})
		a.stop()

		log := newLog(1000)
		empty := startHostIn(t, t.TempDir(), log, "empty")
		time.Sleep(time.Second)
		a = startHostIn(t, dir, log, "a")
		time.Sleep(time.Minute)
		if !a.leads() || countIn(empty.store()) != 1 {
			t.Errorf("the other host has %d, and says %+v", countIn(empty.store()), empty.node.Load().Status())
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(message{header: header{Kind: commit, Begins: true, Number: 7}, host: "a:80", body: []byte("frames")}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decode(data)
		if err != nil {
			return
		}
		again, err := decode(m.encode())
		m.Format = format
		if err != nil || again.header != m.header || again.host != m.host || !bytes.Equal(again.body, m.body) {
			t.Fatalf("%+v came back as %+v: %v", m, again, err)
		}
	})
}
