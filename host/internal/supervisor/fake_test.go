package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/sighost/sighost/host/internal/child"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/manage"
)

const healthTimeout = 5 * time.Second

// world runs a set on a fake clock, with processes that exist only as values.
// A binary is a file that holds "NAME VERSION", and the version "broken" refuses to start.
type world struct {
	*Set
	t   *testing.T
	dir string
	// unlaunchable makes every launch fail.
	unlaunchable atomic.Bool
	// onStart, if set, runs in each Start of a module.
	onStart func()

	mu        sync.Mutex
	programs  map[string]string // by hash
	processes []*fakeProcess
	launches  []time.Time
	events    []string
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{Set: New(hclog.NewNullLogger()), t: t, dir: t.TempDir(), programs: map[string]string{}}
		w.run = w.launchFake
		w.Connect(Host{CheckTypes: func([]capsule.Type) error { return nil }, TypesChanged: func() { w.record("types changed") }})
		defer func() {
			w.Close()
			for _, p := range w.processes {
				if !p.closed.Load() {
					t.Errorf("a process of %s was left", p.program)
				}
			}
		}()
		test(t, w)
	})
}

// install replaces a module's binary, and returns its spec.
func (w *world) install(name, version string) Spec {
	path, program := filepath.Join(w.dir, "sig-"+strings.ReplaceAll(name, "_", "-")), name+" "+version
	if err := errors.Join(os.WriteFile(path+".new", []byte(program), 0o700), os.Rename(path+".new", path)); err != nil {
		w.t.Fatal(err)
	}
	binary, err := child.OpenBinary(path, "")
	if err != nil {
		w.t.Fatal(err)
	}
	defer binary.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.programs[binary.SHA256()] = program
	return Spec{Name: name}
}

// apply carries out a plan as the host does, and returns its changes.
func (w *world) apply(specs ...Spec) (string, error) {
	ctx := w.t.Context()
	plan, err := w.Prepare(ctx, Options{Specs: specs, Dirs: []string{w.dir}, HealthTimeout: healthTimeout}, Changed)
	if err != nil {
		return "", err
	}
	defer plan.Close()
	if err := plan.Start(ctx); err != nil {
		return "", err
	}
	changes := fmt.Sprint(plan.Changes())
	plan.RemoveOld(ctx)
	return changes, nil
}

func (w *world) mustApply(specs ...Spec) string {
	w.t.Helper()
	changes, err := w.apply(specs...)
	if err != nil {
		w.t.Fatal(err)
	}
	return changes
}

func (w *world) record(event string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, event)
}

// wantEvents checks the starts and stops since it was last called.
func (w *world) wantEvents(want ...string) {
	w.t.Helper()
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.events, want) {
		w.t.Errorf("got %q, want %q", w.events, want)
	}
	w.events = nil
}

// takeLaunches returns the times of the launches since it was last called.
func (w *world) takeLaunches() []time.Time {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	launches := w.launches
	w.launches = nil
	return launches
}

func (w *world) report(name string) manage.Module {
	synctest.Wait()
	return w.named(name).describe(access.Caller{Role: access.Admin})
}

func (w *world) processOf(name string) *fakeProcess {
	synctest.Wait()
	_, p := w.named(name).view()
	return p.runner.(*fakeProcess)
}

func (w *world) launchFake(_ context.Context, command child.Command) (runner, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.launches = append(w.launches, time.Now())
	if w.unlaunchable.Load() {
		return nil, errors.New("out of processes")
	}
	p := &fakeProcess{world: w, program: w.programs[command.Binary.SHA256()], pid: len(w.processes) + 1, exited: make(chan struct{})}
	w.processes = append(w.processes, p)
	return p, nil
}

// fakeProcess is both the operating system's side of a process and the module in it.
type fakeProcess struct {
	pb.ModuleClient
	world    *world
	program  string
	pid      int
	greeting string

	frozen, socketsGone, closed atomic.Bool
	exit                        sync.Once
	exited                      chan struct{}
}

func (p *fakeProcess) Client() pb.ModuleClient             { return p }
func (p *fakeProcess) PID() int                            { return p.pid }
func (p *fakeProcess) Exited() <-chan struct{}             { return p.exited }
func (p *fakeProcess) Ending() string                      { return "signal: killed" }
func (p *fakeProcess) Kill()                               { p.exit.Do(func() { close(p.exited) }) }
func (p *fakeProcess) Socket(name string) string           { return name }
func (p *fakeProcess) HasSocket(string) bool               { return !p.socketsGone.Load() }
func (p *fakeProcess) Listen(string) (net.Listener, error) { return bufconn.Listen(1), nil }
func (p *fakeProcess) NameGateway(int) error               { return nil }
func (p *fakeProcess) SendSocket(syscall.Conn) error       { return nil }

func (p *fakeProcess) Close() {
	p.Kill()
	p.closed.Store(true)
}

// answer blocks while the process is frozen.
func (p *fakeProcess) answer(ctx context.Context) error {
	if !p.frozen.Load() {
		return nil
	}
	select {
	case <-p.exited:
		return status.Error(codes.Unavailable, "gone")
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

func (p *fakeProcess) Describe(context.Context, *pb.Empty, ...grpc.CallOption) (*pb.Description, error) {
	name, version, _ := strings.Cut(p.program, " ")
	return &pb.Description{
		Name: name, Version: version, Settings: []*pb.Setting{{Name: "greeting"}},
		Capsules: []*pb.CapsuleType{{Name: strings.TrimSuffix(name, "_fork") + "_relay", Inputs: []string{"in"}}},
	}, nil
}

func (p *fakeProcess) Configure(_ context.Context, r *pb.ConfigureRequest, _ ...grpc.CallOption) (*pb.Empty, error) {
	p.greeting = r.GetSettings()["greeting"]
	return &pb.Empty{}, nil
}

func (p *fakeProcess) Start(context.Context, *pb.StartRequest, ...grpc.CallOption) (*pb.Empty, error) {
	p.world.record(strings.TrimSpace("start " + p.program + " " + p.greeting))
	if p.world.onStart != nil {
		p.world.onStart()
	}
	if strings.HasSuffix(p.program, "broken") {
		return nil, status.Error(codes.FailedPrecondition, "no device")
	}
	return &pb.Empty{}, nil
}

func (p *fakeProcess) Health(ctx context.Context, _ *pb.Empty, _ ...grpc.CallOption) (*pb.HealthReply, error) {
	return &pb.HealthReply{}, p.answer(ctx)
}

func (p *fakeProcess) Stop(ctx context.Context, _ *pb.Empty, _ ...grpc.CallOption) (*pb.Empty, error) {
	p.world.record("stop " + p.program)
	return &pb.Empty{}, p.answer(ctx)
}
