package capsules_test

import (
	"errors"
	"testing"

	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/sdk/capsule"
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
			if b.send(d, `[{"a":"two\nlines"}]`); b.log.String() != want {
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
		})
	}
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
	})
}

func TestWindow(t *testing.T) {
	run(t, "window", `{}`, func(b *bench) {
		for sent, want := range map[string]string{
			`[4,"x",1.5,null,0.5]`:                `[{"count":3,"max":4,"mean":2.0,"min":0.5}]`,
			`[-3,-1]`:                             `[{"count":2,"max":-1,"mean":-2.0,"min":-3}]`,
			`[0.1,0.1,0.1]`:                       `[{"count":3,"max":0.1,"mean":0.1,"min":0.1}]`,
			`[1.5e308,1.5e308,0,0]`:               `[{"count":4,"max":1.5e+308,"mean":7.5e+307,"min":0}]`,
			`[9007199254740992,9007199254740993]`: `[{"count":2,"max":9007199254740993,"mean":9007199254740992.0,"min":9007199254740992}]`,
			`["x"]`:                               `[]`,
		} {
			b.send(d, sent)
			b.pass(2000)
			b.want(d, want)
		}
	})
}
