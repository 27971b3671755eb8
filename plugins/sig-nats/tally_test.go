package main

import (
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

func TestTally(t *testing.T) {
	const old, stale = time.Hour, -1
	two := value.BatchOf(value.Int(0), value.Int(0))
	type step struct {
		frame frame
		lost  int
	}
	for name, c := range map[string]struct {
		listening time.Duration
		steps     []step
	}{
		"joins a run":             {time.Second, []step{{frame{age: old, position: 50, signals: two}, 0}, {frame{age: old, position: 52}, 0}}},
		"was deaf at first":       {time.Minute, []step{{frame{age: old, position: 50}, 1}}},
		"missed a new run's head": {time.Minute, []step{{frame{position: 50}, 50}}},
		"a jump, then the tail":   {0, []step{{frame{signals: two}, 0}, {frame{position: 9, signals: two}, 7}, {frame{position: 12}, 1}}},
		"an overtaken frame":      {0, []step{{frame{signals: two}, 0}, {frame{signals: two}, stale}, {frame{position: 2}, 0}}},
		"an orderly restart":      {0, []step{{frame{flags: flagLast}, 0}, {frame{run: 1}, 0}}},
		"a crashed host":          {0, []step{{frame{}, 0}, {frame{run: 1}, 1}}},
		"a restarted module":      {0, []step{{frame{flags: flagLast}, 0}, {frame{run: 1, flags: flagLate}, 1}, {frame{run: 1, flags: flagLate}, 0}}},
	} {
		var counted tally
		for i, s := range c.steps {
			if lost, fresh := counted.admit(s.frame, c.listening); fresh != (s.lost != stale) || int(lost) != max(s.lost, 0) {
				t.Errorf("%s, frame %d: lost %d, fresh %v", name, i, lost, fresh)
			}
		}
	}
}

func TestTallyNoticesRivalsAndStaysSmall(t *testing.T) {
	var counted tally
	for run := range uint64(1000) {
		counted.admit(frame{run: run}, 0)
	}
	if !counted.rival(frame{run: 998}) || counted.rival(frame{run: 999}) || counted.rival(frame{run: 1000}) || len(counted.next) > mostRuns {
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
