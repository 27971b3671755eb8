package capsules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/value"
)

func TestAJoinWaitsForEachInputOfAKey(t *testing.T) {
	run(t, "join", `{"key":"input[0]","max_age_ms":1000}`, func(b *bench) {
		b.send("volts", `[["a",230],["b",231]]`)
		b.restart(1000)
		b.send("amps", `[["a",2]]`)
		b.want(d, `[{"amps":["a",2],"key":"a","volts":["a",230]}]`)
		b.pass(1)
		b.send("amps", `[["a",3]]`)
		b.want(d, "[]")
		b.send("volts", `[["a",229]]`)
		b.want(d, `[{"amps":["a",3],"key":"a","volts":["a",229]}]`)
	}, "volts", "amps")
}

func TestAJoinsDefaultStandsInForWhatIsMissingOrOld(t *testing.T) {
	run(t, "join", `{"defaults":{"defrost":false},"max_age_ms":1000}`, func(b *bench) {
		b.send(d, "[-20]")
		b.send("defrost", "[true]")
		b.pass(2000)
		b.send(d, "[-5]")
		b.want(d, `[{"defrost":false,"in":-20},{"defrost":true,"in":-20},{"defrost":false,"in":-5}]`)
	}, d, "defrost")
}

func TestAJoinChecksItsInputs(t *testing.T) {
	node, _ := configure("join", `{"key":"input","defaults":{"defrost":false}}`)
	for inputs, want := range map[string]string{
		"temp defrosts": `defaults: "defrost" is not one of its inputs: temp, defrosts; did you mean defrosts?`,
		"key defrost":   "an input cannot be named key",
		"temp defrost":  "<nil>",
	} {
		if got := fmt.Sprint(node.Type.CheckInputs(node.Properties, strings.Fields(inputs))); !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %s", inputs, got)
		}
	}
}

func TestAccumulate(t *testing.T) {
	run(t, "accumulate", `{"initial":0,"update":"state + input"}`, func(b *bench) {
		b.send(d, `[1,"x",null,"2",1e308,1e308]`)
		b.wantFailures(3, "not a finite number")
		b.restart(0)
		b.send(d, `[-1e308]`)
		b.want(d, `[{"value":1},{"value":3},{"value":1e+308},{"value":0.0}]`)
	})
	const meter = `{"key":"input.id","initial":"{last: input.n, total: 0}",
		"update":"{last: input.n, total: state.total + (input.n - state.last + 65536) % 65536}"}`
	run(t, "accumulate", meter, func(b *bench) {
		b.send(d, `[{"id":"a"},{"id":"a","n":65530},{"id":"b","n":5}]`)
		b.take(d)
		b.restart(0)
		b.send(d, `[{"id":"a","n":4}]`)
		b.want(d, `[{"key":"a","value":{"last":4,"total":10}}]`)
	})
}

func TestSplit(t *testing.T) {
	run(t, "split", `{}`, func(b *bench) {
		b.send(d, `[[1,[2]],[],"x",[{}]]`)
		b.want(d, "[1,[2],{}]")
		b.wantFailures(1, `input is "x", not a list`)
	})
	run(t, "split", `{"items":"input.probes","each":"{key: concat(input.id, '-', index), t: item.t}"}`, func(b *bench) {
		b.send(d, `[{"id":"a","probes":[{"t":1},{},{"t":3}]}]`)
		b.want(d, `[{"key":"a-0","t":1},{"key":"a-2","t":3}]`)
		b.wantFailures(1, "item.t is missing")
	})
}

func TestALongListIsSplitInTurnsAndInOrder(t *testing.T) {
	const length = 100_000
	items := make([]value.Value, length)
	for i := range items {
		items[i] = value.Int(int64(i))
	}
	for _, finish := range []func(*bench){(*bench).stop, func(b *bench) { b.pass(0) }} {
		runOn(t, true, "split", `{}`, func(b *bench) {
			batch := value.BatchOf(value.List(items...))
			batch.AddLost(2)
			batch.Add(value.List(value.Int(-1)))
			b.inject(d, batch)
			finish(b)
			got := b.take(d)
			want := value.List(append(items[:length:length], value.String("gap ~2"), value.Int(-1))...)
			if value.List(got...) != want {
				b.Errorf("%d signals, ending in %v", len(got), got[len(got)-3:])
			}
		})
	}
}

func TestAKeyThatLacksAnInputIsAFailure(t *testing.T) {
	run(t, "join", `{"key":"input[0]"}`, func(b *bench) {
		b.send("reading", `[["new",25],["known",4]]`)
		b.send("limit", `[["known",8]]`)
		b.restart(minute - 1)
		b.wantFailures(0, "")
		b.pass(1)
		b.wantFailures(1, `the key "new" has had no value at the input limit for a minute`)
		b.send("reading", `[["new",25]]`)
		b.wantFailures(2, `"new"`)
		b.send("limit", `[["new",8]]`)
		b.pass(hour)
		b.wantFailures(2, "")
	}, "reading", "limit")
}

func TestAJoinEmitsOnTheInputsThatItIsTold(t *testing.T) {
	for _, properties := range []string{`{"on":"reading"}`, `{"on":["reading"]}`} {
		run(t, "join", properties, func(b *bench) {
			b.send("limit", "[8]")
			b.pass(hour)
			b.send("reading", "[4]")
			b.send("limit", "[9]")
			b.send("reading", "[5]")
			b.want(d, `[{"limit":8,"reading":4},{"limit":9,"reading":5}]`)
			b.wantFailures(0, "")
		}, "reading", "limit")
	}
	node, _ := configure("join", `{"on":["redding"]}`)
	if got := fmt.Sprint(node.Type.CheckInputs(node.Properties, []string{"reading"})); !strings.HasSuffix(got, "did you mean reading?") {
		t.Error(got)
	}
}
