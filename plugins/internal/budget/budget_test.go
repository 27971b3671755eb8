package budget

import (
	"testing"

	"pgregory.net/rapid"
)

func TestEnforceCutsOnlyTheLargestAndOnlyAsFarAsNeeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const limit = 16_000
		b := New(limit)
		b.Open(nil).Set(rapid.IntRange(0, limit/2).Draw(t, "fixed"))
		sizes := rapid.SliceOfN(rapid.IntRange(0, limit), 1, 20).Draw(t, "sizes")
		accounts := make([]*Account, len(sizes))
		for i, size := range sizes {
			accounts[i] = b.Open(func(maxBytes int) { accounts[i].Set(maxBytes) })
			accounts[i].Set(size)
		}
		before := b.Used()
		b.Enforce()
		if b.Over() || b.Used() < min(before, limit-limit/16-len(sizes)) {
			t.Fatalf("%d bytes became %d, with a limit of %d", before, b.Used(), limit)
		}
		for i, cut := range accounts {
			for _, other := range accounts {
				if cut.Bytes() < sizes[i] && cut.Bytes() < other.Bytes() {
					t.Fatalf("one was cut to %d bytes while another keeps %d", cut.Bytes(), other.Bytes())
				}
			}
		}
	})
}

func TestAClosedAccountCountsNoMore(t *testing.T) {
	b := New(10)
	a := b.Open(func(int) { t.Error("a closed account was shrunk") })
	a.Add(100)
	a.Close()
	b.Open(nil).Add(11)
	b.Enforce()
	if b.Used() != 11 {
		t.Errorf("%d bytes are used, want 11", b.Used())
	}
}

func TestOthersMakeUpForABufferThatCannotShrink(t *testing.T) {
	b := New(1600)
	b.Open(func(int) {}).Set(1000)
	var willing *Account
	willing = b.Open(func(maxBytes int) { willing.Set(maxBytes) })
	willing.Set(900)
	b.Enforce()
	if willing.Bytes() != 500 {
		t.Errorf("it was cut to %d bytes, want 500", willing.Bytes())
	}
}
