package engine

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// stoppedPart of a service's own key says when it stopped, in Unix nanoseconds.
const stoppedPart = "stopped"

// Participant adds to the commits of all services, as the history's recorder and the alarm list do.
// The calls for one service do not overlap. Those with a record hold the commit lock, so they are in
// the order of the log, and must not block.
type Participant interface {
	// Reshape comes before each start and within each apply. There are no nodes once the service is gone.
	Reshape(service string, nodes []flow.Node, renamed map[string]string, r *state.Record)
	// Built is told of each new capsule before it is restored, and may return observers of its outputs.
	Built(service string, node flow.Node, built capsule.Capsule, ctx capsule.Context) map[string]flow.Observer
	// Cut moves what has been gathered from the service into its record.
	Cut(service string, r *state.Record)
	// Ended follows the last cut. If abandoned, the service has gone back to that, and what has been
	// gathered since must be dropped.
	Ended(service string, abandoned bool, r *state.Record)
}

// Join adds a participant. Call it before any start.
func (e *Engine) Join(p Participant) { e.participants = append(e.participants, p) }

// Commit commits at once what fill puts in a record, and waits for that. fill holds the commit lock.
func (e *Engine) Commit(ctx context.Context, fill func(*state.Record)) error {
	committed := make(chan struct{})
	e.commit(func(r *state.Record) {
		fill(r)
		r.Urgent = true
		r.OnCommit(func() { close(committed) })
	})
	return e.store.Wait(ctx, committed)
}

// awaitLog returns once all that is on its way into the log is committed.
func (e *Engine) awaitLog(ctx context.Context) error { return e.Commit(ctx, func(*state.Record) {}) }

func (e *Engine) commit(fill func(*state.Record)) {
	r := new(state.Record)
	e.commitMu.Lock()
	defer e.commitMu.Unlock()
	fill(r)
	if !r.Empty() || r.Awaited() {
		e.store.Commit(r)
	}
}

// Graph returns that of a service's current or last run, or nil. Its own goroutine may ask.
func (e *Engine) Graph(service string) *flow.Graph {
	if r := e.latest(service); r != nil {
		return r.graph
	}
	return nil
}

// Visit runs fn on the goroutine of a running service, between two signals.
func (e *Engine) Visit(ctx context.Context, service string, fn func()) error {
	r := e.running(service)
	if r == nil {
		return notRunning(service)
	}
	return r.graph.Visit(ctx, fn)
}

// reshaped tells the log and the participants which instances a service has from now on.
func (e *Engine) reshaped(service string, nodes []flow.Node, renamed map[string]string, r *state.Record) {
	r.Roster(service, nodes, renamed)
	e.shareProject(service, r)
	for _, p := range e.participants {
		p.Reshape(service, nodes, renamed, r)
	}
}

// ledger is what a run knows of its place in the log. The graph's goroutine owns it.
type ledger struct {
	keys    map[string]state.Key
	resumes map[string]bool
	users   map[string]state.QueueUser
	kept    bool
	// offsets has the sources' offsets for as long as the service has committed nothing else, and is
	// nil after that. So a service without state, sink or history writes nothing.
	offsets map[string]map[string]capsule.Part
}

func (l *ledger) enter(service string, nodes []flow.Node) {
	l.keys, l.resumes = map[string]state.Key{}, map[string]bool{}
	for _, node := range nodes {
		l.keys[node.Name] = state.KeyOf(service, node)
		if node.Type.Resumes {
			l.resumes[node.Name] = true
		}
	}
}

// cut makes one record of all that the service has done since the last.
func (r *run) cut(cut flow.Cut) {
	r.engine.commit(func(record *state.Record) {
		if cut.Kept != r.ledger.kept {
			r.ledger.kept = cut.Kept
			record.Keep(r.name, cut.Kept)
		}
		r.gather(record)
		record.Put(state.Key{Service: r.name}, cut.Queue)
		r.ledger.putChanges(cut.Changes, record)

		if record.Empty() && r.uncommitted.Load() == 0 {
			cut.Done(true)
			return
		}
		record.Urgent = cut.Urgent
		record.OnCommit(func() { cut.Done(true) })
		r.await(record)
	})
}

// gather adds what the sinks, the imports and the participants have for the log.
func (r *run) gather(record *state.Record) {
	for name, user := range r.ledger.users {
		user.Cut(r.ledger.keys[name], record)
	}
	for _, p := range r.engine.participants {
		p.Cut(r.name, record)
	}
}

// await has the run's next cuts wait for this record and all before it, also those that change nothing.
func (r *run) await(record *state.Record) {
	r.uncommitted.Add(1)
	record.OnCommit(func() { r.uncommitted.Add(-1) })
}

func (l *ledger) putChanges(changes []flow.Change, record *state.Record) {
	ofOthers := func(change flow.Change) bool { return !l.resumes[change.Instance] }
	if !record.Empty() || slices.ContainsFunc(changes, ofOthers) {
		l.putOffsets(record)
	}
	for _, change := range changes {
		record.Put(l.keys[change.Instance], l.holdOffsets(change))
	}
}

func isOffset(part capsule.Part) bool { return strings.HasPrefix(part.Name, capsule.OffsetPrefix) }

// holdOffsets returns the parts that are to be written now.
func (l *ledger) holdOffsets(change flow.Change) []capsule.Part {
	if l.offsets == nil {
		return change.Parts
	}
	held := l.offsets[change.Instance]
	if held == nil {
		held = map[string]capsule.Part{}
		l.offsets[change.Instance] = held
	}
	for _, part := range change.Parts {
		if part.Gone {
			delete(held, part.Name)
		} else if isOffset(part) {
			held[part.Name] = part
		}
	}
	return slices.DeleteFunc(change.Parts, isOffset)
}

func (l *ledger) putOffsets(record *state.Record) {
	for instance, held := range l.offsets {
		record.Put(l.keys[instance], slices.Collect(maps.Values(held)))
	}
	l.offsets = nil
}

// restore returns what the log has for an instance.
func (r *run) restore(node flow.Node) []capsule.Part {
	parts := r.engine.store.Parts(r.ledger.keys[node.Name])
	if r.ledger.offsets != nil && slices.ContainsFunc(parts, isOffset) { // Old ones must not linger.
		r.engine.commit(r.ledger.putOffsets)
	}
	return parts
}

// built gives a new capsule its queue, and the participants their observers.
func (r *run) built(node flow.Node, built capsule.Capsule, ctx capsule.Context) {
	if user, ok := built.(state.QueueUser); ok {
		q := r.engine.store.Queue(r.ledger.keys[node.Name])
		r.ledger.users[node.Name] = user
		r.queues.Store(node.Name, q)
		user.UseQueue(q)
	}
	observers := map[string][]flow.Observer{}
	for _, p := range r.engine.participants {
		for output, observer := range p.Built(r.name, node, built, ctx) {
			observers[output] = append(observers[output], observer)
		}
	}
	for output, list := range observers {
		r.engine.observe(r, terminal.Ref{Service: r.name, Instance: node.Name, Terminal: output, Dir: terminal.Out}, list)
	}
}

// applying is between the last cut of the old instances and the building of the new ones.
func (r *run) applying(nodes []flow.Node, renamed map[string]string) {
	before := map[string]flow.Node{}
	for _, node := range r.graph.Nodes() {
		before[node.Name] = node
	}
	for _, node := range nodes {
		if old, existed := before[node.Name]; existed && old.Same(node) {
			delete(before, node.Name)
		}
	}
	for name, node := range before {
		delete(r.ledger.users, name)
		r.queues.Delete(name)
		for _, output := range node.Type.Outputs {
			r.engine.observe(r, terminal.Ref{Service: r.name, Instance: name, Terminal: output, Dir: terminal.Out}, nil)
		}
	}
	r.engine.commit(func(record *state.Record) {
		if len(r.ledger.offsets) > 0 {
			r.ledger.putOffsets(record)
		}
		r.engine.reshaped(r.name, nodes, renamed, record)
		r.await(record)
	})
	r.ledger.enter(r.name, nodes)
	if !r.ledger.kept {
		r.discardBacklogs(func(h state.Holding) bool { return h.Aside })
	}
}

// discardBacklogs drops and counts what waits in a service that does not keep it.
func (r *run) discardBacklogs(ended func(state.Holding) bool) {
	holdings := r.engine.store.Holdings(r.name)
	r.engine.commit(func(record *state.Record) {
		for _, h := range holdings {
			if ended(h) {
				r.graph.Discard(h.Backlog)
				record.Drop(h.Key)
			}
		}
	})
}

// ended is called once the graph is done.
func (r *run) ended() {
	kept := r.keepsState()
	resumes := slices.ContainsFunc(r.graph.Nodes(), func(node flow.Node) bool { return node.Type.Resumes })
	r.engine.commit(func(record *state.Record) {
		abandoned := r.graph.Abandoned()
		if abandoned && !kept { // It has nothing to go back to.
			r.gather(record)
		}
		for _, p := range r.engine.participants {
			p.Ended(r.name, abandoned && kept, record)
		}
		if kept && resumes {
			record.Put(state.Key{Service: r.name}, []capsule.Part{{Name: stoppedPart, Value: value.Int(time.Now().UnixNano())}})
		}
	})
	if !kept {
		r.discardBacklogs(func(state.Holding) bool { return true })
		r.queues.Clear()
	}
}
