package engine

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/remote"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/host/internal/tap"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

// Readings are numbers from 1. Each is added up, and makes its device warm or cool. Another service imports the total.
var coldStore = map[string]string{
	"services/main.yaml": `
capsules:
  readings: {type: broker_in}
  total: {type: accumulate, from: readings, initial: 0, update: state + input}
  warm: {type: alarm, from: readings, key: input % 3, raise: input % 2 == 1}
  hook: {type: hook_out, from: warm}
`,
	"services/office.yaml": `
capsules:
  copy: {type: import, terminal: main/readings}
  total: {type: accumulate, from: copy, initial: 0, update: state + input}
`,
}

// world is what outlasts a host: a broker, a webhook, a history and a disk. It lives in a synctest bubble.
type world struct {
	t       *testing.T
	project string
	disk    *flakyDisk
	host    *life

	mu               sync.Mutex
	published, acked int64
	hookIsAway       bool
	hooked           []string          // the bodies, without repeats
	ids              map[string]string // the body of each
	recorded         []int64
	position         *pb.Position
	broken           []string
}

// life is one run of the host. Once it is dead, nothing that it does reaches the world.
type life struct {
	*Engine
	*world
	hub          *tap.Hub
	dead         atomic.Bool
	published    wake.Bell
	availability *remote.Availability
	end          func()
}

func newWorld(t *testing.T, seed uint64, files map[string]string) *world {
	disk := newFlakyDisk(rand.New(rand.NewPCG(seed, 0)))
	disk.syncTime = time.Millisecond
	return &world{t: t, project: moduletest.WriteProject(t, "", files), disk: disk, ids: map[string]string{}}
}

func (w *world) start() {
	l := &life{world: w, published: wake.New()}
	hook := capsule.Type{Name: "hook_out", Sink: true, Inputs: []string{capsule.Default}, Outputs: []string{"error"}, FailureOutput: "error"}
	l.availability = &remote.Availability{Process: &remote.Process{Client: hookModule{host: l}, Types: []capsule.Type{hook}, Clean: wire.Text, Features: []string{wire.FeatureEdits}}}
	source := capsule.Type{Name: "broker_in", Resumes: true, Outputs: []string{capsule.Default}, New: l.newSource}
	var err error
	l.Engine, err = open(w.project, append(capsules.Builtin(), source, remote.Bind(hook, l)), hclog.NewNullLogger())
	if err != nil {
		w.t.Fatal(err)
	}
	w.disk.set(func() {
		w.disk.onCut = func() { l.dead.Store(true) }
		l.dead.Store(w.disk.survivor != nil)
	})
	if err := l.KeepState(state.On(w.disk, hclog.NewNullLogger())); err != nil {
		w.t.Fatal(err)
	}
	l.hub = tap.NewHub(l.Engine)
	l.Join(l.hub)
	following, unfollow := context.WithCancel(w.t.Context())
	history := &historyStream{life: l, ctx: following, requests: make(chan *pb.FollowRequest, 1<<12)}
	history.requests <- &pb.FollowRequest{Outputs: []string{"main/readings/*"}, Confirmed: w.position}
	go func() { _ = l.hub.Follow("history", nil, history) }()
	synctest.Wait()
	l.Begin(true)
	l.end = func() {
		l.Close()
		unfollow()
		time.Sleep(time.Minute)
	}
	w.host = l
}

func (w *world) stop() { w.host.end() }

// crash cuts the power, unless it has been cut already, and starts again with what the disk has kept.
func (w *world) crash() {
	survivor := w.disk.cutPower()
	w.stop()
	w.disk, survivor.syncTime = survivor, time.Millisecond
	w.start()
}

func (w *world) publish(count int64) {
	w.change(func() { w.published += count })
	w.host.published.Ring()
}

func (w *world) change(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// act changes the world, unless the host is dead.
func (l *life) act(change func()) {
	l.world.change(func() {
		if !l.dead.Load() {
			change()
		}
	})
}

// brokerSource gets again all that was not acknowledged, and leaves out what its offset says it has had.
type brokerSource struct {
	*life
	ctx    capsule.Context
	offset int64
	taken  int64
}

func (l *life) newSource(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
	s := &brokerSource{life: l, ctx: ctx}
	ctx.Go(func(running context.Context) {
		for ctx.Do(s.read) {
			select {
			case <-l.published:
			case <-running.Done():
			}
		}
	})
	return s, nil
}

func (s *brokerSource) read() {
	var acked, published int64
	s.act(func() { acked, published = s.acked, s.world.published })
	for n := max(acked, s.offset) + 1; n <= published; n++ {
		s.ctx.Output(capsule.Default).Emit(value.Int(n))
		s.offset = n
	}
	if published > acked {
		s.ctx.AfterCommit(func() { s.act(func() { s.acked = max(s.acked, published) }) })
	}
	if published-acked >= 10 {
		s.ctx.Hurry()
	}
}

func (s *brokerSource) Handle(string, value.Value) {}
func (s *brokerSource) CatchUp(time.Time)          { s.ctx.SetBehind(false) }

func (s *brokerSource) Parts() []capsule.Part {
	return []capsule.Part{{Name: capsule.OffsetPrefix, Value: value.Int(s.offset)}}
}

func (s *brokerSource) TakeChanges(int) ([]capsule.Part, bool) {
	if s.taken == s.offset {
		return nil, false
	}
	s.taken = s.offset
	return s.Parts(), false
}

func (s *brokerSource) RestoreParts(parts []capsule.Part) error {
	s.offset, _ = parts[0].Value.AsInt()
	s.taken = s.offset
	return nil
}

func (l *life) Availability() *remote.Availability { return l.availability }
func (l *life) Checker() *remote.Process           { return nil }

// hookStream plays a module's sink.
type hookStream struct {
	grpc.ClientStream
	*life
	ctx    context.Context
	inputs chan *pb.CapsuleInput
	held   []*pb.Run
}

type hookModule struct {
	pb.ModuleClient
	host *life
}

func (m hookModule) RunCapsule(ctx context.Context, _ ...grpc.CallOption) (pb.Module_RunCapsuleClient, error) {
	return &hookStream{life: m.host, ctx: ctx, inputs: make(chan *pb.CapsuleInput, 1<<12)}, nil
}

func (s *hookStream) Context() context.Context { return s.ctx }

func (s *hookStream) Send(input *pb.CapsuleInput) error {
	s.inputs <- input
	return nil
}

func (s *hookStream) CloseSend() error {
	close(s.inputs)
	return nil
}

func (s *hookStream) Recv() (*pb.CapsuleOutput, error) {
	output := &pb.CapsuleOutput{Status: &pb.CapsuleStatus{}}
	var retry <-chan time.Time
	if len(s.held) > 0 {
		retry = time.After(time.Second)
	}
	select {
	case input, open := <-s.inputs:
		if !open {
			return nil, io.EOF
		}
		s.held, output.Confirmed = append(s.held, input.GetRuns()...), 1
		if input.GetEdit() != nil {
			return s.reset(), nil
		}
	case <-retry:
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
	s.act(func() {
		output.Status.Away = s.hookIsAway
		for ; !s.hookIsAway && len(s.held) > 0; s.held = s.held[1:] {
			output.Finished += s.post(s.held[0])
		}
	})
	return output, nil
}

// reset takes a second, in which the round that was under way arrives after all.
func (s *hookStream) reset() *pb.CapsuleOutput {
	time.Sleep(time.Second)
	output := &pb.CapsuleOutput{Confirmed: 1, Edited: &pb.StateEdited{Found: true}}
	if len(s.held) > 0 {
		s.act(func() { output.Finished = s.post(s.held[0]) })
	}
	s.held = nil
	return output
}

func (w *world) post(run *pb.Run) (count uint64) {
	signals, _ := value.ParseBatch(run.GetSignals())
	for signal := range signals.All() {
		body := signal.Value.String()
		if cause, isAlarm := signal.Value.Field("value"); isAlarm {
			raised, _ := signal.Value.Field("state")
			body = fmt.Sprint(cause, raised)
		}
		id := fmt.Sprint(run.GetEpoch(), "-", run.GetOffset()+count)
		count++
		switch first, isRepeat := w.ids[id]; {
		case !isRepeat:
			w.ids[id], w.hooked = body, append(w.hooked, body)
		case first != body:
			w.broken = append(w.broken, fmt.Sprintf("the id %s stands for both %s and %s", id, first, body))
		}
	}
	return count
}

// historyStream plays a module that stores each entry with its position.
type historyStream struct {
	grpc.ServerStream
	*life
	ctx      context.Context
	requests chan *pb.FollowRequest
}

func (s *historyStream) Context() context.Context { return s.ctx }

func (s *historyStream) Recv() (*pb.FollowRequest, error) {
	select {
	case request := <-s.requests:
		return request, nil
	case <-s.ctx.Done():
		return nil, io.EOF
	}
}

func (s *historyStream) Send(message *pb.FollowEntries) error {
	for _, entry := range message.GetEntries() {
		signals, _ := value.ParseBatch(entry.GetSignals())
		s.act(func() {
			for signal := range signals.All() {
				if number, _ := signal.Value.AsInt(); signal.Lost == 0 {
					s.recorded = append(s.recorded, number)
				}
			}
			if entry.GetPosition() != nil {
				s.position = entry.GetPosition()
				s.requests <- &pb.FollowRequest{Confirmed: s.position}
			}
		})
	}
	return nil
}
