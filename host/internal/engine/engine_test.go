package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	mainService = `{"auto_start":true,"execution":[{"name":"In"}]}`
	oddService  = `{"execution":[{"name":"Odd"}]}`
)

var (
	in    = terminal.Ref{Service: "main", Instance: "In", Terminal: terminal.Default}
	oddIn = terminal.Ref{Service: "odd", Instance: "Odd", Terminal: terminal.Default}
)

type rig struct {
	*Engine
	t     *testing.T
	dir   string
	types []capsule.Type
}

// start runs the service main, a relay. The service odd has one instance that build makes.
func start(t *testing.T, build func(capsule.Context) (capsule.Capsule, error)) rig {
	dir := moduletest.WriteProject(t, "", map[string]string{
		"configurations/In.cfg": `{"type":"relay"}`, "configurations/Odd.cfg": `{"type":"odd"}`,
		"services/main.cfg": mainService, "services/odd.cfg": oddService,
	})
	odd := capsule.Type{Name: "odd", Inputs: []string{capsule.Default}, New: func(c capsule.Context, _ capsule.Properties) (capsule.Capsule, error) { return build(c) }}
	types := append(capsules.Builtin(), odd)
	e, err := open(dir, types, hclog.NewNullLogger())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	e.Begin(true)
	return rig{e, t, dir, types}
}

func (r rig) want(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got %v, want %v", err, want)
	}
}

func (r rig) do(change func(context.Context, string) (Status, error), name string, want manage.State) Status {
	r.t.Helper()
	status, err := change(r.t.Context(), name)
	if err != nil || status.State != want {
		r.t.Fatalf("%s is %s (%s), %v; want %s", name, status.State, status.Error, err, want)
	}
	return status
}

func (r rig) is(name string, want manage.State) Status {
	r.t.Helper()
	return r.do(func(_ context.Context, name string) (Status, error) { return r.Status(name) }, name, want)
}

func (r rig) put(name, body string) error {
	_, _, err := r.Project().PutService(project.Edit{Name: name, Body: []byte(body)})
	return err
}

func (r rig) inject(at terminal.Ref, n int64) error {
	return r.Inject(r.t.Context(), at, value.BatchOf(value.Int(n)))
}

// recorder may be read once an injection has returned.
type recorder struct{ seen []int64 }

func (r *recorder) Observe(v value.Value) {
	n, _ := v.AsInt()
	r.seen = append(r.seen, n)
}

func (r *recorder) ObserveBatch(b value.Batch) {
	for s := range b.All() {
		r.Observe(s.Value)
	}
}

func TestStates(t *testing.T) {
	r := start(t, nil)
	r.is("odd", manage.Stopped)
	_, err := r.Start(t.Context(), "main")
	r.want(err, fault.AlreadyRunning)
	r.do(r.Stop, "main", manage.Stopped)
	r.do(r.Stop, "main", manage.Stopped)
	r.want(r.inject(in, 1), fault.NotRunning)
	r.do(r.Restart, "main", manage.Running)
	for _, change := range []func(context.Context, string) (Status, error){r.Start, r.Stop, r.Restart} {
		_, err := change(t.Context(), "mian")
		r.want(err, fault.NotFound)
	}
	if len(r.services) != 1 {
		t.Errorf("the engine remembers %v", r.services)
	}
}

func TestAFailureIsShownUntilTheNextStartOrStop(t *testing.T) {
	refusal := errors.New("no device")
	r := start(t, func(capsule.Context) (capsule.Capsule, error) {
		return capsule.HandlerFunc(func(string, value.Value) { panic("bang") }), refusal
	})
	if status := r.do(r.Start, "odd", manage.Failed); status.Error != "instance Odd: no device" {
		t.Error(status.Error)
	}
	refusal = nil
	r.do(r.Start, "odd", manage.Running)
	r.want(r.Inject(t.Context(), oddIn, value.BatchOf(value.Int(1), value.Int(2), value.Int(3))), nil)
	moduletest.Eventually(t, "the count of what was discarded", func() bool { return r.is("odd", manage.Failed).Discarded == 2 })
	r.is("main", manage.Running)
	r.do(r.Stop, "odd", manage.Stopped)
	if status := r.do(r.Start, "odd", manage.Running); status.Discarded != 0 || status.Totals.Discarded != 2 {
		t.Errorf("%+v", status)
	}
}

// fragileSink gathers signals for its queue, and panics at a 0.
type fragileSink struct{ gathered value.Batch }

func (s *fragileSink) Handle(_ string, v value.Value) {
	if v == value.Int(0) {
		panic("bang")
	}
	s.gathered.Add(v)
}

func (s *fragileSink) UseQueue(*state.Queue) {}

func (s *fragileSink) Cut(key state.Key, r *state.Record) {
	if s.gathered.Len() > 0 {
		r.Append(key, "", s.gathered)
		s.gathered = value.Batch{}
	}
}

func TestAFailureDiscardsWhatASinkHadGathered(t *testing.T) {
	r := start(t, func(capsule.Context) (capsule.Capsule, error) { return new(fragileSink), nil })
	r.do(r.Start, "odd", manage.Running)
	r.want(r.Inject(t.Context(), oddIn, value.BatchOf(value.Int(1), value.Int(2), value.Int(0))), nil)
	moduletest.Eventually(t, "two signals to count as discarded", func() bool {
		status, _ := r.Status("odd")
		return status.State == manage.Failed && status.Discarded == 2
	})
}

func TestAnInjectionOutlastsARestartButNotAFailure(t *testing.T) {
	r := start(t, func(capsule.Context) (capsule.Capsule, error) {
		return capsule.HandlerFunc(func(string, value.Value) { panic("bang") }), nil
	})
	r.do(r.Start, "odd", manage.Running)
	tag, err := r.InjectPiece(t.Context(), oddIn, Piece{MoreFollows: true})
	r.want(err, nil)
	r.do(r.Restart, "odd", manage.Running)
	_, err = r.InjectPiece(t.Context(), oddIn, Piece{Values: value.BatchOf(value.Int(1)), MoreFollows: true, Tag: tag})
	r.want(err, nil)

	moduletest.Eventually(t, "the failure", func() bool {
		status, _ := r.Status("odd")
		return status.State == manage.Failed
	})
	r.do(r.Start, "odd", manage.Running)
	_, err = r.InjectPiece(t.Context(), oddIn, Piece{Tag: tag})
	r.want(err, fault.NotRunning)
}

func TestTypesThatNoLongerFitFailTheNextStart(t *testing.T) {
	r := start(t, nil)
	r.SetTypes(nil)
	r.want(r.inject(in, 1), nil)
	if status := r.do(r.Restart, "main", manage.Failed); !strings.Contains(status.Error, `no capsule type "relay"`) {
		t.Error(status.Error)
	}
}

func TestObserversFollowTheName(t *testing.T) {
	r := start(t, nil)
	out, seen := in.With(terminal.Out), new(recorder)
	r.Watch(out, []flow.Observer{seen})
	r.want(r.inject(in, 1), nil)

	r.do(r.Restart, "main", manage.Running)
	r.want(r.inject(in, 2), nil)

	r.want(r.DeleteService(t.Context(), project.Edit{Name: "main"}), nil)
	r.want(r.put("main", mainService), nil)
	r.is("main", manage.Stopped)
	r.do(r.Start, "main", manage.Running)
	r.want(r.inject(in, 3), nil)

	r.StopAll()
	r.want(r.Reload(), nil)
	r.Begin(true)
	r.want(r.inject(in, 4), nil)

	r.Watch(out, nil)
	r.want(r.inject(in, 5), nil)
	if !slices.Equal(seen.seen, []int64{1, 2, 3, 4}) || len(r.watched) > 0 {
		t.Errorf("saw %v, and still watches %v", seen.seen, r.watched)
	}
}

func TestResolveKnowsTheRunningAndTheStoredGraph(t *testing.T) {
	r := start(t, nil)
	r.want(r.put("main", oddService), nil)
	next := terminal.Ref{Service: "main", Instance: "Odd", Terminal: terminal.Default}
	for ref, dir := range map[terminal.Ref]terminal.Dir{in: terminal.In, in.With(terminal.Out): terminal.Out, next: terminal.In, oddIn: terminal.In} {
		if got, err := r.Resolve(ref); err != nil || got != ref.With(dir) {
			t.Errorf("%v gave %v, %v", ref, got.Dir, err)
		}
	}
	_, err := r.Resolve(oddIn.With(terminal.Out))
	r.want(err, fault.NotFound)
	r.want(r.inject(next, 1), fault.NotFound)
}

func TestStopAllRefusesUntilReload(t *testing.T) {
	r := start(t, nil)
	r.StopAll()
	r.is("main", manage.Stopped)
	_, err := r.Start(t.Context(), "main")
	r.want(err, fault.Unavailable)
	r.want(r.put("x", `{}`), fault.Unavailable)

	r.want(os.WriteFile(filepath.Join(r.dir, "services/main.cfg"), []byte("{"), 0o644), nil)
	_, err = r.Project().Prepare(r.types, project.Overrides{})
	r.want(err, fault.InvalidConfig)
	r.want(r.Reload(), fault.InvalidConfig)
	r.Begin(true)
	r.is("main", manage.Running)
	r.want(r.put("x", `{}`), nil)
}

func TestASlowStartHoldsUpNothingElse(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	r := start(t, func(capsule.Context) (capsule.Capsule, error) {
		close(entered)
		<-release
		return nil, errors.New("too late")
	})
	returned := make(chan Status)
	go func() {
		status, _ := r.Start(t.Context(), "odd")
		returned <- status
	}()
	<-entered
	_, err := r.Resolve(oddIn)
	r.want(err, nil)
	r.Watch(oddIn.With(terminal.In), []flow.Observer{new(recorder)})
	r.want(r.put("odd", oddService), nil)
	r.do(r.Restart, "main", manage.Running)

	var stopping sync.WaitGroup
	stopping.Go(r.StopAll)
	if status := <-returned; !strings.Contains(status.Error, "the runtime is stopping") {
		t.Errorf("the start gave %+v", status)
	}
	close(release)
	stopping.Wait()
}

type counted struct {
	capsule.HandlerFunc
	live *atomic.Int32
}

func (c counted) Stop() { c.live.Add(-1) }

func TestAServiceNeverRunsTwiceOrPastAClose(t *testing.T) {
	var live atomic.Int32
	r := start(t, func(capsule.Context) (capsule.Capsule, error) {
		if live.Add(1) > 1 {
			t.Error("two runs at once")
		}
		return counted{func(string, value.Value) {}, &live}, nil
	})
	var group sync.WaitGroup
	for _, meddle := range []func(){
		func() { _, _ = r.Start(t.Context(), "odd") },
		func() { _, _ = r.Restart(t.Context(), "odd") },
		func() { _, _ = r.Stop(t.Context(), "odd") },
		func() { _ = r.inject(oddIn, 1) },
		func() { _, _ = r.DeleteService(t.Context(), project.Edit{Name: "odd"}), r.put("odd", oddService) },
		func() { r.StopAll(); _ = r.Reload() },
	} {
		group.Go(func() {
			for range 50 {
				meddle()
			}
		})
	}
	group.Wait()
	if r.Close(); live.Load() != 0 {
		t.Errorf("%d instances were left running", live.Load())
	}
}

func TestAnInjectionLargerThanTheQueueArrivesWhole(t *testing.T) {
	r := start(t, nil)
	seen := new(recorder)
	r.Watch(in.With(terminal.Out), []flow.Observer{seen})
	var batch value.Batch
	for n := range 1<<20 + 1 {
		batch.Add(value.Int(int64(n)))
	}
	r.want(r.Inject(t.Context(), in, batch), nil)
	if len(seen.seen) != batch.Len() || !slices.IsSorted(seen.seen) {
		t.Errorf("saw %d of %d", len(seen.seen), batch.Len())
	}
}

func TestAnInjectionCutShortSaysHowFarItGot(t *testing.T) {
	r := start(t, func(c capsule.Context) (capsule.Capsule, error) {
		return capsule.HandlerFunc(func(string, value.Value) { c.Fail(errors.New("enough")) }), nil
	})
	r.do(r.Start, "odd", manage.Running)
	err := r.Inject(t.Context(), oddIn, value.BatchOf(make([]value.Value, 5000)...))
	if r.want(err, fault.NotRunning); !strings.Contains(err.Error(), "the first 4096 of the 5000") {
		t.Error(err)
	}
}

func open(dir string, types []capsule.Type, log hclog.Logger) (*Engine, error) {
	p, err := project.Open(dir, project.Options{Types: types, Log: log})
	if err != nil {
		return nil, err
	}
	return New(p, log), nil
}
