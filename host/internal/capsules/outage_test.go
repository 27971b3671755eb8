package capsules_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// startBehind is a start after that long, with a source that has yet to hand over what has waited.
func (b *bench) startBehind(down time.Duration) {
	b.behind = true
	b.restart(down)
	b.behind = false
}

func TestAWaitIsDecidedByTheReadingsThatWaited(t *testing.T) {
	run(t, "alarm", `{"key":"input[0]","raise":"input[1] > 0","for_ms":2000}`, func(b *bench) {
		b.send(d, `[["recovers",1],["warms",0],["silent",1]]`)
		b.take(d)
		b.startBehind(8000)
		b.pass(500)
		b.sendWaited(0, `[["recovers",0],["warms",1],["warms",0]]`)
		b.want(d, `[{"key":"warms","since":"@00:08.5","state":true,"uncertain":true,"value":["warms",1]},{"key":"warms","since":"@00:08.5","state":false,"value":["warms",0]}]`)
		b.wantListed(`undecided "recovers"`)
		b.setBehind(false)
		b.want(d, `[{"key":"silent","since":"@00:00","state":true,"value":["silent",1]}]`)
	})
}

func TestAWaitIsDecidedWithoutASourceThatStaysAway(t *testing.T) {
	run(t, "alarm", `{"raise":"input > 0","for_ms":2000}`, func(b *bench) {
		b.send(d, "[1]")
		b.take(d)
		b.startBehind(8000)
		b.pass(9999)
		b.want(d, "[]")
		b.pass(1)
		b.want(d, `[{"since":"@00:00","state":true,"value":1}]`)
	})
}

func TestAShortOutageRaisesNothingEarly(t *testing.T) {
	run(t, "alarm", freezer, func(b *bench) {
		b.send(d, "[-20]")
		b.take(d)
		b.restart(minute)
		b.sendWaited(0, "[-5,-20]")
		b.pass(hour)
		b.want(d, "[]")
		b.wantListed("")
	})
}

func TestAWindowSaysThatItsReadingsMayBeOlder(t *testing.T) {
	run(t, "window", `{"interval_ms":60000}`, func(b *bench) {
		b.pass(10_000)
		b.sendWaited(5000, "[1]")
		b.startBehind(2 * minute)
		b.sendWaited(10_000, "[2]")
		b.setBehind(false)
		b.pass(minute)
		b.want(d, `[{"count":1,"max":1,"mean":1.0,"min":1},{"count":1,"max":2,"mean":2.0,"min":2,"uncertain":true}]`)
	})
}

func TestTheEndOfABacklogThatIsBeingReorderedHoldsWaits(t *testing.T) {
	run(t, "timestamp", reordering, func(b *bench) {
		catchingUp := func() (is bool) {
			b.visit(func() { is = b.ctx.CatchingUp() })
			return is
		}
		b.send(d, `[["a",0]]`)
		b.restart(minute)
		b.pass(4000)
		b.send(d, `[["a",64]]`) // This one is live.
		b.pass(1000)
		b.want(d, `[["@00:00",["a",0]]]`)
		before := catchingUp()
		b.pass(100)
		if !before || catchingUp() {
			b.Errorf("catching up was %v, and is %v", before, catchingUp())
		}
	})
}

func TestALongReorderLetsABacklogGoBeforeWaitsAreDecided(t *testing.T) {
	run(t, "timestamp", `{"time":"946684800 + input[1]","key":"input[0]","reorder_ms":60000}`, func(b *bench) {
		b.send(d, `[["a",0]]`)
		b.startBehind(10 * minute)
		b.send(d, `[["a",590],["a",20],["a",10]]`)
		b.pass(5000)
		b.want(d, `[["@00:00",["a",0]],["@00:10",["a",10]],["@00:20",["a",20]]]`)
		b.pass(44_999)
		b.want(d, "[]")
		b.pass(1) // It would have gone now, had it come live.
		b.want(d, `[["@09:50",["a",590]]]`)
	})
}

func TestTwoTimestampsDoNotHoldWaitsForEver(t *testing.T) {
	s := startService(t, benchStart,
		stage{name: "first", typeName: "timestamp", properties: reordering},
		stage{name: "second", typeName: "timestamp", properties: reordering, from: "first"},
		stage{name: "silent", typeName: "watchdog", properties: `{"after_ms":20000,"key":"input[0]","expect":["dead"]}`, from: "second"},
	)
	defer s.stop()
	s.watch("silent")
	for second := range int64(30) {
		s.send(value.List(value.String("live"), value.Int(second)))
		if second == 0 {
			s.rebuild()
		}
		s.passUntil(s.now.Add(time.Second))
	}
	if changes := s.changes("silent")["dead"]; len(changes) != 1 {
		t.Errorf("the silent key has the changes %q", changes)
	}
}

func TestAStartMarksWhatACrashOrAStaleStateMayHaveCost(t *testing.T) {
	for name, c := range map[string]struct {
		outage flow.Outage
		marked []string
	}{
		"a clean stop":  {flow.Outage{Since: benchStart}, nil},
		"a crash":       {flow.Outage{Since: benchStart, Crashed: true}, []string{"after"}},
		"a stale state": {flow.Outage{Since: benchStart, Stale: true}, []string{"after", "apart", "resumes"}},
	} {
		s := &service{TB: t, outputs: map[string]*output{}}
		stages := []stage{
			{name: "after", typeName: "relay", properties: "{}"}, {name: "apart", typeName: "relay", properties: "{}"},
			{name: "resumes", typeName: "import", properties: `{"terminal":"other/out"}`}, {name: "ticks", typeName: "ticker", properties: `{"interval_ms":1000}`},
		}
		spec := flow.Spec{Service: "test", Start: benchStart, Outage: c.outage, Links: []terminal.Link{
			{From: terminal.End{Instance: "ticks", Terminal: "count"}, To: terminal.End{Instance: "after", Terminal: d}},
		}}
		for _, stage := range stages {
			node, err := configure(stage.typeName, stage.properties)
			s.must(err)
			node.Name = stage.name
			spec.Nodes = append(spec.Nodes, node)
		}
		var err error
		s.graph, err = flow.New(spec)
		s.must(err)
		watched := []string{"after", "apart", "resumes"}
		s.watch(watched...)
		s.must(s.graph.Start(t.Context()))
		s.stop()

		var marked []string
		for _, instance := range watched {
			if slices.Contains(s.outputs[instance].values, value.String("gap ~1")) {
				marked = append(marked, instance)
			}
		}
		if !slices.Equal(marked, c.marked) {
			t.Errorf("after %s these have an inexact gap: %v, want %v", name, marked, c.marked)
		}
	}
}

func TestAPauseOfTheHostIsNoSilence(t *testing.T) {
	runOn(t, false, "watchdog", `{"after_ms":3000,"key":"input"}`, func(b *bench) {
		b.pulse = flow.NewPulse(time.Hour)
		b.restart(0)
		b.send(d, `["live","dead"]`)
		b.take(d)
		b.pulse.Beat(time.Second)
		b.visit(func() { time.Sleep(13 * time.Second) })
		b.pulse.Beat(time.Hour)
		b.pass(1000)
		b.send(d, `["live"]`)
		b.pass(999)
		b.want(d, "[]")
		b.pass(1)
		b.want(d, `[{"key":"dead","since":"@00:00","state":true}]`)
	})
}
