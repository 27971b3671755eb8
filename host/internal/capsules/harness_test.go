package capsules_test

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// configure resolves properties, given as JSON, for a built-in type.
func configure(name, properties string) (flow.Node, error) {
	types := capsules.Builtin()
	found := types[slices.IndexFunc(types, func(t capsule.Type) bool { return t.Name == name })]
	given, err := value.ParseJSON([]byte(properties))
	resolved, problems := found.Resolve(maps.Collect(given.Fields()))
	return flow.Node{Name: "it", Type: found, Properties: resolved}, errors.Join(append(problems, err)...)
}

// bench runs one instance, and records its outputs, its log and its state. Its clock starts at
// 2000-01-01T00:00:00Z.
type bench struct {
	*testing.T
	virtual bool
	node    flow.Node
	graph   *flow.Graph
	outputs map[string]*output
	log     strings.Builder
	pulse   *flow.Pulse // for the next start; may be nil
	list    alarmList
	ctx     capsule.Context
	behind  bool // at the next start, a source has yet to hand over what has waited

	keptMu sync.Mutex
	kept   map[string]capsule.Part // as the host would have it on disk
}

// output records a gap as the string "gap N", or "gap ~N" if it is inexact, and a value with a time of
// its own as [time, value].
type output struct {
	mu           sync.Mutex
	values       []value.Value
	largestBatch int
	batchCost    time.Duration
}

func (o *output) Observe(v value.Value) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.values = append(o.values, v)
}

func (o *output) ObserveBatch(b value.Batch) {
	for s := range b.All() {
		switch {
		case s.Inexact:
			o.Observe(value.String(fmt.Sprint("gap ~", s.Lost)))
		case s.Lost > 0:
			o.Observe(value.String(fmt.Sprint("gap ", s.Lost)))
		case s.At > 0:
			o.Observe(value.List(value.String(time.Unix(0, s.At).Truncate(time.Millisecond).UTC().Format(time.RFC3339Nano)), s.Value))
		default:
			o.Observe(s.Value)
		}
	}
	o.mu.Lock()
	o.largestBatch = max(o.largestBatch, b.Len())
	cost := o.batchCost
	o.mu.Unlock()
	time.Sleep(cost)
}

// run runs a test on the virtual clock, and again on the real one, which synctest fakes.
// inputs are for a type whose links name them.
func run(t *testing.T, name, properties string, test func(*bench), inputs ...string) {
	t.Helper()
	runOn(t, true, name, properties, test, inputs...)
	runOn(t, false, name, properties, test, inputs...)
}

func runOn(t *testing.T, virtual bool, name, properties string, test func(*bench), inputs ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, virtual: virtual, outputs: map[string]*output{}, kept: map[string]capsule.Part{}}
		b.node.Type.Name, b.node.Type.Inputs = name, inputs
		b.configure(properties)
		for _, out := range b.node.Type.Outputs {
			b.outputs[out] = &output{}
		}
		b.start()
		defer func() { b.graph.Stop(time.Minute) }()
		test(b)
	})
}

// configure sets the properties for the next start.
func (b *bench) configure(properties string) {
	b.Helper()
	node, err := configure(b.node.Type.Name, properties)
	if err != nil && capsule.PreventsRunning(err) {
		b.Fatal(err)
	}
	if node.Type.LinkedInputs {
		node.Type.Inputs = b.node.Type.Inputs
	}
	b.node = node
}

func (b *bench) start() {
	b.Helper()
	spec := flow.Spec{
		Service: "test", Nodes: []flow.Node{b.node},
		Log:     hclog.New(&hclog.LoggerOptions{Output: &b.log, Level: hclog.Debug, DisableTime: true}),
		Restore: func(flow.Node) []capsule.Part { return slices.Collect(maps.Values(b.kept)) },
		Commit:  b.keep,
		OnBuild: b.built,
		Pulse:   b.pulse,
	}
	if b.virtual {
		spec.Start = time.Now()
	}
	var err error
	b.graph, err = flow.New(spec)
	if err != nil {
		b.Fatal(err)
	}
	for name, out := range b.outputs {
		b.graph.Watch(terminal.End{Instance: "it", Terminal: name}, terminal.Out, []flow.Observer{out})
	}
	if err := b.graph.Start(b.Context()); err != nil {
		b.Fatal(err)
	}
	b.pass(0)
}

func (b *bench) built(_ flow.Node, it capsule.Capsule, ctx capsule.Context) {
	b.ctx = ctx
	if b.behind {
		ctx.SetBehind(true)
	}
	if judge, ok := it.(capsule.Judge); ok {
		judge.ReportTo(&b.list)
	}
}

func (b *bench) keep(cut flow.Cut) {
	b.keptMu.Lock()
	defer b.keptMu.Unlock()
	for _, change := range cut.Changes {
		for _, part := range change.Parts {
			if part.Gone {
				delete(b.kept, part.Name)
			} else {
				b.kept[part.Name] = part
			}
		}
	}
	cut.Done(true)
}

// visit runs fn on the service's goroutine.
func (b *bench) visit(fn func()) {
	b.Helper()
	if err := b.graph.Visit(b.Context(), fn); err != nil {
		b.Fatal(err)
	}
}

// setBehind does what a source does that has yet to hand over what has waited.
func (b *bench) setBehind(behind bool) {
	b.visit(func() { b.ctx.SetBehind(behind) })
	b.pass(0)
}

// reset drops the state of that key, or all of it.
func (b *bench) reset(key ...string) {
	b.Helper()
	var edit flow.Edit
	if len(key) > 0 {
		edit.Key = &key[0]
	}
	if found, err := b.graph.Edit(b.Context(), "it", edit); err != nil || (!found && len(key) > 0) {
		b.Fatalf("found is %v, with the error %v", found, err)
	}
}

// preset gives a key a state, as JSON, and checks a part of the error.
func (b *bench) preset(key, state, wantError string) {
	b.Helper()
	_, err := b.graph.Edit(b.Context(), "it", flow.Edit{Key: &key, State: new(b.parse(state))})
	if (err == nil) != (wantError == "") || !strings.Contains(fmt.Sprint(err), wantError) {
		b.Errorf("%s gave the error %v, want %q", state, err, wantError)
	}
}

func (b *bench) wantProblem(part string) {
	b.Helper()
	got := b.graph.Statuses()["it"].Problem
	if (got == "") != (part == "") || !strings.Contains(got, part) {
		b.Errorf("the problem is %q, want %q", got, part)
	}
}

// alarmList records what a [capsule.Judge] tells it.
type alarmList struct{ events []string }

func (l *alarmList) note(event string, v value.Value) {
	l.events = append(l.events, event+" "+v.String())
}
func (l *alarmList) Unjudged(key value.Value)  { l.note("unjudged", key) }
func (l *alarmList) Judged(key value.Value)    { l.note("judged", key) }
func (l *alarmList) Dropped(key value.Value)   { l.note("dropped", key) }
func (l *alarmList) Undecided(key value.Value) { l.note("undecided", key) }

func (l *alarmList) Excursion(rise value.Value, from, to time.Time) {
	l.note(fmt.Sprint("excursion of ", to.Sub(from)), rise)
}

func (b *bench) wantListed(want string) {
	b.Helper()
	var got string
	b.visit(func() { got, b.list.events = strings.Join(b.list.events, "; "), nil })
	if got = startHour.ReplaceAllString(got, `"@$1"`); got != want {
		b.Errorf("the list was told:\n got %s\nwant %s", got, want)
	}
}

// restart is a clean stop of the host, and a start that many milliseconds later.
func (b *bench) restart(down time.Duration) {
	b.Helper()
	b.graph.KeepState()
	b.graph.Stop(time.Minute)
	time.Sleep(down * time.Millisecond)
	b.start()
}

// snapshot does what the host does a few times a second.
func (b *bench) snapshot() {
	if err := b.graph.Commit(b.Context()); err != nil {
		b.Fatal(err)
	}
}

// crash starts again from the last snapshot.
func (b *bench) crash() {
	b.Helper()
	b.keptMu.Lock()
	kept := maps.Clone(b.kept)
	b.keptMu.Unlock()
	b.graph.KeepState()
	b.graph.Stop(time.Minute)
	b.kept = kept
	b.start()
}

// stop ends the service, whose state is not kept.
func (b *bench) stop() { b.graph.Stop(time.Minute) }

// parse reads JSON; null stands for NaN.
func (b *bench) parse(text string) value.Value {
	b.Helper()
	v, err := value.ParseJSONWith([]byte(text), value.NullsAsNaN)
	if err != nil {
		b.Fatal(err)
	}
	return v
}

// send injects the items of a JSON list.
func (b *bench) send(input, list string) {
	b.Helper()
	b.inject(input, value.BatchOf(slices.Collect(b.parse(list).Items())...))
}

var benchStart = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// sendTimed injects a JSON list of [seconds, value], where the seconds since the start are the value's own time.
func (b *bench) sendTimed(input, list string) {
	b.Helper()
	var batch value.Batch
	for pair := range b.parse(list).Items() {
		first, _ := pair.Item(0)
		seconds, _ := first.AsNumber()
		v, _ := pair.Item(1)
		batch.AddAt(v, benchStart.Add(time.Duration(seconds*1000)*time.Millisecond).UnixNano())
	}
	b.inject(input, batch)
}

// sendWaited injects values that have waited through an outage, which began that many milliseconds after the start.
func (b *bench) sendWaited(since time.Duration, list string) {
	b.Helper()
	var batch value.Batch
	for v := range b.parse(list).Items() {
		batch.AddWaited(v, benchStart.Add(since*time.Millisecond).UnixNano())
	}
	b.inject(capsule.Default, batch)
}

func (b *bench) lose(count uint64) {
	b.Helper()
	var batch value.Batch
	batch.AddLost(count)
	b.inject(capsule.Default, batch)
}

func (b *bench) inject(input string, batch value.Batch) {
	b.Helper()
	if err := b.graph.Inject(b.Context(), terminal.End{Instance: "it", Terminal: input}, batch); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) pass(millis time.Duration) {
	time.Sleep(millis * time.Millisecond)
	if b.virtual {
		if err := b.graph.Advance(b.Context(), millis*time.Millisecond); err != nil {
			b.Fatal(err)
		}
	}
	synctest.Wait()
}

// take returns what an output has emitted since the last take.
func (b *bench) take(name string) (values []value.Value) {
	o := b.outputs[name]
	o.mu.Lock()
	defer o.mu.Unlock()
	values, o.values = o.values, nil
	return values
}

// want compares what an output has emitted with a JSON list. In it, "@01:02" is a time after the
// start, in minutes and seconds.
func (b *bench) want(name, list string) {
	b.Helper()
	got := value.List(b.take(name)...).String()
	got = startHour.ReplaceAllString(got, `"@$1"`)
	if got != list {
		b.Errorf("%s emitted, with virtual=%v:\n got %s\nwant %s", name, b.virtual, got, list)
	}
}

var startHour = regexp.MustCompile(`"2000-01-01T00:([0-9:.]+)Z"`)

// wantFailures checks the count so far, and a part of the last one's reason.
func (b *bench) wantFailures(count uint64, reason string) {
	b.Helper()
	got := b.graph.Failures()["it"]
	if got.Count != count || !strings.Contains(got.Reason, reason) {
		b.Errorf("%d failures, the last %q; want %d, %q", got.Count, got.Reason, count, reason)
	}
}
