package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
)

// windowRows is about how many rows a query by steps holds at a time.
const windowRows = 16384

// Step sums up the signals of one key in one step, or is a gap.
type Step struct {
	// Time is the start of the step, a multiple of its length.
	Time int64
	Key  string
	block.Totals
	Gap *Gap
}

// Steps visits the steps that have signals, and the gaps, by time and key. keys is about how many there are.
//
// It works through the span in windows, since after a clock has stepped back any segment may add to any step.
func (v *View) Steps(ctx context.Context, f Filter, length int64, keys int, visit func(*Step) error) error {
	f.From = max(f.From, v.horizon)
	windowLength := length * int64(max(windowRows/max(keys, 1), 1))
	for from := f.From; from < f.To; {
		w := window{view: v, filter: f, whole: f, length: length, rows: map[stepID]*Step{}, gaps: map[gapID]*Step{}}
		w.filter.From, w.filter.To = from, min(f.To, floor(from, length)+windowLength)
		if err := w.gather(ctx); err != nil {
			return err
		}
		for _, step := range w.sorted() {
			if err := visit(step); err != nil {
				return err
			}
		}
		from = w.filter.To
	}
	return nil
}

func floor(time, length int64) int64 { return time - (time%length+length)%length }

type stepID struct {
	time int64
	key  string
}

// gapID makes one gap of those that begin in the same step for the same reason.
type gapID struct {
	time   int64
	reason Reason
}

// window gathers the steps of a part of the span.
type window struct {
	view          *View
	filter, whole Filter
	length        int64
	rows          map[stepID]*Step
	gaps          map[gapID]*Step
	recent        *Step
}

func (w *window) gather(ctx context.Context) error {
	addSignal := w.filter.apply(func(r Record) error {
		w.row(r.Time, block.KeyOf(r.Value)).Add(r.Value)
		return nil
	})
	add := func(r Record) error {
		if r.Gap == nil {
			return addSignal(r)
		}
		w.addGap(*r.Gap)
		return nil
	}
	if w.filter.Where != nil {
		return w.view.scan(ctx, &w.filter, 0, nil, add)
	}
	return w.view.scan(ctx, &w.filter, w.length, w.addSegment, add)
}

func (w *window) row(time int64, key string) *Step {
	id := stepID{floor(time, w.length), key}
	if w.recent != nil && w.recent.Time == id.time && w.recent.Key == key {
		return w.recent
	}
	if w.rows[id] == nil {
		id.key = strings.Clone(key)
		w.rows[id] = &Step{Time: id.time, Key: id.key}
	}
	w.recent = w.rows[id]
	return w.recent
}

// addGap takes a gap in the window where it begins.
func (w *window) addGap(gap Gap) {
	gap.From, gap.To = max(gap.From, w.whole.From), min(gap.To, w.whole.To)
	if gap.From > gap.To || gap.From < w.filter.From || gap.From >= w.filter.To {
		return
	}
	id := gapID{floor(gap.From, w.length), gap.Reason}
	if known := w.gaps[id]; known != nil {
		known.Gap.extend(gap)
	} else {
		w.gaps[id] = &Step{Time: id.time, Gap: &gap}
	}
}

func (w *window) wants(key string) bool { return w.filter.Key == nil || *w.filter.Key == key }

func (w *window) addSegment(s *segment) error {
	gaps, err := s.parseGaps()
	if err != nil {
		return err
	}
	for _, gap := range gaps {
		w.addGap(gap.Gap)
	}
	for _, stored := range s.blocks {
		if stored.data == nil {
			err = w.addSummary(s.times.min, stored.summary)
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
	summary, err := block.ParseSummary(stored)
	if err != nil {
		return err
	}
	for _, totals := range summary {
		if w.wants(totals.Key) {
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
		if !w.wants(group.Key) {
			continue
		}
		times := b.Times[:group.End]
		for start := group.Start; start < len(times); {
			step := floor(times[start], w.length)
			from, to := max(step, w.filter.From), min(step+w.length, w.filter.To)
			end := start
			for end < len(times) && times[end] >= from && times[end] < to {
				end++
			}
			if end > start {
				w.row(step, group.Key).AddRows(b, start, end)
			}
			start = max(end, start+1)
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
