package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/export"
)

// Forever is the end of a span that has none.
const Forever = export.Forever

// Filter selects signals. Gaps are selected by time alone, since nobody knows what they hide.
type Filter struct {
	// The span is from From to before To.
	From, To int64
	// Observed has the span and the order go by the time of observation, also for signals with their own.
	Observed bool
	// Key, unless it is nil, is the one key to read.
	Key *string
	// Where, unless it is nil, is a condition. Its error ends the query.
	Where export.Condition

	// These are set by [View.settle].
	byOwnTime bool
	horizon   int64
}

// TimeOf returns the time by which f selects a signal.
func (f *Filter) TimeOf(r *Record) int64 {
	if f.Observed {
		return r.Time
	}
	return r.when()
}

func (f *Filter) covers(time int64) bool { return time >= f.From && time < f.To }

func (f *Filter) overlaps(times span) bool { return times.max >= f.From && times.min < f.To }

func (f *Filter) wants(key string) bool { return f.Key == nil || *f.Key == key }

// passes reports whether a signal is kept, lies in the span and meets the condition.
func (f *Filter) passes(r *Record) (bool, error) {
	if r.Time < f.horizon || !f.covers(f.TimeOf(r)) {
		return false, nil
	}
	if f.Where == nil {
		return true, nil
	}
	return f.Where(r.Value, r.when())
}

// cut returns what is kept of a gap within the span, and whether that is anything.
func (f *Filter) cut(g Gap) (Gap, bool) {
	g.From, g.To = max(g.From, f.From, f.horizon), min(g.To, f.To)
	return g, g.From <= g.To && g.From < f.To
}

// apply returns a visitor that passes on the signals that pass, and the gaps as they are cut.
func (f *Filter) apply(visit func(Record) error) func(Record) error {
	return func(r Record) error {
		if r.Gap != nil {
			gap, within := f.cut(*r.Gap)
			if !within {
				return nil
			}
			return visit(Record{Gap: &gap})
		}
		passes, err := f.passes(&r)
		if !passes {
			return err
		}
		return visit(r)
	}
}

// View is a terminal's history at one moment. It holds no lock and no transaction, and follows records
// by position, so merges meanwhile do it no harm. One goroutine at a time may use it.
type View struct {
	db     *database
	sealed sealedState
	// head ends with the gaps that are not yet among the records.
	head []chunk
	// lastTime is that of the terminal's newest signal, and newest that of the whole store's.
	lastTime, newest int64
	// horizon is the time of observation before which nothing is kept.
	horizon  int64
	ownTimes bool
	// Only the records at the positions from start to before end are read.
	start, end int64
	reader     *segmentReader
}

// Has reports whether a terminal has any record.
func (s *Store) Has(ref terminal.Ref) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.series[ref] != nil
}

// View returns the history of a terminal.
func (s *Store) View(ref terminal.Ref) *View {
	s.mu.Lock()
	defer s.mu.Unlock()
	series := s.series[ref]
	if series == nil {
		series = s.newSeries(ref)
	}
	unplaced := newChunk(series.end())
	if series.pending.Lost.Count > 0 {
		unplaced.addGap(series.pending)
	}
	for _, gap := range s.runs.outages(ref, series.progress, s.now()) {
		unplaced.addGap(gap)
	}
	head := append(slices.Clone(series.head), unplaced)
	return &View{
		db: s.db, sealed: series.sealed, head: head, lastTime: series.lastTime, newest: cmp.Or(s.newest, s.previous.since), horizon: s.horizon(series.keep),
		ownTimes: series.sealed.ownTimes || slices.ContainsFunc(head, func(c chunk) bool { return c.signals.HasOwnTimes() }),
		end:      unplaced.first + int64(unplaced.len()), reader: new(segmentReader),
	}
}

// Lacks adds a gap for what the host still holds, which is all after the last signal that has arrived.
func (v *View) Lacks(until int64) {
	unplaced := &v.head[len(v.head)-1]
	unplaced.addGap(newGap(Waiting, v.newest, until))
	v.end++
}

// settle fits a filter to the view.
func (v *View) settle(f Filter) Filter {
	f.byOwnTime, f.horizon = v.ownTimes && !f.Observed, v.horizon
	if !f.byOwnTime {
		f.From = max(f.From, v.horizon)
	}
	return f
}

// Records visits the signals and gaps that pass f: by their own times if the terminal has had any and
// f goes by them, and otherwise in the order of their recording. A gap is cut to the span. A value
// is good only during its visit.
func (v *View) Records(ctx context.Context, f Filter, visit func(Record) error) error {
	f = v.settle(f)
	if f.byOwnTime {
		return Merge(ctx, []*View{v}, f, func(_ int, r Record) error { return visit(r) })
	}
	return v.scan(ctx, &f, nil, f.apply(visit))
}

// scan visits the records of f's key that may be in its span, which may shrink meanwhile. They come in
// the order of their recording, unless f goes by own time. If there is a window, that sums up what it can unseen.
func (v *View) scan(ctx context.Context, f *Filter, w *window, visit func(Record) error) error {
	if f.From >= f.To {
		return nil
	}
	c := cursor{view: v, filter: f, window: w, position: v.start, end: min(v.end, v.sealed.end)}
	for c.position < c.end {
		if err := c.advance(ctx, visit); err != nil {
			return err
		}
	}
	return v.scanHead(ctx, f, visit)
}

func (v *View) scanHead(ctx context.Context, f *Filter, visit func(Record) error) error {
	for i := range v.head {
		c := &v.head[i]
		times := c.times
		if f.byOwnTime {
			times = c.whens
		}
		if !f.overlaps(times) || c.first >= v.end || c.first+int64(c.len()) <= v.start {
			continue
		}
		for r := range c.records() {
			otherKey := r.Gap == nil && f.Key != nil && block.KeyOf(r.Value) != *f.Key
			if otherKey || r.position < v.start || r.position >= v.end {
				continue
			}
			if err := visit(r); err != nil {
				return err
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
