package main

import (
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

func TestTally(t *testing.T) {
	const old = time.Hour
	two := value.BatchOf(value.Int(0), value.Int(0))
	type step struct {
		frame frame
		gap   value.Gap
		stale bool
	}
	clean := func(f frame) step { return step{frame: f} }
	exact := func(f frame, count uint64) step { return step{frame: f, gap: value.Gap{Count: count}} }
	inexact := func(f frame, count uint64) step { return step{frame: f, gap: value.Gap{Count: count, Inexact: true}} }
	const one, many = 1 << estimatesShift, maxEstimates << estimatesShift
	for name, c := range map[string]struct {
		listening time.Duration
		steps     []step
	}{
		"joins a run":             {time.Second, []step{clean(frame{age: old, flags: one, position: 50, signals: two}), clean(frame{age: old, flags: one, position: 52})}},
		"was deaf at first":       {time.Minute, []step{inexact(frame{age: old, position: 50}, 1)}},
		"missed a new run's head": {time.Minute, []step{exact(frame{position: 50}, 50)}},
		"a jump, then the tail":   {0, []step{clean(frame{signals: two}), exact(frame{position: 9, signals: two}, 7), exact(frame{position: 12}, 1)}},
		"an overtaken frame":      {0, []step{clean(frame{signals: two}), {frame: frame{signals: two}, stale: true}, clean(frame{position: 2})}},
		"an orderly restart":      {0, []step{clean(frame{flags: flagLast}), clean(frame{run: 1})}},
		"a crashed host":          {0, []step{clean(frame{}), inexact(frame{run: 1}, 1)}},
		"a restarted module":      {0, []step{clean(frame{flags: flagLast}), inexact(frame{run: 1, flags: flagLate}, 1), clean(frame{run: 1, flags: flagLate})}},
		"an estimate in a jump":   {0, []step{clean(frame{}), inexact(frame{flags: one, position: 9}, 9), exact(frame{flags: one, position: 12}, 3)}},
		"estimates past counting": {0, []step{clean(frame{flags: many}), inexact(frame{flags: many, position: 9}, 9)}},
	} {
		var counted tally
		for i, s := range c.steps {
			gap, fresh := counted.admit(s.frame, c.listening)
			if fresh == s.stale || gap != s.gap {
				t.Errorf("%s, frame %d: the gap is %+v, and fresh is %v", name, i, gap, fresh)
			}
		}
	}
}

func TestTallyNoticesRivalsAndStaysSmall(t *testing.T) {
	var counted tally
	for run := range uint64(1000) {
		counted.admit(frame{run: run}, 0)
	}
	if !counted.rival(frame{run: 998}) || counted.rival(frame{run: 999}) || counted.rival(frame{run: 1000}) || len(counted.runs) > maxRuns {
		t.Errorf("the tally is %+v", counted)
	}
}

func TestSubjectsAreChecked(t *testing.T) {
	type verdict struct{ subject, filter bool }
	for want, texts := range map[verdict][]string{
		{true, true}:   {"a", "a.b-c.größe"},
		{false, true}:  {"*", "a.*.>"},
		{false, false}: {"", "a..b", "a.", "a b", "a\r\nb", "a.>.b", strings.Repeat("a", 1025)},
	} {
		for _, text := range texts {
			if got := (verdict{checkSubject(text) == nil, checkFilter(text) == nil}); got != want {
				t.Errorf("%.40q: got %+v", text, got)
			}
		}
	}
}
