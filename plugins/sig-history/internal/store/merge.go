package store

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

const (
	// sortBytes bounds what a query holds in order to sort it, and sortedSize is a record's share beside its value.
	sortBytes  = 24 << 20
	sortedSize = 80
)

// Merge visits the records of several terminals that pass f, by time. Those of one time keep the
// order of the views and of their recording. A gap has the time at which it begins.
//
// It sorts one stretch of time after another, each as long as fits in memory.
func Merge(ctx context.Context, views []*View, f Filter, visit func(view int, r Record) error) error {
	return merge(ctx, views, f, f, visit)
}

// merge is Merge for a part f of a query, with the gaps that begin in that part.
func merge(ctx context.Context, views []*View, whole, f Filter, visit func(view int, r Record) error) error {
	s := sorter{whole: whole, filter: f, limit: sortBytes, evictedUntil: map[int]int64{}}
	return s.run(ctx, views, visit)
}

// place orders records.
type place struct {
	time     int64
	view     int
	position int64
}

// startOf returns the place before all records of a time.
func startOf(time int64) place { return place{time: time, view: -1} }

func (p place) compare(other place) int {
	if p.time != other.time {
		return cmp.Compare(p.time, other.time)
	}
	return cmp.Or(cmp.Compare(p.view, other.view), cmp.Compare(p.position, other.position))
}

type placed struct {
	place
	Record
}

// sortMemory is kept from one query to the next.
type sortMemory struct {
	held []placed
	// order has, after a sort, an entry for each record, whose low bits are its index in held.
	order []uint64
}

var sortMemories = sync.Pool{New: func() any { return new(sortMemory) }}

type sorter struct {
	whole, filter Filter
	limit         int
	// The present stretch is from the place from to before to. reading is the filter of the scan in progress.
	from, to place
	reading  Filter
	*sortMemory
	bytes int
	// evictedUntil has, by view, the end of the last gap for an eviction that was visited.
	evictedUntil map[int]int64
}

func (s *sorter) run(ctx context.Context, views []*View, visit func(view int, r Record) error) error {
	s.sortMemory = sortMemories.Get().(*sortMemory)
	defer sortMemories.Put(s.sortMemory)
	defer s.release()
	reader := new(segmentReader)
	s.from, s.to = startOf(s.filter.From), startOf(s.filter.To)
	for s.from.time < s.filter.To {
		for i, v := range views {
			shared := *v
			shared.reader = reader
			if err := s.gather(ctx, i, &shared); err != nil {
				return err
			}
		}
		s.sort()
		for i := range s.order {
			p := s.sorted(i)
			if p.Gap != nil && p.Gap.Reason == Evicted {
				s.evictedUntil[p.view] = p.Gap.To
			}
			if err := visit(p.view, p.Record); err != nil {
				return err
			}
		}
		s.from, s.to = s.to, startOf(s.nextEnd())
		s.release()
	}
	return nil
}

func (s *sorter) release() {
	clear(s.held)
	s.held, s.bytes = s.held[:0], 0
}

// nextEnd guesses how far the next stretch can reach, for it to fill half of the memory.
func (s *sorter) nextEnd() int64 {
	if s.bytes <= s.limit/16 {
		return s.filter.To
	}
	length := float64(s.to.time-s.sorted(0).time) * float64(s.limit/2) / float64(s.bytes)
	if length >= float64(s.filter.To-s.to.time) {
		return s.filter.To
	}
	return s.to.time + int64(length) + 1
}

func (s *sorter) gather(ctx context.Context, view int, v *View) error {
	whole := v.settle(s.whole)
	s.reading = s.filter
	s.reading.From = s.from.time
	s.reading = v.settle(s.reading)
	s.endAt(s.to)
	return v.scan(ctx, &s.reading, nil, func(r Record) error {
		if r.Gap != nil {
			s.addGap(view, &whole, r)
			return nil
		}
		at := place{s.filter.TimeOf(&r), view, r.position}
		if !s.isWithin(at) {
			return nil
		}
		passes, err := s.reading.passes(&r)
		if passes {
			r.Value = r.Value.Clone()
			s.add(at, r)
		}
		return err
	})
}

func (s *sorter) isWithin(p place) bool { return p.compare(s.from) >= 0 && p.compare(s.to) < 0 }

func (s *sorter) endAt(to place) {
	s.to, s.reading.To = to, to.time
	if to != startOf(to.time) {
		s.reading.To++
	}
}

func (s *sorter) addGap(view int, whole *Filter, r Record) {
	gap, within := whole.cut(*r.Gap)
	at := place{gap.From, view, r.position}
	if gap.Reason == Evicted && at.compare(s.from) < 0 && gap.To > max(s.evictedUntil[view], s.from.time) {
		// The eviction has overtaken this query.
		gap.From, at.time = s.from.time, s.from.time+1
	}
	if within && s.isWithin(at) {
		s.add(at, Record{Gap: &gap})
	}
}

// add ends the stretch sooner if it does not fit.
func (s *sorter) add(at place, r Record) {
	s.held = append(s.held, placed{at, r})
	s.bytes += sortedSize + r.Value.Size()
	if s.bytes <= s.limit {
		return
	}
	s.sort()
	for i := len(s.order) - 1; s.bytes > s.limit/2 && i > 0; i-- {
		last := s.sorted(i)
		s.endAt(last.place)
		s.bytes -= sortedSize + last.Value.Size()
	}
	s.held = slices.DeleteFunc(s.held, func(p placed) bool { return !s.isWithin(p.place) })
}

// indexBits is enough for the records that fit in sortBytes, and leaves 45 for the 585 years that signals' times span.
const indexBits = 19

// sort fills order. Sorting plain numbers by time first is several times as fast as comparing places.
func (s *sorter) sort() {
	s.order = s.order[:0]
	for i := range s.held {
		const earliest = -1 << (63 - indexBits)
		s.order = append(s.order, uint64(s.held[i].time-earliest)<<indexBits|uint64(i))
	}
	slices.Sort(s.order)
	byPlace := func(a, b uint64) int { return s.held[a%(1<<indexBits)].compare(s.held[b%(1<<indexBits)].place) }
	for start, end := 0, 0; start < len(s.order); start = end {
		for end < len(s.order) && s.order[end]>>indexBits == s.order[start]>>indexBits {
			end++
		}
		if end-start > 1 {
			slices.SortFunc(s.order[start:end], byPlace)
		}
	}
}

func (s *sorter) sorted(i int) *placed { return &s.held[s.order[i]%(1<<indexBits)] }
