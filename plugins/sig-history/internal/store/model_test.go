package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/sighost/sighost/plugins/sig-history/internal/block"
	"github.com/sighost/sighost/sdk/value"
)

// model is a store beside a plain list of what it should hold.
type model struct {
	*bench
	random *rand.Rand
	keys   []string
	// ownTimes is the share of the signals that have one, in tenths.
	ownTimes int
	// signals is all that was recorded, and the first committed of them survive a crash.
	signals   []Record
	committed int
}

func TestQueriesAgreeWithAPlainList(t *testing.T) { compareQueries(t, 12) }

func TestSoakQueriesAgreeWithAPlainList(t *testing.T) {
	if os.Getenv("SIGHOST_TEST_LONG") == "" {
		t.Skip("a long form; run it with make soak")
	}
	compareQueries(t, 30)
}

func compareQueries(t *testing.T, rounds int) {
	for seed, keys := range [][]string{{block.NoKey}, {"a", "", "a\x00", "7", block.NoKey}, manyKeys(40)} {
		for _, ownTimes := range []int{0, 9} {
			t.Run(fmt.Sprint(len(keys), " keys, ", ownTimes, " tenths with own times"), func(t *testing.T) {
				t.Parallel()
				m := &model{bench: start(t), random: rand.New(rand.NewPCG(1, uint64(seed))), keys: keys}
				for round := range rounds {
					if round == 4 {
						m.ownTimes = ownTimes
					}
					m.record()
					view, signals := m.View(readings), slices.Clone(m.signals)
					m.disturb()
					if view.db != m.db { // The store has been opened again.
						view, signals = m.View(readings), m.signals
					}
					m.compare(view, signals)
				}
			})
		}
	}
}

func manyKeys(count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("freezer-%04d", i))
	}
	return keys
}

func (m *model) record() {
	var batch value.Batch
	for range 1 + m.random.IntN([]int{3, 200, 2500}[m.random.IntN(3)]) {
		m.now.Add(m.random.Int64N(3) * 5)
		switch m.random.IntN(2000) {
		case 0:
			m.now.Add(-m.random.Int64N(5000))
		case 1, 2:
			batch.AddLost(1)
		}
		n := value.Int(m.random.Int64N(100))
		if m.random.IntN(3) > 0 {
			n = value.Double(float64(m.random.IntN(400)) / 4) // Sums of quarters are exact.
		}
		at := m.ownTime()
		if key := m.keys[m.random.IntN(len(m.keys))]; key != block.NoKey {
			fields := []value.Entry{value.Pair("key", value.String(key)), value.Pair("n", n)}
			if at != 0 && m.random.IntN(500) == 0 {
				earlier := m.signals[m.random.IntN(len(m.signals))]
				at, fields = earlier.when(), append(fields, value.Pair("revised", value.Bool(true)))
			}
			n = value.MapOf(fields...)
		}
		batch.SetTime(m.now.Load() * nanosPerMilli)
		batch.AddAt(n, at*nanosPerMilli)
		m.signals = append(m.signals, Record{Time: m.now.Load(), At: at, Value: n})
	}
	m.append(readings, batch)
}

func (m *model) ownTime() int64 {
	if m.random.IntN(10) >= m.ownTimes {
		return 0
	}
	late := []int64{-200 * second, m.random.Int64N(hour), day, m.random.Int64N(100)}[min(m.random.IntN(20), 3)]
	return m.now.Load() - late
}

func (m *model) disturb() {
	switch m.random.IntN(8) {
	case 0, 1:
		return
	case 2, 3:
		m.must(m.Commit())
	case 4, 5:
		m.seal()
	case 6:
		m.restart(100)
	default:
		m.crash()
		m.open()
		m.signals = m.signals[:m.committed]
	}
	m.committed = len(m.signals)
}

// compare asks a view that may have been taken before the last merge.
func (m *model) compare(view *View, signals []Record) {
	f := always
	f.Observed = m.random.IntN(3) == 0
	if len(signals) > 0 && m.random.IntN(4) > 0 {
		a, b := f.TimeOf(&signals[m.random.IntN(len(signals))]), f.TimeOf(&signals[m.random.IntN(len(signals))])
		f.From, f.To = min(a, b), max(a, b)+1
	}
	if m.random.IntN(2) == 0 {
		f.Key = &m.keys[m.random.IntN(len(m.keys))]
	}
	if m.random.IntN(4) == 0 {
		f.Where = func(v value.Value, _ int64) (bool, error) { return len(v.String())%2 == 0, nil }
	}
	var inSpan []Record
	latest := map[string]Record{}
	for _, r := range signals {
		key := block.KeyOf(r.Value)
		if f.TimeOf(&r) >= f.To || (f.Key != nil && key != *f.Key) {
			continue
		}
		latest[key] = r
		if f.TimeOf(&r) >= f.From {
			inSpan = append(inSpan, r)
		}
	}
	sorted := slices.Clone(inSpan)
	slices.SortStableFunc(sorted, func(a, b Record) int { return cmp.Compare(f.TimeOf(&a), f.TimeOf(&b)) })
	meeting := func(all []Record) []Record {
		return slices.DeleteFunc(slices.Clone(all), func(r Record) bool { return !holds(f, r) })
	}
	inLittleMemory := func(ctx context.Context, f Filter, visit func(Record) error) error {
		s := sorter{whole: f, filter: f, limit: 400 << 10, evictedUntil: map[int]int64{}}
		return s.run(ctx, []*View{view}, func(_ int, r Record) error { return visit(r) })
	}
	m.wantSignals("sorted", m.collect(inLittleMemory, f), meeting(sorted))
	counted := inSpan
	if !f.Observed && slices.ContainsFunc(signals, func(r Record) bool { return r.At != 0 }) {
		inSpan, counted = sorted, withoutReplaced(sorted)
	}
	matching := meeting(inSpan)
	m.wantSignals("records", m.collect(view.Records, f), matching)

	count := 1 + m.random.IntN(6000)
	newest := func(ctx context.Context, f Filter, visit func(Record) error) error {
		return view.Newest(ctx, f, count, visit)
	}
	m.wantSignals("newest", m.collect(newest, f), matching[max(len(matching)-count, 0):])

	m.compareSteps(view, f, meeting(counted))

	var wantLatest []Record
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		if holds(f, latest[key]) {
			wantLatest = append(wantLatest, latest[key])
		}
	}
	f.From = 0
	m.wantSignals("latest", m.collect(view.Latest, f), wantLatest)
}

// withoutReplaced takes signals in the order of their own times.
func withoutReplaced(sorted []Record) (kept []Record) {
	for _, r := range sorted {
		for i := len(kept) - 1; r.isRevised() && i >= 0 && kept[i].when() == r.At; i-- {
			if block.KeyOf(kept[i].Value) == block.KeyOf(r.Value) {
				kept = slices.Delete(kept, i, i+1)
				break
			}
		}
		kept = append(kept, r)
	}
	return kept
}

func holds(f Filter, r Record) bool {
	if f.Where == nil {
		return true
	}
	result, _ := f.Where(r.Value, 0)
	return result
}

func (m *model) wantSignals(what string, got, want []Record) {
	m.t.Helper()
	got = slices.DeleteFunc(got, func(r Record) bool { return r.Gap != nil })
	if !slices.Equal(got, want) {
		m.t.Fatalf("%s: got %d signals, want %d\n%.500s\n%.500s", what, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (m *model) compareSteps(view *View, f Filter, matching []Record) {
	length := []int64{7, 1000, 45_000, day}[m.random.IntN(4)]
	margin := 60 * second * int64(1+m.ownTimes*200)
	if m.ownTimes > 0 {
		length = max(length, 1000)
	}
	f.From, f.To = max(f.From, epoch-margin), min(f.To, m.now.Load()+margin)
	numbers := map[string][]float64{}
	for _, r := range matching {
		n := r.Value
		if field, isMap := n.Field("n"); isMap {
			n = field
		}
		x, _ := n.AsNumber()
		id := fmt.Sprint(f.TimeOf(&r)/length*length, " ", block.KeyOf(r.Value))
		numbers[id] = append(numbers[id], x)
	}
	ids := slices.Sorted(maps.Keys(numbers))
	m.must(view.Steps(context.Background(), f, Every(length), len(m.keys), func(s *Step) error {
		if s.Gap != nil {
			return nil
		}
		if id := fmt.Sprint(s.Time, " ", s.Key); len(ids) == 0 || id != ids[0] {
			return fmt.Errorf("the step %q is not the next", id)
		}
		xs, sum := numbers[ids[0]], 0.0
		for _, x := range xs {
			sum += x
		}
		ids = ids[1:]
		field := s.Fields[0]
		got := []float64{float64(s.Count), float64(field.Count), field.Min, field.Max, field.Sum, field.Last}
		if want := []float64{float64(len(xs)), float64(len(xs)), slices.Min(xs), slices.Max(xs), sum, xs[len(xs)-1]}; !slices.Equal(got, want) {
			return fmt.Errorf("the step of %d ms at %d is %v, want %v", length, s.Time, got, want)
		}
		return nil
	}))
	if len(ids) > 0 {
		m.t.Fatalf("%d steps are missing", len(ids))
	}
}
