package client

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
)

// eachVector runs the cases of a file that the JavaScript client passes too.
func eachVector[Case any](t *testing.T, file string, check func(*testing.T, Case)) {
	text, err := os.ReadFile("../testdata/" + file + ".json")
	var cases []Case
	var names []struct{ Name string }
	if err = cmp.Or(err, json.Unmarshal(text, &cases), json.Unmarshal(text, &names)); err != nil || len(cases) == 0 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	for i, c := range cases {
		t.Run(names[i].Name, func(t *testing.T) { check(t, c) })
	}
}

func or[T any](given *T, otherwise T) T {
	if given != nil {
		return *given
	}
	return otherwise
}

func wantFields(t *testing.T, step int, got, want map[string]any) {
	t.Helper()
	for key, wanted := range want {
		a, numeric := got[key].(float64)
		if b, _ := wanted.(float64); got[key] != wanted && (!numeric || math.Abs(a-b) > 1e-6) {
			t.Errorf("step %d: %s is %v, want %v", step, key, got[key], wanted)
		}
	}
}

func TestGaugeVectors(t *testing.T) {
	type messages struct {
		Count, IdxStep, Idx, Ahead int64
		Now, NowStep, T, TStep     float64
		Capacity                   *int
		Waited                     *float64
	}
	type step struct {
		Messages *messages
		State    int64
		At       *float64
		Want     map[string]any
		Ask      *bool
	}
	eachVector(t, "gauge", func(t *testing.T, c struct{ Steps []step }) {
		var g gauge
		for n, step := range c.Steps {
			if m := step.Messages; m != nil {
				for i := range cmp.Or(m.Count, 1) {
					at := sample{m.Now + float64(i)*m.NowStep, m.T + float64(i)*m.TStep, m.Idx + i*cmp.Or(m.IdxStep, 1)}
					g.observe(arrival{at, at.index + m.Ahead, or(m.Capacity, 100), or(m.Waited, 1000)})
				}
			}
			g.learn(step.State)
			at := or(step.At, g.latest.now)
			r := g.read(at)
			wantFields(t, n, map[string]any{
				"backlog": float64(r.Backlog), "lag": milliseconds(r.Lag), "behind": float64(r.Behind),
				"slow": r.Slow, "fill": r.Fill, "hopeless": r.Hopeless,
			}, step.Want)
			if step.Ask != nil && g.askState(at) != *step.Ask {
				t.Errorf("step %d: want ask %v", n, *step.Ask)
			}
		}
	})
}

func TestPacerVectors(t *testing.T) {
	type step struct {
		Now, Fill float64
		Frame     *float64
		Slow      bool
		Pace      string
		MayDraw   *bool
	}
	eachVector(t, "pacer", func(t *testing.T, c struct{ Steps []step }) {
		var p pacing
		for _, step := range c.Steps {
			if step.Frame != nil {
				p.frame(step.Now, *step.Frame)
			}
			pace, mayDraw := p.update(step.Now, step.Fill, step.Slow), p.mayDraw(step.Now)
			if pace.String() != step.Pace || mayDraw != or(step.MayDraw, mayDraw) {
				t.Errorf("at %v: the pace is %v and mayDraw %v", step.Now, pace, mayDraw)
			}
		}
	})
}

type vectorGap struct {
	Kind, Reason, Terminal string
	Count                  uint64
	Exact                  *bool
}

func (want vectorGap) is(e Event) bool {
	return want.Kind == e.Gap.String() && want.Count == e.Count && or(want.Exact, true) != e.Inexact &&
		want.Reason == e.Reason.String() && want.Terminal == e.Terminal
}

func TestPollPositionVectors(t *testing.T) {
	type vector struct {
		After *int64
		Steps []struct {
			Idx, Epoch, ExactFrom int64
			Dropped               uint64
			Exact                 *bool
			Skipping              bool
			Gaps                  []vectorGap
		}
	}
	eachVector(t, "poll_position", func(t *testing.T, c vector) {
		p := pollPosition{next: or(c.After, -1) + 1}
		for n, step := range c.Steps {
			var gaps []Event
			if step.Idx == 0 {
				gaps = p.enter(nil, step.Epoch)
			} else {
				gaps = p.advance(nil, polled{step.Idx, step.Epoch, step.Dropped, !or(step.Exact, true), step.ExactFrom}, step.Skipping)
			}
			if !slices.EqualFunc(step.Gaps, gaps, vectorGap.is) || (step.Idx > 0 && p.next != step.Idx+1) {
				t.Errorf("step %d: the gaps are %v, and next is %d", n, gaps, p.next)
			}
		}
	})
}

type feedStep struct {
	message
	Gaps  []vectorGap
	After int64
	Seen  bool
}

func (step *feedStep) check(t *testing.T, n int, p position) {
	t.Helper()
	var gaps []Event
	seen := false
	if step.Op == "signal" {
		seen = step.Index > 0 && step.Index <= p.has(step.Terminal)
		p.pass(step.Terminal, step.Index)
	} else {
		gaps = p.advance(&step.message)
	}
	if !slices.EqualFunc(step.Gaps, gaps, vectorGap.is) || seen != step.Seen {
		t.Errorf("step %d: the gaps are %+v, and seen is %v", n, gaps, seen)
	}
}

func TestFeedPositionVectors(t *testing.T) {
	type vector struct {
		After int64
		Steps []feedStep
	}
	eachVector(t, "feed_position", func(t *testing.T, c vector) {
		p := &feedPosition{after: c.After}
		for n, step := range c.Steps {
			step.check(t, n, p)
			if p.after != step.After {
				t.Errorf("step %d: after is %d", n, p.after)
			}
		}
	})
}

func TestPatternPositionVectors(t *testing.T) {
	type vector struct {
		Filtered bool
		Steps    []feedStep
	}
	eachVector(t, "pattern_position", func(t *testing.T, c vector) {
		p := newPatternPosition(c.Filtered)
		for n, step := range c.Steps {
			step.check(t, n, p)
		}
	})
}

func TestPackedVectors(t *testing.T) {
	type signal struct {
		Idx, T, At int64
		Type, JSON string
	}
	type vector struct {
		Hex, ID, Terminal string
		Signals           []signal
	}
	eachVector(t, "packed", func(t *testing.T, c vector) {
		data, _ := hex.DecodeString(strings.ReplaceAll(c.Hex, " ", ""))
		id, frame, err := parsePacked(data)
		if (err != nil) != (c.Signals == nil) {
			t.Fatalf("the error is %v", err)
		}
		if err != nil {
			return
		}
		var got []signal
		for _, e := range frame.appendEvents(nil) {
			got = append(got, signal{e.Index, e.UnixMilli, e.At, e.Value.Kind().String(), e.Value.String()})
		}
		first, last := frame.indexRange()
		if string(id) != c.ID || frame.terminal != c.Terminal || !slices.Equal(got, c.Signals) || first != got[0].Idx || last != got[len(got)-1].Idx {
			t.Errorf("got %+v for %q of %q, from %d to %d", got, id, frame.terminal, first, last)
		}
	})
}

func TestMessageVectors(t *testing.T) {
	type vector struct {
		Text, JSON string
		Want       map[string]any
	}
	eachVector(t, "messages", func(t *testing.T, c vector) {
		m, err := parseMessage([]byte(c.Text))
		event := m.signal()
		if err != nil || event.Value.String() != c.JSON {
			t.Errorf("got %v, %v", event.Value, err)
		}
		wantFields(t, 0, map[string]any{
			"idx": float64(event.Index), "t": float64(event.UnixMilli), "type": event.Value.Kind().String(), "dropped": float64(m.Dropped),
		}, c.Want)
	})
}
