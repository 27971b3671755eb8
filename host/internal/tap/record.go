package tap

import (
	"iter"
	"slices"

	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
	"github.com/sighost/sighost/sdk/x/wire"
)

// maxGathered is how much of one terminal may wait for its service's next cut.
const maxGathered = 16 << 20

// recording puts what some outputs emit into a queue of the commit log, for a follower or an import.
// It gets the times that taps get. The hub's lock guards it.
type recording struct {
	key   state.Key
	wants func(terminal.Ref) bool
	// urgent says that its reader waits for each signal.
	urgent bool
	// bound keeps the queue within its limit. It is called after each commit that has added to it.
	bound     func(key state.Key, exporter *flow.Graph)
	recorders map[terminal.Ref]*recorder
}

// recorder is one output's part in a recording. The observer's lock guards its spool.
type recorder struct {
	recording *recording
	observer  *observer
	ref       terminal.Ref
	spool     wire.Spool
	graph     *flow.Graph // nil until the first signal after a cut
}

func (r *recorder) add(time int64, v value.Value) {
	if v.Size() <= value.MaxWireSize {
		r.spool.Add("", time, v)
	} else {
		r.spool.AddGap("", value.Gap{Count: 1})
	}
	r.added()
}

func (r *recorder) addBatch(time int64, piece value.Batch) {
	r.spool.AddBatch("", time, piece)
	r.added()
}

func (r *recorder) added() {
	if r.graph == nil {
		r.graph = r.observer.hub.terminals.Graph(r.ref.Service)
		if r.recording.urgent {
			r.graph.Hurry()
		}
	}
	if r.spool.Size() >= maxGathered {
		r.graph.Relieve()
	}
}

// take also returns the graph that has emitted the runs. Its service may be deleted before they are committed.
func (r *recorder) take() (runs []wire.Run, from *flow.Graph) {
	r.observer.mu.Lock()
	defer r.observer.mu.Unlock()
	for !r.spool.Empty() {
		runs = append(runs, r.spool.Take())
	}
	from, r.graph = r.graph, nil
	return runs, from
}

// uncut returns the graph whose next cut will take the spool, or nil if that is empty.
func (r *recorder) uncut() *flow.Graph {
	r.observer.mu.Lock()
	defer r.observer.mu.Unlock()
	return r.graph
}

// record begins a recording, or changes the one of that key without a signal lost in between.
func (h *Hub) record(next *recording) {
	h.mu.Lock()
	defer h.mu.Unlock()
	current := h.recordings[next.key]
	if current == nil {
		current, next.recorders = next, map[terminal.Ref]*recorder{}
		h.recordings[next.key] = next
	}
	current.wants = next.wants
	for ref, r := range current.recorders {
		if !current.wants(ref) {
			h.removeRecorder(r)
		}
	}
	h.addRecorders(current, slices.Values(h.terminals.Terminals()))
}

// endRecording needs the lock, as do the two below.
func (h *Hub) endRecording(ended *recording) {
	delete(h.recordings, ended.key)
	for _, r := range ended.recorders {
		h.removeRecorder(r)
	}
}

func (h *Hub) addRecorders(to *recording, terminals iter.Seq[terminal.Ref]) {
	for ref := range terminals {
		if ref.Dir != terminal.Out || to.recorders[ref] != nil || !to.wants(ref) {
			continue
		}
		r := &recorder{recording: to, ref: ref}
		to.recorders[ref] = r
		h.recorders[ref.Service] = append(h.recorders[ref.Service], r)
		h.change(ref, func(o *observer) { r.observer, o.recorders = o, append(o.recorders, r) })
	}
}

func (h *Hub) removeRecorder(r *recorder) {
	isIt := func(other *recorder) bool { return other == r }
	delete(r.recording.recorders, r.ref)
	h.recorders[r.ref.Service] = slices.DeleteFunc(h.recorders[r.ref.Service], isIt)
	if len(h.recorders[r.ref.Service]) == 0 {
		delete(h.recorders, r.ref.Service)
	}
	h.change(r.ref, func(o *observer) { o.recorders = slices.DeleteFunc(o.recorders, isIt) })
}

// Cut is the hub's part in a service's commit. With Reshape, Built and Ended, it makes the hub an engine.Participant.
func (h *Hub) Cut(service string, record *state.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var grown []*recording
	for _, r := range h.recorders[service] {
		runs, exporter := r.take()
		for _, run := range runs {
			record.Append(r.recording.key, r.ref.String(), run.Signals)
		}
		if len(runs) > 0 && !slices.Contains(grown, r.recording) {
			grown = append(grown, r.recording)
			bound, key := r.recording.bound, r.recording.key
			record.OnCommit(func() { bound(key, exporter) })
		}
	}
}

// Ended puts a gap in the place of what was abandoned. Sources that resume emit theirs again.
func (h *Hub) Ended(service string, abandoned bool, record *state.Record) {
	if !abandoned {
		h.Cut(service, record) // The instances' last words.
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.recorders[service] {
		var lost value.Gap
		runs, _ := r.take()
		for _, run := range runs {
			lost = lost.Plus(run.Signals.Gap()).Plus(value.Gap{Count: uint64(run.Signals.Len()), Inexact: true})
		}
		if lost.Count > 0 {
			var gap value.Batch
			gap.AddGap(lost)
			record.Append(r.recording.key, r.ref.String(), gap)
		}
	}
}

// Built has nothing to observe: recorders go by the names of terminals.
func (h *Hub) Built(string, flow.Node, capsule.Capsule, capsule.Context) map[string]flow.Observer {
	return nil
}
