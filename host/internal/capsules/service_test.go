package capsules_test

import (
	"context"
	"fmt"
	"time"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

type stage struct{ name, typeName, from, properties string }

// service runs linked instances on the virtual clock, and records the default output of each.
type service struct {
	rapid.TB
	graph   *flow.Graph
	nodes   []flow.Node
	links   []terminal.Link
	now     time.Time
	outputs map[string]*output
	list    alarmList
}

// startService returns one whose first stage takes what is sent. The caller stops it.
func startService(t rapid.TB, start time.Time, stages ...stage) *service {
	t.Helper()
	s := &service{TB: t, now: start, outputs: map[string]*output{}}
	for _, stage := range stages {
		node, err := configure(stage.typeName, stage.properties)
		s.must(err)
		node.Name = stage.name
		s.nodes = append(s.nodes, node)
		if stage.from != "" {
			s.links = append(s.links, terminal.Link{From: terminal.End{Instance: stage.from, Terminal: d}, To: terminal.End{Instance: stage.name, Terminal: d}})
		}
	}
	var err error
	s.graph, err = flow.New(flow.Spec{Service: "test", Nodes: s.nodes, Links: s.links, Start: start, OnBuild: func(_ flow.Node, it capsule.Capsule, _ capsule.Context) {
		if judge, ok := it.(capsule.Judge); ok {
			judge.ReportTo(&s.list)
		}
	}})
	s.must(err)
	s.must(s.graph.Start(context.Background()))
	return s
}

func (s *service) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *service) stop() { s.graph.Stop(time.Minute) }

func (s *service) watch(names ...string) {
	for _, name := range names {
		s.outputs[name] = &output{}
		s.graph.Watch(terminal.End{Instance: name, Terminal: d}, terminal.Out, []flow.Observer{s.outputs[name]})
	}
}

func (s *service) send(values ...value.Value) {
	s.must(s.graph.Inject(context.Background(), terminal.End{Instance: s.nodes[0].Name, Terminal: d}, value.BatchOf(values...)))
}

func (s *service) passUntil(t time.Time) {
	s.must(s.graph.Advance(context.Background(), t.Sub(s.now)))
	s.now = t
}

// rebuild has each instance hand its state to a successor.
func (s *service) rebuild() {
	s.nodes = append([]flow.Node(nil), s.nodes...)
	for i := range s.nodes {
		s.nodes[i].Revision++
	}
	_, err := s.graph.Apply(s.nodes, s.links, time.Minute)
	s.must(err)
}

// emitted is a signal, and its own time if it has one.
type emitted struct {
	value.Value
	at string
}

func (e emitted) text(field string) string {
	v, _ := e.Field(field)
	if text, isText := v.AsString(); isText {
		return text
	}
	return v.String()
}

func (s *service) emitted(name string) (all []emitted) {
	for _, v := range s.outputs[name].values {
		e := emitted{Value: v}
		if at, isTimed := v.Item(0); isTimed {
			e.at, _ = at.AsString()
			e.Value, _ = v.Item(1)
		}
		all = append(all, e)
	}
	return all
}

// changes returns each key's alarm signals, as change writes them.
func (s *service) changes(name string) map[string][]string {
	byKey := map[string][]string{}
	for _, e := range s.emitted(name) {
		byKey[e.text("key")] = append(byKey[e.text("key")], fmt.Sprint(e.text("state"), " since ", e.text("since"), " at ", e.at))
	}
	return byKey
}

func change(raised bool, since, at time.Time) string {
	return fmt.Sprint(raised, " since ", timeText(since), " at ", timeText(at))
}

func timeText(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// lastSummaries returns, for each key and start, the fields of the last summary. Each after the first must be revised.
func (s *service) lastSummaries(name string, fields ...string) map[string]map[string]string {
	byKey := map[string]map[string]string{}
	for _, e := range s.emitted(name) {
		key, start := e.text("key"), e.text("start")
		if byKey[key] == nil {
			byKey[key] = map[string]string{}
		}
		if _, again := byKey[key][start]; again != (e.text("revised") == "true") {
			s.Fatalf("%s emitted %s, after %q", name, e, byKey[key][start])
		}
		var figures []any
		for _, field := range fields {
			v, _ := e.Field(field)
			number, _ := v.AsNumber()
			figures = append(figures, number)
		}
		byKey[key][start] = fmt.Sprint(figures...)
	}
	return byKey
}

// liveAlarm works out one key's changes from its true readings, with nothing of the capsule's.
type liveAlarm struct {
	raiseFor, clearFor time.Duration
	raised             bool
	pending            time.Time
	changes            []string
}

func (a *liveAlarm) due() time.Time {
	if a.raised {
		return a.pending.Add(a.clearFor)
	}
	return a.pending.Add(a.raiseFor)
}

func (a *liveAlarm) passUntil(t time.Time) {
	if !a.pending.IsZero() && !a.due().After(t) {
		a.changes = append(a.changes, change(!a.raised, a.pending, a.due()))
		a.raised, a.pending = !a.raised, time.Time{}
	}
}

func (a *liveAlarm) read(t time.Time, high bool) {
	a.passUntil(t)
	if high == a.raised {
		a.pending = time.Time{}
	} else if a.pending.IsZero() {
		a.pending = t
	}
	a.passUntil(t)
	if len(a.changes) == 0 {
		a.changes = append(a.changes, change(false, t, t))
	}
}
