package capsules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// pastPrefix begins the name of a part that holds one pastRecord: past:AT:SOURCE:KEY. Each has a part of
// its own, so that a commit costs what has changed, however much is kept for revision.
const pastPrefix = "past:"

// pastRecord is a closed window, or a summary that counts in a window. A summary has only statistics.
type pastRecord struct {
	key    *windowKey
	at     int64  // the window's start, or the last moment that the summary covers, in Unix nanoseconds
	source uint64 // 0 for a window
	tally
	lost    uint64
	emitted bool
	dirty   bool // it has changed since it was emitted
	change  capsule.ChangeSlot
}

func findRecord(records []*pastRecord, at int64, source uint64) (place int, found bool) {
	if len(records) == 0 || records[len(records)-1].at < at { // As for every signal that is in order.
		return len(records), false
	}
	return slices.BinarySearchFunc(records, &pastRecord{at: at, source: source}, compareRecords)
}

func compareRecords(a, b *pastRecord) int {
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.source, b.source))
}

func (r *pastRecord) name() string {
	return pastPrefix + strconv.FormatInt(r.at, 10) + ":" + strconv.FormatUint(r.source, 16) + ":" + r.key.Text()
}

// pastStore knows which records the next snapshot must hold.
type pastStore struct{ capsule.ChangeSet[*pastRecord] }

func (s *pastStore) changed(r *pastRecord) { s.Changed(r, &r.change) }

func (s *pastStore) dropFirst(records *[]*pastRecord) *pastRecord {
	r := (*records)[0]
	(*records)[0] = nil
	*records = (*records)[1:]
	s.Dropped(r.name(), &r.change)
	return r
}

func (w *window) TakeChanges(limit int) (changed []capsule.Part, more bool) {
	changed, more = w.Keyed.TakeChanges(limit)
	past, morePast := w.past.Take(limit, (*pastRecord).part)
	return append(changed, past...), more || morePast
}

func (w *window) Parts() []capsule.Part {
	parts := w.Keyed.Parts()
	for k := range w.All() {
		if t := k.State.timed; t != nil {
			for _, r := range slices.Concat(t.windows, t.summaries) {
				parts = append(parts, r.part())
			}
		}
	}
	return parts
}

// The flags of a saved record.
const (
	pastEmitted = 1 << iota
	pastDirty
	pastPartial
	pastUncertain
)

// part returns [count, min, max, sum, scaled sum, length in nanoseconds, lost, flags].
func (r *pastRecord) part() capsule.Part {
	var flags int64
	for bit, set := range [...]bool{r.emitted, r.dirty, r.cut, r.uncertain} {
		if set {
			flags |= 1 << bit
		}
	}
	return capsule.Part{Name: r.name(), Value: value.List(
		value.Int(r.count), r.min, r.max, value.Double(r.sum), value.Double(r.scaledSum),
		value.Int(int64(r.end.Sub(r.start))), value.Int(int64(r.lost)), value.Int(flags),
	)}
}

func (w *window) RestoreParts(parts []capsule.Part) error {
	err := w.Keyed.RestoreParts(parts)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if part.Gone || !strings.HasPrefix(part.Name, pastPrefix) {
			continue
		}
		name := strings.SplitN(part.Name, ":", 4)
		if len(name) == 4 && w.Find(name[3]) == nil { // The key was reset while its service was stopped.
			w.past.Gone(part.Name)
			continue
		}
		r := w.readRecord(name, part.Value)
		if r == nil {
			return fmt.Errorf("the part %.64q is not a closed window of a key that has state", part.Name)
		}
		w.past.Restored(&r.change)
		if t := r.key.State.timed; r.source == 0 {
			t.windows = append(t.windows, r)
		} else {
			t.summaries = append(t.summaries, r)
		}
	}
	for k := range w.All() {
		if k.State.timed != nil {
			w.adoptPast(k)
		}
	}
	return nil
}

func (w *window) readRecord(name []string, saved value.Value) *pastRecord {
	items := slices.Collect(saved.Items())
	if len(name) != 4 || len(items) != 8 {
		return nil
	}
	at, atErr := strconv.ParseInt(name[1], 10, 64)
	source, sourceErr := strconv.ParseUint(name[2], 16, 64)
	k := w.Find(name[3])
	if atErr != nil || sourceErr != nil || k.State.timed == nil {
		return nil
	}
	whole := func(i int) int64 {
		n, _ := items[i].AsInt()
		return n
	}
	flags := whole(7)
	r := &pastRecord{key: k, at: at, source: source, lost: uint64(whole(6)), emitted: flags&pastEmitted != 0, dirty: flags&pastDirty != 0}
	r.statistics = statistics{count: whole(0), min: items[1], max: items[2], sum: float(items[3]), scaledSum: float(items[4])}
	r.span, r.cut, r.uncertain = span{time.Unix(0, at), time.Unix(0, at+whole(5))}, flags&pastPartial != 0, flags&pastUncertain != 0
	return r
}

// adoptPast goes on from a predecessor's records. Those of other windows than its own cannot be revised.
func (w *window) adoptPast(k *windowKey) {
	s, t := &k.State, k.State.timed
	slices.SortFunc(t.windows, compareRecords)
	slices.SortFunc(t.summaries, compareRecords)
	isForeign := func(r *pastRecord) bool { return w.hold || !w.shared.at(r.start).equal(r.span) }
	if slices.ContainsFunc(t.windows, isForeign) {
		w.endBurst(k)
		for len(t.windows) > 0 {
			t.droppedUntil = max(t.droppedUntil, w.past.dropFirst(&t.windows).end.UnixNano())
		}
		w.trimPast(k)
		w.Changed(k)
	}
	if s.held != nil || slices.ContainsFunc(t.windows, func(r *pastRecord) bool { return r.dirty }) {
		w.bursts.extend(k, &t.burst)
	}
}
