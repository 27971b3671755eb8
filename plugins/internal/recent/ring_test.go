package recent

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/value"
)

// awaitClock waits until the clock has passed every index in use, so a new run has its whole lead.
func awaitClock() {
	for start := firstIndex(); clock() < start; {
		runtime.Gosched()
	}
}

func TestRingKeepsTheNewestThatFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := Limits{Signals: rapid.IntRange(1, 20).Draw(t, "signals"), Bytes: rapid.IntRange(1, 600).Draw(t, "bytes"), ValueBytes: 60}
		awaitClock()
		ring := New(limits)
		var want []Entry
		next, floor := ring.Epoch(), ring.Epoch()
		for step, size := range rapid.SliceOfN(rapid.IntRange(-3, 70), 1, 200).Draw(t, "sizes") {
			signal := value.Signal{Lost: uint64(max(-size, 0)), Time: int64(step), Value: value.String(strings.Repeat("x", max(size, 0)))}
			fits := size >= 0 && signal.Value.Size() <= limits.ValueBytes
			if index, kept := ring.Add(signal); kept != fits || (kept && index != next) {
				t.Fatalf("Add = %d, %v; want %d, %v", index, kept, next, fits)
			}
			if fits {
				want = append(want, Entry{Index: next, Time: signal.Time, Value: signal.Value})
			}
			next += int64(max(-size, 1))
			for len(want) > limits.Signals || (len(want) > 1 && sizeOf(want) > limits.Bytes) {
				floor, want = want[0].Index+1, want[1:]
			}
			if got := slices.Collect(ring.From(0)); !slices.Equal(got, want) || ring.Next() != next || ring.Floor() != floor {
				t.Fatalf("got %v in [%d, %d), want %v in [%d, %d)", got, ring.Floor(), ring.Next(), want, floor, next)
			}
		}
		for position, entry := range want {
			if ring.At(position) != entry || !slices.Equal(slices.Collect(ring.From(entry.Index+1)), want[position+1:]) {
				t.Fatalf("the entry at %d is not found", position)
			}
		}
	})
}

func sizeOf(entries []Entry) (size int) {
	for _, e := range entries {
		size += e.Value.Size()
	}
	return size
}

func TestSignalsBeyondTheClockAreCounted(t *testing.T) {
	ring := New(Limits{Signals: 1, Bytes: 100, ValueBytes: 100})
	emitted := uint64(1 << 40)
	ring.Add(value.Signal{Lost: emitted})
	if ahead := ring.Next() - clock(); ahead > lead.Microseconds() {
		t.Errorf("the indices are %d µs ahead of the clock", ahead)
	}
	for kept := false; !kept; emitted++ {
		_, kept = ring.Add(value.Signal{Value: value.Int(1)})
	}
	if indexed := uint64(ring.Next() - ring.Epoch()); indexed+ring.At(0).Unindexed != emitted || ring.Unindexed() != 0 {
		t.Errorf("%d indexed and %d unindexed of %d, with %d left over", indexed, ring.At(0).Unindexed, emitted, ring.Unindexed())
	}
}

func TestNewRunStartsAboveTheLast(t *testing.T) {
	var used int64
	for range 100 {
		ring := New(Limits{})
		if ring.Epoch() < used {
			t.Fatalf("a run starts at %d, but indices below %d are used", ring.Epoch(), used)
		}
		ring.Add(value.Signal{Lost: 1 << 40})
		used = ring.Next()
	}
}

func TestFullRingAddsNumbersWithoutAllocating(t *testing.T) {
	ring := New(Limits{Signals: 100, Bytes: 1 << 20, ValueBytes: 100})
	fill := func() {
		for count := 0; count < 1000; {
			if _, kept := ring.Add(value.Signal{Value: value.Int(1)}); kept {
				count++
			}
		}
	}
	if allocations := testing.AllocsPerRun(10, fill); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestMissedSaysWhenItsCountIsAnEstimate(t *testing.T) {
	awaitClock()
	ring := New(Limits{Signals: 2, Bytes: 100, ValueBytes: 100})
	expect := func(offset int64, want value.Gap) {
		t.Helper()
		if got := ring.Missed(ring.Epoch() + offset); got != want {
			t.Errorf("from %d on: %+v, want %+v", offset, got, want)
		}
	}
	ring.Add(value.Signal{Lost: 2, Inexact: true})
	expect(0, value.Gap{Count: 2, Inexact: true})
	expect(2, value.Gap{})
	ring.Add(value.Signal{})
	ring.Add(value.Signal{Lost: 3})
	ring.Add(value.Signal{})
	expect(0, value.Gap{Count: 2, Inexact: true})
	expect(3, value.Gap{Count: 3})
	ring.Add(value.Signal{}) // The first entry expires.
	expect(0, value.Gap{Count: 6, Inexact: true})
	expect(3, value.Gap{Count: 3})
}

func TestShrinkKeepsTheNewestAndFreesTheRest(t *testing.T) {
	awaitClock()
	ring := New(Limits{Signals: 1000, Bytes: 1 << 20, ValueBytes: 100})
	for i := range 1500 {
		ring.Add(value.Signal{Value: value.Int(int64(i))})
	}
	ring.Shrink(1000)
	if ring.Memory() > 1000 || ring.Len() < 10 || ring.At(ring.Len()-1).Value != value.Int(1499) || ring.Floor() != ring.At(0).Index {
		t.Errorf("%d entries in %d bytes are left", ring.Len(), ring.Memory())
	}
	ring.Shrink(0)
	if ring.Memory() != 0 || ring.Floor() != ring.Next() {
		t.Errorf("%d bytes are left", ring.Memory())
	}
	ring.Add(value.Signal{Value: value.Int(7)})
	if ring.At(0).Value != value.Int(7) {
		t.Errorf("an emptied ring holds %v", ring.At(0))
	}
}
