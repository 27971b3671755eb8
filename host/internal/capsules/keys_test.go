package capsules_test

import (
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

const keyedAlarm = `{"key":"input[0]","raise":"input[1] > 0","forget_after_ms":60000,"max_keys":2}`

func TestAKeyThatIsDroppedWhileTrueSaysSo(t *testing.T) {
	for name, drop := range map[string]func(*bench){
		"forget_after": func(b *bench) { b.pass(minute) },
		"a reset":      func(b *bench) { b.pass(minute - 1); b.reset() },
		"one by one":   func(b *bench) { b.pass(minute - 1); b.reset("7"); b.reset("cool") },
	} {
		since := map[bool]string{true: "@01:00", false: "@00:59.999"}[name == "forget_after"]
		run(t, "alarm", keyedAlarm, func(b *bench) {
			b.send(d, `[[7,1],["cool",0]]`)
			b.take(d)
			drop(b)
			b.want(d, `[{"forgotten":true,"key":7,"since":"`+since+`","state":false,"value":[7,1]}]`)
			b.wantListed(`dropped "cool"`)
			b.restart(0)
			if len(b.kept) != 0 {
				b.Errorf("after %s it keeps %v", name, b.kept)
			}
		})
		run(t, "state_change", `{"key":"input[0]","condition":"input[1] > 0","forget_after_ms":60000}`, func(b *bench) {
			b.send(d, `[[7,1],["cool",0]]`)
			b.take(d)
			drop(b)
			b.want(d, `[{"forgotten":true,"key":7,"prev_state":true,"state":false}]`)
		})
	}
}

func TestAfterAResetWhatIsExpectedIsStillWatched(t *testing.T) {
	run(t, "watchdog", `{"after_ms":1000,"key":"input","expect":["a"]}`, func(b *bench) {
		b.pass(1000)
		b.take(d)
		b.reset("a")
		b.pass(1000)
		b.want(d, `[{"forgotten":true,"key":"a","since":"@00:01","state":false},{"key":"a","since":"@00:01","state":true}]`)
	})
	run(t, "counter", `{}`, func(b *bench) {
		b.send(d, "[1]")
		b.reset()
		b.pass(1000)
		b.want(d, "[0]")
	})
}

func TestRefusedKeysAreAProblemThatEndsByItself(t *testing.T) {
	for name, cure := range map[string]func(*bench){
		"room is made":        func(b *bench) { b.reset("a") },
		"no more are refused": func(b *bench) { b.pass(10 * minute) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, "alarm", `{"key":"input[0]","raise":"input[1] > 0","max_keys":2}`, func(b *bench) {
				b.send(d, `[["a",0],["b",0],["hot",1],["hot",1],"junk"]`)
				b.pass(9 * minute)
				b.snapshot()
				b.wantProblem(`no room for the key "hot"`)
				if got := b.graph.Statuses()["it"].Counts; got != (capsule.KeyCounts{Keys: 2, Refused: 2}) {
					b.Errorf("the counts are %+v", got)
				}
				cure(b)
				b.wantProblem("")
			})
		})
	}
}

func TestAnAlarmThatCannotJudgeAKeyIsAProblem(t *testing.T) {
	run(t, "alarm", keyedAlarm, func(b *bench) {
		b.send(d, `[["a",0],["a","x"],["a","x"],["a",0],["a","x"],["a","x"]]`)
		b.wantProblem("")
		b.wantListed(`unjudged "a"; judged "a"; unjudged "a"`)
		b.send(d, `[["a","x"]]`)
		b.wantProblem(`the last 3 signals of the key "a" could not be judged: input[1] is "x", not a number`)
		b.send(d, `[["new"],["new"],["new"]]`)
		b.wantProblem(`of the key "new", and of 1 more,`)
		b.send(d, `[["a",0]]`)
		b.wantProblem(`of the key "new" could`)
		b.reset("new")
		b.wantProblem("")

		b.send(d, `[["junk"],["junk"],["junk"]]`)
		b.wantProblem("junk")
		b.pass(minute)
		b.wantProblem("")

		b.sendTimed(d, `[[60,["a",0]],[1,["a"]],[2,["a"]],[3,["a"]]]`)
		b.wantProblem("")
	})
}

func TestAPresetIsCheckedAndChangesNothingIfItFails(t *testing.T) {
	run(t, "alarm", keyedAlarm, func(b *bench) {
		b.send(d, `[["a",1]]`)
		b.take(d)
		b.preset("a", `{"state":"no","since":"2000-01-01T00:00:00Z","value":0}`, "its field state is not a bool")
		b.preset("b", `{"state":true}`, "its field since")
		b.send(d, `[["a",1]]`)
		b.preset("7", `{"state":true,"since":"2000-01-01T00:00:00Z","value":[7,3]}`, "")
		b.want(d, `[{"key":7,"since":"@00:00","state":true,"value":[7,3]}]`)
		b.preset("c", `{"state":true,"since":"2000-01-01T00:00:00Z","value":0}`, "no room")
	})
	run(t, "accumulate", `{"key":"input","initial":"{hours: 0}","update":"{hours: state.hours + 1}"}`, func(b *bench) {
		b.preset("pump", `{"hours":"many"}`, "its field hours is not a number")
		b.preset("pump", `1200`, "it is not a map")
		b.preset("pump", `{"huors":1200}`, "its field hours is missing")
		b.preset("pump", `{"hours":1200.5}`, "")
		b.restart(0)
		b.send(d, `["pump"]`)
		b.want(d, `[{"key":"pump","value":{"hours":1201.5}}]`)
	})
	run(t, "accumulate", `{"initial":"{hours: 0, first: input}","update":"merge(state, {hours: state.hours + 1})"}`, func(b *bench) {
		b.send(d, "[7]")
		b.preset("", `{"huors":1200,"first":7}`, "its field hours is missing")
		b.preset("", `{"hours":1200}`, "")
		b.send(d, "[8]")
		b.want(d, `[{"value":{"first":7,"hours":1}},{"value":{"first":8,"hours":1201}}]`)
	})
	run(t, "watchdog", fiveMinutes, func(b *bench) {
		b.preset("a", `{"heard":true}`, "its field state")
		b.pass(hour)
		b.want(d, "[]")
	})
	run(t, "meter", `{"key":"'m'"}`, func(b *bench) {
		b.send(d, "[100]")
		b.preset("m", `{"total":"x"}`, "its field total is not a number")
		b.preset("m", `{"total":5000}`, "")
		b.send(d, "[107]")
		b.want(d, `[{"delta":0,"key":"m","total":0},{"delta":7,"key":"m","total":5007}]`)
	})
}

func TestAnAccumulateGainsAFieldFromInitial(t *testing.T) {
	run(t, "accumulate", `{"initial":"{n: 0, of: {a: 0}}","update":"{n: state.n + 1, of: {a: 5}}"}`, func(b *bench) {
		b.send(d, "[7]")
		b.take(d)
		b.configure(`{"initial":"{n: 0, top: input, of: {a: 0, b: 10}}",
			"update":"{n: state.n + 1, top: max(state.top, input), of: {a: state.of.a, b: state.of.b + 1}}"}`)
		b.restart(0)
		b.send(d, "[3,2]")
		b.want(d, `[{"value":{"n":2,"of":{"a":5,"b":11},"top":3}},{"value":{"n":3,"of":{"a":5,"b":12},"top":3}}]`)
	})
}

func TestAlarmsAnnounceTheirKeys(t *testing.T) {
	for _, c := range []struct{ name, properties, want string }{
		{"alarm", `{"key":"input","raise":"input == 1"}`, `[{"key":1,"since":"@00:00","state":true,"value":1},{"key":2,"since":"@00:00","state":false,"value":2}]`},
		{"watchdog", `{"key":"input","after_ms":9000,"expect":[3]}`, `[{"key":1,"since":"@00:00","state":false},{"key":2,"since":"@00:00","state":false}]`},
	} {
		run(t, c.name, c.properties, func(b *bench) {
			b.send(d, "[1,2]")
			b.want(d, c.want)
			b.restart(1000)
			if err := b.graph.Announce(b.Context()); err != nil {
				b.Fatal(err)
			}
			b.want(d, c.want)
		})
	}
}

// These are the parts in the shapes of that format, each after one signal for the key "a".
func TestStateOfFormat1IsRestored(t *testing.T) {
	const start, end = `"2000-01-01T00:00:00Z"`, `"2000-01-01T00:00:01Z"`
	for _, c := range []struct{ name, properties, shared, state, want string }{
		{"alarm", `"raise":"input > 0","for_ms":1000`, "", `{"pending_since":` + start + `,"since":` + start + `,"state":false,"value":4}`,
			`[{"key":"a","since":"@00:00","state":true,"value":6}]`},
		{"watchdog", `"after_ms":1000`, `{"clock_ms":0,"enabled":true}`, `{"clock_ms":0,"heard":true,"last":` + start + `,"state":true}`,
			`[{"key":"a","since":"@00:00","state":false},{"key":"a","since":"@00:00","state":true}]`},
		{"window", `"hold":true`, `{"origin":` + start + `}`, `{"count":1,"end":` + end + `,"max":4,"min":4,"partial":false,"scaled_sum":0.0,"start":` + start + `,"sum":4.0,
			"held":{"first":4,"latest":4,"length_ns":0,"scaled_area":0.0,"until":` + start + `}}`, `[{"count":2,"held_ms":1000,"key":"a","max":6,"mean":6.0,"min":4}]`},
		{"counter", `"max_keys":9`, `{"origin":` + start + `}`, `{"count":1,"end":` + end + `}`, `[{"count":2,"key":"a"}]`},
		{"state_change", `"condition":"input > 5"`, "", `{"reported":` + start + `,"state":false}`, `[{"key":"a","prev_state":false,"state":true}]`},
		{"accumulate", `"initial":0,"update":"state + input"`, "", `4`, `[{"key":"a","value":10}]`},
		{"join", `"max_keys":9`, "", `{"other":4,"other/time":` + start + `}`, `[{"in":6,"key":"a","other":4}]`},
	} {
		run(t, c.name, `{"key":"'a'",`+c.properties+`}`, func(b *bench) {
			b.stop()
			b.kept["key:a"] = capsule.Part{Name: "key:a", Value: b.parse(`{"key":"a","state":` + c.state + `}`)}
			if c.shared != "" {
				b.kept["shared"] = capsule.Part{Name: "shared", Value: b.parse(c.shared)}
			}
			b.start()
			b.send(d, "[6]")
			b.pass(1000)
			b.want(d, c.want)
			b.wantFailures(0, "")
		}, d, "other")
	}
}

// The host keeps each part's name and value in a map, as this test does.
func TestAKeptAlarmKeyTakesUnder400Bytes(t *testing.T) {
	const keys = 100_000
	batches := batchesOf(t, jsonReadings(keys, keys))
	kept := map[string]value.Value{}
	graph := chainWith(t, flow.Spec{CutInterval: time.Hour, Commit: func(cut flow.Cut) {
		for _, change := range cut.Changes {
			for _, part := range change.Parts {
				kept[part.Name] = part.Value
			}
		}
		cut.Done(true)
	}}, "transform", toCelsius, "alarm", tooWarm)
	before := heapBytes()
	for _, batch := range batches {
		feed(t, graph, batch)
	}
	if err := graph.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	perKey := (heapBytes() - before) / len(batches) / batchSize
	t.Logf("%d bytes a key", perKey)
	if perKey >= 400 || len(kept) != keys || batches[0].Len() != batchSize {
		t.Errorf("%d keys take %d bytes each", len(kept), perKey)
	}
}

func TestAnAlarmWhoseSignalsGiveNoKeyIsAProblem(t *testing.T) {
	run(t, "alarm", keyedAlarm, func(b *bench) {
		b.send(d, `[[],[],["a",0],[],[]]`)
		b.wantProblem("")
		b.send(d, `[[]]`)
		b.wantProblem(`the last 3 signals could not be judged: `)
		b.send(d, `[["a",0]]`)
		b.wantProblem("")
	})
	run(t, "watchdog", `{"key":"input[0]","after_ms":60000}`, func(b *bench) {
		b.send(d, `[[],[],[]]`)
		b.wantProblem(`the last 3 signals could not be judged: `)
		b.send(d, `[["a"]]`)
		b.wantProblem("")
	})
}
