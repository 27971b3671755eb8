package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
)

// windowRows is about how many rows a query by steps holds at a time.
const windowRows = 16384

// Step sums up the signals of one key in one step, or is a gap.
type Step struct {
	// Time is the start of the step.
	Time int64
	Key  string
	block.Totals
	Gap *Gap
}

// Grid returns the step that holds a time. Its end is the start of the next.
type Grid func(time int64) (start, end int64)

// Every returns steps that begin at the multiples of their length.
func Every(length int64) Grid {
	return func(time int64) (start, end int64) {
		start = time - (time%length+length)%length
		return start, start + length
	}
}

// Steps visits the steps that have signals, and the gaps, by time and key. keys is about how many there are.
//
// It works through the span in windows, since any segment may add to any step.
func (v *View) Steps(ctx context.Context, f Filter, grid Grid, keys int, visit func(*Step) error) error {
	f = v.settle(f)
	w := window{view: v, filter: f, whole: f, evictedUntil: math.MinInt64}
	for from := f.From; from < f.To; {
		w.stretch(grid, from, windowRows/max(keys, 1))
		err := w.gather(ctx)
		if errors.Is(err, errRevised) {
			err = w.gatherRevised(ctx)
		}
		if err != nil {
			return err
		}
		for _, step := range w.sorted() {
			if step.Gap != nil && step.Gap.Reason == Evicted {
				w.evictedUntil = step.Gap.To
			}
			if err := visit(step); err != nil {
				return err
			}
		}
		from = w.filter.To
	}
	return nil
}

type stepID struct {
	time int64
	key  string
}

// gapID makes one gap of those that begin in the same step for the same reason.
type gapID struct {
	time   int64
	reason Reason
}

// window gathers the steps of a part of the span. They follow origin, and have one length.
type window struct {
	view           *View
	filter, whole  Filter
	origin, length int64
	rows           map[stepID]*Step
	gaps           map[gapID]*Step
	recent         *Step
	// evictedUntil is the end of the last gap for an eviction that an earlier window has had.
	evictedUntil int64
}

// stretch has the window cover at least one step from a time on, and up to most.
func (w *window) stretch(grid Grid, from int64, most int) {
	start, end := grid(from)
	w.origin, w.length = start, end-start
	for steps := 1; steps < most && end < w.whole.To; steps++ {
		_, next := grid(end)
		if next-end != w.length {
			break
		}
		end = next
	}
	w.filter.From, w.filter.To = from, min(end, w.whole.To)
}

// stepOf takes a time within the window.
func (w *window) stepOf(time int64) int64 { return time - (time-w.origin)%w.length }

func (w *window) reset() { w.rows, w.gaps, w.recent = map[stepID]*Step{}, map[gapID]*Step{}, nil }

// errRevised says that the signals of a window cannot be summed up in any order.
var errRevised = errors.New("a signal replaces another")

func (w *window) gather(ctx context.Context) error {
	w.reset()
	add := func(r Record) error {
		if w.filter.byOwnTime && r.isRevised() {
			return errRevised
		}
		return w.add(&r)
	}
	if w.filter.Where != nil {
		return w.view.scan(ctx, &w.filter, nil, add)
	}
	return w.view.scan(ctx, &w.filter, w, add)
}

// gatherRevised goes through the signals by time, and holds each back while a revision may follow it.
func (w *window) gatherRevised(ctx context.Context) error {
	w.reset()
	held, heldTime := map[string]Record{}, int64(0)
	release := func() (err error) {
		for _, r := range held {
			err = cmp.Or(err, w.add(&r))
		}
		clear(held)
		return err
	}
	all := w.filter
	all.Where = nil // A revision replaces a signal also if only that one meets the condition.
	err := merge(ctx, []*View{w.view}, w.whole, all, func(_ int, r Record) error {
		if r.Gap != nil {
			return w.add(&r)
		}
		if r.when() != heldTime {
			if err := release(); err != nil {
				return err
			}
		}
		key := block.KeyOf(r.Value)
		before, isHeld := held[key]
		held[key], heldTime = r, r.when()
		if isHeld && !r.isRevised() {
			return w.add(&before)
		}
		return nil
	})
	return cmp.Or(err, release())
}

func (w *window) add(r *Record) error {
	if r.Gap != nil {
		w.addGap(*r.Gap)
		return nil
	}
	passes, err := w.filter.passes(r)
	if passes {
		time := w.filter.TimeOf(r)
		w.row(time, block.KeyOf(r.Value)).Add(r.Value, time)
	}
	return err
}

func (w *window) row(time int64, key string) *Step {
	id := stepID{w.stepOf(time), key}
	if w.recent != nil && w.recent.Time == id.time && w.recent.Key == key {
		return w.recent
	}
	row := w.rows[id]
	if row == nil {
		id.key = strings.Clone(key)
		row = &Step{Time: id.time, Key: id.key, Totals: block.Totals{ByTime: w.filter.byOwnTime}}
		if w.recent != nil {
			row.Fields = make([]block.Field, 0, len(w.recent.Fields))
		}
		w.rows[id] = row
	}
	w.recent = row
	return row
}

// addGap takes a gap in the window where it begins.
func (w *window) addGap(gap Gap) {
	gap, within := w.whole.cut(gap)
	if gap.Reason == Evicted {
		// The eviction may have overtaken this query.
		gap.From = max(gap.From, w.filter.From)
		within = within && gap.To > w.evictedUntil && gap.To >= gap.From
	}
	if !within || !w.filter.covers(gap.From) {
		return
	}
	id := gapID{w.stepOf(gap.From), gap.Reason}
	if known := w.gaps[id]; known != nil {
		known.Gap.extend(gap)
	} else {
		w.gaps[id] = &Step{Time: id.time, Gap: &gap}
	}
}

func (w *window) addPiece(p *piece) error {
	if p.revised {
		return errRevised
	}
	gaps, err := p.parseGaps()
	if err != nil {
		return err
	}
	for _, gap := range gaps {
		w.addGap(gap.Gap)
	}
	for _, stored := range p.blocks {
		if stored.data == nil {
			err = w.addSummary(p.span.min, stored.summary)
		} else {
			err = w.addBlock(stored.data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *window) addSummary(time int64, stored []byte) error {
	summary, err := block.ParseSummary(stored, w.filter.byOwnTime)
	if err != nil {
		return err
	}
	for _, totals := range summary {
		if w.filter.wants(totals.Key) {
			w.row(time, totals.Key).Merge(totals.Totals)
		}
	}
	return nil
}

func (w *window) addBlock(stored []byte) error {
	b := &w.view.reader.block
	if err := b.Decode(stored); err != nil {
		return err
	}
	for _, group := range b.Groups {
		if !w.filter.wants(group.Key) {
			continue
		}
		times := b.Times[:group.End]
		for start := group.Start; start < len(times); {
			end := start + 1
			if w.filter.covers(times[start]) {
				to := min(w.stepOf(times[start])+w.length, w.filter.To)
				for end < len(times) && times[end] >= times[end-1] && times[end] < to {
					end++
				}
				w.row(times[start], group.Key).AddRows(b, start, end)
			}
			start = end
		}
	}
	return nil
}

// sorted puts a gap after the rows of the step in which it begins.
func (w *window) sorted() []*Step {
	steps := slices.AppendSeq(slices.Collect(maps.Values(w.rows)), maps.Values(w.gaps))
	slices.SortFunc(steps, func(a, b *Step) int {
		switch {
		case a.Time != b.Time:
			return cmp.Compare(a.Time, b.Time)
		case a.Gap == nil && b.Gap == nil:
			return strings.Compare(a.Key, b.Key)
		case a.Gap == nil:
			return -1
		case b.Gap == nil:
			return 1
		default:
			return cmp.Or(cmp.Compare(a.Gap.From, b.Gap.From), cmp.Compare(a.Gap.Reason, b.Gap.Reason))
		}
	})
	return steps
}
