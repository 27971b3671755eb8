package capsules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

const fiveMinutes = `{"after_ms":300000,"key":"input"}`

func TestAWatchdogReportsSilenceAndItsEnd(t *testing.T) {
	run(t, "watchdog", fiveMinutes, func(b *bench) {
		b.send(d, `["a","b"]`)
		b.want(d, `[{"key":"a","since":"@00:00","state":false},{"key":"b","since":"@00:00","state":false}]`)
		b.pass(4 * minute)
		b.send(d, `["b"]`)
		b.pass(minute)
		b.want(d, `[{"key":"a","since":"@00:00","state":true}]`)
		b.pass(20 * minute)
		b.send(d, `["a","a"]`)
		b.want(d, `[{"key":"b","since":"@04:00","state":true},{"key":"a","since":"@25:00","state":false}]`)
		b.pass(5 * minute)
		b.want(d, `[{"key":"a","since":"@25:00","state":true}]`)
	})
}

func TestAWatchdogWithoutAKeyExpectsASignal(t *testing.T) {
	run(t, "watchdog", `{"after_ms":1000}`, func(b *bench) {
		b.pass(600)
		b.restart(5000)
		b.pass(399)
		b.want(d, "[]")
		b.pass(1)
		b.send(d, "[1]")
		b.want(d, `[{"since":"@00:00","state":true},{"since":"@00:06","state":false}]`)
	})
}

func TestAWatchdogsClocksStandStill(t *testing.T) {
	for name, outage := range map[string]func(*bench){
		"while it is not enabled": func(b *bench) {
			b.send("enabled", `[false,"yes"]`)
			b.wantFailures(1, `takes true or false, not the string "yes"`)
			b.pass(hour)
			b.send("enabled", "[true]")
		},
		"while the host is down": func(b *bench) { b.restart(hour) },
		"while it is not enabled across a restart": func(b *bench) {
			b.send("enabled", "[false]")
			b.restart(hour)
			b.pass(hour)
			b.send("enabled", "[true]")
		},
		"after a crash in a long silence": func(b *bench) {
			b.snapshot()
			b.crash()
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, "watchdog", `{"after_ms":300000,"key":"input","forget_after_ms":1000}`, func(b *bench) {
				b.send(d, `["a"]`)
				b.snapshot()
				b.take(d)
				b.pass(3 * minute)
				outage(b)
				b.pass(2*minute - 1)
				b.want(d, "[]")
				b.pass(1)
				if got := b.take(d); len(got) != 2 || !strings.HasSuffix(got[0].String(), `00:00:00Z","state":true}`) {
					b.Errorf("it should be reported silent, and then forgotten: %v", got)
				}
			})
		})
	}
}

func TestASilentKeyIsReportedOnceAcrossARestart(t *testing.T) {
	run(t, "watchdog", fiveMinutes, func(b *bench) {
		b.send(d, `["a"]`)
		b.pass(10 * minute)
		b.take(d)
		b.restart(minute)
		b.pass(10 * minute)
		b.send(d, `["a"]`)
		b.want(d, `[{"key":"a","since":"@21:00","state":false}]`)
	})
}

func TestExpectedKeys(t *testing.T) {
	run(t, "watchdog", `{"after_ms":300000,"key":"input","expect":[1,2,3],"forget_after_ms":1000}`, func(b *bench) {
		b.pass(4 * minute)
		b.send(d, `["1"]`)
		b.want(d, `[{"key":1,"since":"@04:00","state":false}]`)

		// 3 is no longer expected, and 4 has its full time.
		b.configure(`{"after_ms":300000,"key":"input","expect":[1,2,4],"forget_after_ms":1000}`)
		b.restart(0)
		b.pass(minute)
		b.want(d, `[{"key":2,"since":"@00:00","state":true}]`)
		b.pass(4 * minute)
		b.want(d, `[{"key":1,"since":"@04:00","state":true},{"key":4,"since":"@04:00","state":true}]`)

		// They are not forgotten, and so not reported anew.
		b.pass(hour)
		b.restart(0)
		b.pass(hour)
		b.want(d, "[]")
	})
}

func TestAWatchdogWithManyKeysGoesOnThroughAnApply(t *testing.T) {
	const keys = 2000
	run(t, "watchdog", fiveMinutes, func(b *bench) {
		var batch value.Batch
		for key := range int64(keys) {
			batch.Add(value.Int(key))
		}
		b.inject(d, batch)
		b.take(d)
		b.pass(3 * minute)
		b.configure(`{"after_ms":240000,"key":"input","expect":[5,"new"]}`)
		if _, err := b.graph.Apply([]flow.Node{b.node}, nil, time.Minute); err != nil {
			b.Fatal(err)
		}
		b.pass(minute - 1)
		b.want(d, "[]")
		b.pass(1)
		if silent := len(b.take(d)); silent != keys {
			b.Errorf("%d keys fell silent", silent)
		}
		b.pass(3 * minute)
		b.want(d, `[{"key":"new","since":"@03:00","state":true}]`)
	})
}
