package store

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"

	"github.com/sighost/sighost/plugins/sig-history/internal/codec"
	"github.com/sighost/sighost/sdk/value"
)

// Record is a signal or a gap. All times in this package are Unix milliseconds.
type Record struct {
	// Time is when the host observed the signal, and At its own time or 0.
	Time, At int64
	Value    value.Value
	// Gap, unless it is nil, makes this a gap, with no time or value.
	Gap *Gap
	// position counts a terminal's records, and never changes.
	position int64
}

// when returns a signal's own time, or else that of its observation.
func (r *Record) when() int64 { return cmp.Or(r.At, r.Time) }

// isRevised reports whether r replaces the signal before it with the same key and own time.
func (r *Record) isRevised() bool {
	if r.At == 0 {
		return false
	}
	mark, _ := r.Value.Field("revised")
	return mark == value.Bool(true)
}

// Gap stands for signals that are missing between two times, both included.
type Gap struct {
	From, To int64
	Reason   Reason
	// Lost counts the signals, if Reason is Lost.
	Lost value.Gap
}

// Reason is why signals are missing. Its numbers are stored.
type Reason uint8

// The reasons.
const (
	Lost     Reason = iota // before they reached the store
	Stopped                // the host was stopped
	Crashed                // the host ended without a stop
	Excluded               // the settings left the terminal out
	Evicted                // deleted to stay within the size limit
	Damaged                // stored, but not readable
	Waiting                // the host still holds them; this one is never stored
)

func (r Reason) String() string {
	return [...]string{"lost", "stopped", "crashed", "excluded", "evicted", "damaged", "waiting"}[r]
}

// newGap takes the times in either order, since the clock may have stepped back between them.
func newGap(reason Reason, from, to int64) Gap {
	return Gap{From: min(from, to), To: max(from, to), Reason: reason}
}

// extend makes g stand for other too.
func (g *Gap) extend(other Gap) {
	g.From, g.To = min(g.From, other.From), max(g.To, other.To)
	g.Lost = g.Lost.Plus(other.Lost)
}

// placedGap is a gap with its place among the records of a chunk or segment.
type placedGap struct {
	ordinal int
	Gap
}

// record takes the position of the chunk's or segment's first record.
func (g *placedGap) record(first int64) Record {
	return Record{Gap: &g.Gap, position: first + int64(g.ordinal)}
}

func appendGaps(dst []byte, gaps []placedGap) []byte {
	dst = codec.AppendCount(dst, len(gaps))
	for _, g := range gaps {
		inexact := 0
		if g.Lost.Inexact {
			inexact = 1
		}
		dst = codec.AppendCount(dst, g.ordinal)
		dst = codec.AppendCount(dst, int(g.Reason))
		dst = codec.AppendCount(dst, inexact)
		dst = binary.AppendVarint(dst, int64(g.Lost.Count))
		dst = binary.AppendVarint(dst, g.From)
		dst = binary.AppendVarint(dst, g.To-g.From)
	}
	return dst
}

// readGaps reads the gaps that lie among so many records.
func readGaps(r *codec.Reader, records int) []placedGap {
	gaps := make([]placedGap, r.Count(min(records, r.Len())))
	for i := range gaps {
		g := &gaps[i]
		g.ordinal = r.Count(records - 1)
		g.Reason = Reason(r.Count(int(Damaged)))
		g.Lost.Inexact = r.Count(1) == 1
		g.Lost.Count = uint64(r.Int())
		g.From = r.Int()
		g.To = g.From + r.Int()
	}
	return gaps
}

// span is the earliest and the latest of some times.
type span struct{ min, max int64 }

var emptySpan = span{math.MaxInt64, math.MinInt64}

func (s *span) include(from, to int64) { s.min, s.max = min(s.min, from), max(s.max, to) }

// unpack returns the one value that is packed, and whether there is just that. It points into packed.
func unpack(packed []byte) (v value.Value, whole bool) {
	batch, err := value.ParseBatch(packed)
	for signal := range batch.Borrowed() {
		v = signal.Value
	}
	return v, err == nil && batch.Len() == 1
}

const nanosPerMilli = 1e6

// chunk is consecutive records of a terminal, in memory. It is only appended to, so a copy of it is a snapshot.
type chunk struct {
	// first is the position of the first record.
	first   int64
	signals value.Batch
	gaps    []placedGap
	// times covers the records as they were observed, and whens by their own times where they have one.
	times, whens span
	// stamp is the time that a signal added now would have.
	stamp int64
}

func newChunk(first int64) chunk {
	return chunk{first: first, times: emptySpan, whens: emptySpan, stamp: math.MinInt64}
}

func (c *chunk) len() int { return c.signals.Len() + len(c.gaps) }

// size estimates the memory that c takes.
func (c *chunk) size() int { return 128 + len(c.signals.Packed()) + 48*len(c.gaps) }

func (c *chunk) addSignal(time, at int64, v value.Value) {
	if time != c.stamp {
		c.stamp = time
		c.signals.SetTime(time * nanosPerMilli)
	}
	c.signals.AddAt(v, at*nanosPerMilli)
	c.includeSignal(time, at)
}

func (c *chunk) includeSignal(time, at int64) {
	when := cmp.Or(at, time)
	c.times.include(time, time)
	c.whens.include(when, when)
}

func (c *chunk) includeGap(g *Gap) {
	c.times.include(g.From, g.To)
	c.whens.include(g.From, g.To)
}

func (c *chunk) addGap(g Gap) {
	c.gaps = append(c.gaps, placedGap{c.len(), g})
	c.includeGap(&g)
}

// join appends the chunk that follows c.
func (c *chunk) join(next chunk) {
	offset := c.len()
	for _, g := range next.gaps {
		c.gaps = append(c.gaps, placedGap{offset + g.ordinal, g.Gap})
	}
	c.signals.Append(next.signals)
	c.times.include(next.times.min, next.times.max)
	c.whens.include(next.whens.min, next.whens.max)
}

// records yields values that point into c.
func (c *chunk) records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		gaps, ordinal := c.gaps, 0
		for s := range c.signals.Borrowed() {
			for ; len(gaps) > 0 && gaps[0].ordinal == ordinal; ordinal++ {
				if !yield(gaps[0].record(c.first)) {
					return
				}
				gaps = gaps[1:]
			}
			if !yield(Record{Time: s.Time / nanosPerMilli, At: s.At / nanosPerMilli, Value: s.Value, position: c.first + int64(ordinal)}) {
				return
			}
			ordinal++
		}
		for i := range gaps {
			if !yield(gaps[i].record(c.first)) {
				return
			}
		}
	}
}
