package projecttest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

const (
	// timeLimit is the real time that one test may take.
	timeLimit = time.Minute
	stopLimit = 5 * time.Second
)

var errTooSlow = errors.New("the test has run for a minute of real time; does a source or a cycle emit without a pause?")

// run is one test under way.
type run struct {
	ctx     context.Context
	graph   *flow.Graph
	stage   *stage
	start   time.Time
	elapsed time.Duration
	// contexts are the instances' own, through which the test emits for them.
	contexts  map[string]capsule.Context
	recorders map[port]*recorder
	// expectedFailures counts, for each instance, those that steps have accounted for.
	expectedFailures map[string]uint64
}

// failure is why a test failed.
type failure struct {
	line    int
	details []string
}

// run returns nil if the test passes.
func (t *test) run(ctx context.Context, builtIn []capsule.Type) *failure {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errTooSlow)
	defer cancel()
	r := &run{
		ctx:      ctx,
		contexts: map[string]capsule.Context{}, recorders: map[port]*recorder{}, expectedFailures: map[string]uint64{},
	}
	if err := r.wire(t, builtIn); err != nil {
		return &failure{t.line, []string{err.Error()}}
	}
	defer r.graph.Stop(stopLimit)
	defer r.graph.KeepState() // Or the stop would flush windows that no step looks at.

	err := r.graph.Start(ctx)
	if err == nil {
		err = r.advance(0)
	}
	if err != nil {
		return r.failure(t.line, err)
	}
	for _, s := range t.steps {
		if err := s.action.do(r); err != nil {
			return r.failure(s.line, err)
		}
	}
	if len(r.unexpectedFailures()) > 0 {
		return r.failure(t.line, errors.New("some signals could not be used; if that is meant, add a step with expect_failures"))
	}
	return nil
}

// wire builds the graph, with its stand-ins and recorders. A source that the test emits for is stood in
// for too, so that its own signals do not get in the way.
func (r *run) wire(t *test, builtIn []capsule.Type) error {
	r.start, r.stage = t.start, newStage(t.cast)
	emitsFor := map[string]bool{}
	for _, s := range t.steps {
		switch action := s.action.(type) {
		case *feed:
			emitsFor[action.at.Instance] = true
		case *expectation:
			r.recorders[action.at] = &recorder{run: r, instance: action.at.Instance}
		}
	}
	spec, err := r.spec(builtIn, emitsFor)
	if err != nil {
		return err
	}
	r.graph, err = flow.New(spec)
	if err != nil {
		return err
	}
	r.watch()
	return nil
}

// spec returns the graph of the stage's cast. emitsFor goes by the names of nodes.
func (r *run) spec(builtIn []capsule.Type, emitsFor map[string]bool) (flow.Spec, error) {
	all := r.stage.cast
	links, err := all.links()
	spec := flow.Spec{Service: all[0].Name, Start: r.start, Links: links, Nodes: []flow.Node{r.stage.node()}}
	for _, m := range all.members() {
		isBuiltIn := slices.ContainsFunc(builtIn, func(t capsule.Type) bool { return t.Name == m.Type.Name })
		standIn := !isBuiltIn || emitsFor[m.node] && len(m.Type.Inputs) == 0
		if !standIn {
			spec.Links = append(spec.Links, all.linkImport(&m)...)
		}
		spec.Nodes = append(spec.Nodes, r.nodeOf(m, standIn))
	}
	return spec, err
}

func (r *run) nodeOf(m member, standIn bool) flow.Node {
	node := flow.Node{Name: m.node, Type: m.Type, Properties: m.Properties}
	node.Type.New = func(ctx capsule.Context, properties capsule.Properties) (capsule.Capsule, error) {
		r.contexts[m.node] = ctx
		return r.stage.build(m, ctx, func(ctx capsule.Context) (capsule.Capsule, error) {
			if standIn {
				return newStandIn(ctx, m.Type, properties), nil
			}
			return m.Type.New(ctx, properties)
		})
	}
	return node
}

func (r *run) watch() {
	observers := map[port][]flow.Observer{}
	for end, t := range r.stage.taps {
		observers[port{end, terminal.Out}] = []flow.Observer{t}
	}
	for at, recorder := range r.recorders {
		if at.dir == terminal.In {
			m, _ := r.stage.cast.member(at.Instance)
			recorder.templates = newFiller(m.Type, m.Properties)
		}
		observers[at] = append(observers[at], recorder)
	}
	for at, all := range observers {
		r.graph.Watch(at.End, at.dir, all)
	}
}

// advance returns once all that happens within span has happened.
func (r *run) advance(span time.Duration) error {
	err := r.graph.Advance(r.ctx, span)
	r.elapsed += span
	return cmp.Or(context.Cause(r.ctx), r.graph.Err(), err)
}

func (w *wait) do(r *run) error { return r.advance(w.span) }

func (f *feed) do(r *run) error {
	count := f.times * len(f.values)
	for i := range count {
		v := f.values[i%len(f.values)]
		var err error
		if f.at.dir == terminal.In {
			err = r.graph.Inject(r.ctx, f.at.End, value.BatchOf(v))
		} else {
			sender := r.contexts[f.at.Instance]
			sender.Do(func() { sender.Output(f.at.Terminal).Emit(v) }) // If the service has failed, advance says why.
		}
		pause := f.every
		if i == count-1 {
			pause = 0
		}
		if err := cmp.Or(r.advance(pause), err); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) failure(line int, err error) *failure {
	details := []string{fmt.Sprintf("at %v: %v", r.elapsed, err)}
	if m, ok := errors.AsType[*mismatch](err); ok {
		details = append(details, m.came.lines()...)
	}
	return &failure{line, append(details, r.unexpectedFailures()...)}
}

func (r *run) unexpectedFailures() []string {
	var lines []string
	all := r.graph.Failures()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		failures := all[name]
		if count := int(failures.Count - r.expectedFailures[name]); count > 0 {
			lines = append(lines, fmt.Sprintf("%s had %s, the last at %v: %s", name, counted(count, "failure"), failures.Time.Sub(r.start), failures.Reason))
		}
	}
	return lines
}
