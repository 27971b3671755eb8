package capsules_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const d = capsule.Default

func TestDeclarationsAreValid(t *testing.T) {
	for _, builtin := range capsules.Builtin() {
		if err := builtin.Validate(); err != nil {
			t.Error(err)
		}
	}
}

func TestUnusablePropertiesAreRefusedByName(t *testing.T) {
	for _, c := range []struct{ name, properties, blamed string }{
		{"ticker", `{"interval_ms":0}`, "interval_ms"},
		{"window", `{"interval_ms":9223372036854775807}`, "interval_ms"},
		{"counter", `{"report_interval_ms":-1}`, "report_interval_ms"},
		{"simulator", `{"end":9}`, "interval_ms"},
		{"simulator", `{"interval_ms":1,"end":9,"step":0}`, "step"},
		{"simulator", `{"interval_ms":1,"end":9,"step":-1}`, "end"},
		{"simulator", `{"interval_ms":1,"end":-9}`, "end"},
		{"simulator", `{"interval_ms":1,"end":9,"count":0}`, "count"},
		{"waveform", `{"frequency_hz":-1}`, "frequency_hz"},
		{"filter", `{"condition":"input >"}`, "condition"},
		{"switch", `{"condition":""}`, "condition"},
		{"state_change", `{"condition":"x"}`, "condition"},
		{"state_change", `{"condition":"input","repeat_ms":-1}`, "repeat_ms"},
		{"transform", `{"expression":"("}`, "expression"},
		{"transform", `{"expression":"'a' * input"}`, "expression"},
		{"filter", `{"condition":80}`, "condition"},
		{"alarm", `{"raise":"input.t - 15"}`, "raise"},
		{"alarm", `{"raise":"input","clear":"state"}`, "clear"},
		{"alarm", `{"raise":"input","key":"input > 1"}`, "key"},
		{"watchdog", `{"after_ms":1,"expect":["a"]}`, "expect"},
		{"watchdog", `{"after_ms":1,"key":"input","expect":["a",true]}`, "expect"},
		{"watchdog", `{"after_ms":1,"key":"input","max_keys":1,"expect":["a","b"]}`, "expect"},
		{"counter", `{"forget_after_ms":5}`, "forget_after_ms"},
		{"accumulate", `{"initial":"state","update":"state"}`, "initial"},
		{"split", `{"items":"len(input)"}`, "items"},
		{"window", `{"value":"keys(input)"}`, "value"},
		{"window", `{"align":true,"zone":"Mars"}`, "zone"},
		{"window", `{"offset_ms":5}`, "align"},
		{"window", `{"interval_months":1}`, "align"},
		{"window", `{"interval_months":1,"interval_ms":5,"align":true}`, "interval_months"},
		{"timestamp", `{"time":"input","zone":"Mars"}`, "zone"},
		{"meter", `{"wrap":65536}`, "max_step"},
		{"meter", `{"wrap":100,"max_step":100}`, "max_step"},
		{"meter", `{"max_step":0}`, "max_step"},
	} {
		_, err := configure(c.name, c.properties)
		if problem, ok := errors.AsType[*capsule.PropertyError](err); !ok || problem.Property != c.blamed {
			t.Errorf("%s %s gave %v", c.name, c.properties, err)
		}
	}
}

func TestRelay(t *testing.T) {
	run(t, "relay", `{}`, func(b *bench) {
		b.send(d, `[1,"a",{"k":[2.0]}]`)
		b.want(d, `[1,"a",{"k":[2.0]}]`)
	})
}

func TestCounter(t *testing.T) {
	run(t, "counter", `{}`, func(b *bench) {
		b.send(d, `[7,"a",true]`)
		b.pass(2000)
		b.want(d, "[3,0]")
	})
}

func TestLogger(t *testing.T) {
	const line = `{"a":"two\nlines"}: instance=it service=test` + "\n"
	for properties, want := range map[string]string{
		`{}`: "[INFO]  " + line, `{"level":"Debug"}`: "[DEBUG] " + line, `{"level":"fatal"}`: "[ERROR] " + line, `{"level":"trace"}`: "",
	} {
		run(t, "logger", properties, func(b *bench) {
			b.send(d, `[{"a":"two\nlines"}]`)
			if b.log.String() != want {
				b.Errorf("%s logged %q", properties, b.log.String())
			}
		})
	}
}

func TestFilter(t *testing.T) {
	run(t, "filter", `{"condition":"input > 2"}`, func(b *bench) {
		b.send(d, `[1,3,"x",2.5]`)
		b.want("true", "[3,2.5]")
		b.want("false", `[1,"x"]`)
		b.wantFailures(1, `input is "x", not a number`)
	})
}

func TestSwitch(t *testing.T) {
	for properties, want := range map[string]string{`{"condition":"input"}`: "[2,3]", `{"condition":"input","default_state":true}`: "[1,2,3]"} {
		run(t, "switch", properties, func(b *bench) {
			for _, step := range [][2]string{{`[0]`, "[1]"}, {"[true]", "[2]"}, {`["x"]`, "[3]"}, {"[false]", "[4]"}, {`["x"]`, "[5]"}} {
				b.send("state", step[0])
				b.send(d, step[1])
			}
			b.want(d, want)
			b.wantFailures(3, `input is "x", not a bool`)
		})
	}
}

func TestASwitchKeepsWhatItWasToldButNotItsDefault(t *testing.T) {
	run(t, "switch", `{"condition":"input"}`, func(b *bench) {
		b.configure(`{"condition":"input","default_state":true}`)
		b.restart(0)
		b.send(d, "[1]")
		b.send("state", "[false]")
		b.restart(0)
		b.send(d, "[2]")
		b.want(d, "[1]")
	})
}

func TestStateChange(t *testing.T) {
	run(t, "state_change", `{"condition":"input > 2"}`, func(b *bench) {
		b.send(d, `["x",1,2,3,"x",4,0]`)
		b.pass(5000)
		b.want(d, `[{"state":false},{"prev_state":false,"state":true},{"prev_state":true,"state":false}]`)
	})
	run(t, "state_change", `{"condition":"input","repeat_ms":100}`, func(b *bench) {
		b.pass(1000)
		b.send(d, `[true]`)
		b.pass(150)
		b.send(d, `[false]`)
		b.pass(50)
		b.want(d, `[{"state":true},{"state":true},{"prev_state":true,"state":false},{"state":false}]`)
	})
}

func TestTransform(t *testing.T) {
	run(t, "transform", `{"expression":"input.c * 2"}`, func(b *bench) {
		b.send(d, `[{"c":2},{"f":2},{"c":0.25},{"c":9223372036854775807}]`)
		b.want(d, "[4,0.5]")
		b.want("failed", `[{"f":2},{"c":9223372036854775807}]`)
		b.wantFailures(2, "input.c * 2 overflows")
	})
}

func TestAMisspeltFieldIsAFailureWithItsCause(t *testing.T) {
	for name, properties := range map[string]string{
		"filter": `{"condition":"input.t > 80"}`, "state_change": `{"condition":"input.t > 80"}`, "alarm": `{"raise":"input.t > 80"}`,
		"transform": `{"expression":"input.t"}`, "window": `{"value":"input.t"}`, "split": `{"items":"input.t"}`,
		"accumulate": `{"initial":0,"update":"state + input.t"}`, "counter": `{"key":"input.t"}`, "watchdog": `{"after_ms":9,"key":"input.t"}`,
	} {
		run(t, name, properties, func(b *bench) {
			b.send(d, `[{"temp":95}]`)
			b.wantFailures(1, "input.t is missing; the map has: temp")
		})
	}
}

func TestAnImpossibleConditionStillRuns(t *testing.T) {
	run(t, "filter", `{"condition":"input - 15"}`, func(b *bench) {
		b.send(d, "[20]")
		b.want("false", "[20]")
		b.wantFailures(1, "input - 15 is 5, not a bool")
	})
}

func TestAGapIsExactOnlyWhereEachSignalGivesOne(t *testing.T) {
	const exact, inexact = `["gap 3"]`, `["gap ~3"]`
	for _, c := range []struct{ name, properties, output, want string }{
		{"relay", `{}`, d, exact},
		{"transform", `{"expression":"input"}`, d, exact},
		{"transform", `{"expression":"input"}`, "failed", "[]"},
		{"filter", `{"condition":"input"}`, "true", inexact},
		{"filter", `{"condition":"input"}`, "false", inexact},
		{"switch", `{"condition":"input"}`, d, inexact},
		{"state_change", `{"condition":"input"}`, d, inexact},
		{"alarm", `{"raise":"input"}`, d, inexact},
		{"watchdog", `{"after_ms":9}`, d, inexact},
		{"accumulate", `{"initial":0,"update":"state"}`, d, inexact},
		{"counter", `{}`, d, inexact},
		{"split", `{}`, d, inexact},
	} {
		run(t, c.name, c.properties, func(b *bench) {
			b.lose(3)
			b.want(c.output, c.want)
		})
	}
	run(t, "logger", `{}`, func(b *bench) {
		b.lose(3)
		if got := b.log.String(); !strings.Contains(got, "count=3 exact=true") {
			b.Errorf("logged %q", got)
		}
	})
}

func TestTheDeepestValueHarmsNoCapsule(t *testing.T) {
	for depth := value.MaxDepth - 2; depth <= value.MaxDepth; depth++ {
		deep, _ := value.ParseJSON([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)))
		for name, properties := range map[string]string{
			"alarm": `{"raise":"len(input) > 0","key":"'k'"}`, "join": `{"key":"'k'"}`, "accumulate": `{"initial":0,"update":"input","key":"'k'"}`,
		} {
			run(t, name, properties, func(b *bench) {
				b.inject(d, value.BatchOf(deep))
				if emitted := len(b.take(d)); depth == value.MaxDepth {
					b.wantFailures(1, "nested more than 32")
				} else if emitted != 1 {
					b.Errorf("%s emitted %d signals at a depth of %d", name, emitted, depth)
				}
				b.snapshot()
				if err := b.graph.Err(); err != nil {
					b.Errorf("%s: %v", name, err)
				}
			}, d)
		}
	}
}

func TestAStateThatIsNotItsOwnIsAFailure(t *testing.T) {
	for name, properties := range map[string]string{
		"ticker": `{}`, "simulator": `{"interval_ms":10,"end":9}`, "switch": `{"condition":"input"}`, "state_change": `{"condition":"input"}`,
		"alarm": `{"raise":"input"}`, "watchdog": `{"after_ms":9}`, "counter": `{}`, "window": `{}`,
	} {
		run(t, name, properties, func(b *bench) {
			b.kept = map[string]capsule.Part{"": {Value: value.MapOf(value.Pair("open", value.Int(1)))}}
			b.crash()
			b.wantFailures(1, "began afresh")
		})
	}
}
