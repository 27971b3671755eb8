package capsules_test

import (
	"testing"
	"time"
)

const (
	minute = 60 * 1000
	hour   = 60 * minute
)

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

func TestAWindowTakesSpelledNumbersAndCountsTheRest(t *testing.T) {
	run(t, "window", `{"value":"input.t"}`, func(b *bench) {
		b.send(d, `[{"t":"1.5"},{"t":"warm"},{"t":null}]`)
		b.pass(1000)
		b.want(d, `[{"count":1,"max":1.5,"mean":1.5,"min":1.5}]`)
		b.wantFailures(2, "NaN")
	})
}

func TestAFailedSignalTakesNoRoomInAWindow(t *testing.T) {
	run(t, "window", `{"key":"input","max_keys":1}`, func(b *bench) {
		b.send(d, `["junk",1]`)
		b.pass(1000)
		b.want(d, `[{"count":1,"key":1,"max":1,"mean":1.0,"min":1}]`)
	})
}

func TestWhatIsGatheredIsEmittedAtAStop(t *testing.T) {
	for _, c := range []struct{ name, properties, sent, want string }{
		{"window", `{}`, "[1,2,3]", `[{"count":3,"max":3,"mean":2.0,"min":1,"partial":true}]`},
		{"window", `{}`, "[]", `[]`},
		{"counter", `{}`, "[1,2,3]", `[3]`},
		{"counter", `{}`, "[]", `[]`},
		{"counter", `{"key":"input"}`, `[7,"b","7"]`, `[{"count":2,"key":7},{"count":1,"key":"b"}]`},
	} {
		run(t, c.name, c.properties, func(b *bench) {
			b.send(d, c.sent)
			b.stop()
			b.want(d, c.want)
		})
	}
}

func TestKeyedWindowsOnTheClocksMultiples(t *testing.T) {
	const properties = `{"interval_ms":600000,"align":true,"key":"input.k","value":"input.v"}`
	run(t, "window", properties, func(b *bench) {
		b.stop()
		time.Sleep(13 * time.Minute)
		b.start()
		b.send(d, `[{"k":"a","v":1},{"k":"b","v":5}]`)
		b.restart(minute)
		b.send(d, `[{"k":"a","v":3}]`)
		b.pass(6*minute - 1)
		b.want(d, "[]")
		b.pass(1)
		b.want(d, `[{"count":2,"key":"a","max":3,"mean":2.0,"min":1,"start":"@10:00"},{"count":1,"key":"b","max":5,"mean":5.0,"min":5,"start":"@10:00"}]`)

		// A window that ends while the host is down is emitted at the start, and takes no later number.
		b.send(d, `[{"k":"b","v":7}]`)
		b.restart(25 * minute)
		b.want(d, `[{"count":1,"key":"b","max":7,"mean":7.0,"min":7,"start":"@20:00"}]`)
		b.pass(hour)
		b.want(d, "[]")
	})
}

func TestAWindowKeepsItsBeatAndYieldsToAShorterInterval(t *testing.T) {
	run(t, "window", `{"interval_ms":10000}`, func(b *bench) {
		b.send(d, "[1]")
		b.pass(3000)
		b.restart(1000)
		b.pass(6000)
		b.send(d, "[2]")
		b.pass(9999)
		b.want(d, `[{"count":1,"max":1,"mean":1.0,"min":1}]`)
		b.pass(1)
		b.want(d, `[{"count":1,"max":2,"mean":2.0,"min":2}]`)

		b.send(d, "[3]")
		b.configure(`{"interval_ms":1000}`)
		b.restart(0)
		b.pass(1000)
		b.want(d, `[{"count":1,"max":3,"mean":3.0,"min":3,"partial":true}]`)
	})
}

func TestAWindowReportsWhatWasLost(t *testing.T) {
	run(t, "window", `{}`, func(b *bench) {
		b.send(d, "[1]")
		b.lose(2)
		b.lose(3)
		b.restart(0)
		b.pass(1000)
		b.lose(4)
		b.pass(1000)
		b.send(d, "[2]")
		b.pass(1000)
		b.want(d, `[{"count":1,"lost":5,"max":1,"mean":1.0,"min":1},{"count":0,"lost":4},{"count":1,"max":2,"mean":2.0,"min":2}]`)
	})
	run(t, "window", `{"key":"input"}`, func(b *bench) {
		b.lose(2)
		b.send(d, "[1]")
		b.pass(1000)
		b.want(d, `["gap ~2",{"count":1,"key":1,"lost":2,"lost_exact":false,"max":1,"mean":1.0,"min":1}]`)
	})
}

func TestShiftsFollowTheLocalClockWhenItIsChanged(t *testing.T) {
	const properties = `{"interval_ms":28800000,"align":true,"zone":"Europe/Berlin","offset_ms":21600000}`
	// Each night shift begins at 22:00 and ends at 06:00, and the clock is changed in between.
	for start, hours := range map[string]int{"2000-03-25T21:00:00Z": 7, "2000-10-28T20:00:00Z": 9} {
		for firstSignal := range hours {
			run(t, "window", properties, func(b *bench) {
				begins, _ := time.Parse(time.RFC3339, start)
				b.restart(time.Until(begins) / time.Millisecond)
				b.pass(time.Duration(firstSignal) * hour)
				b.send(d, "[1]")
				b.pass(time.Duration(hours-firstSignal)*hour - 1)
				b.want(d, "[]")
				b.pass(1)
				b.want(d, `[{"count":1,"max":1,"mean":1.0,"min":1,"start":"`+start+`"}]`)
			})
		}
	}
}

func TestAKeyedCounter(t *testing.T) {
	run(t, "counter", `{"key":"input","forget_after_ms":2500}`, func(b *bench) {
		b.pass(500)
		b.send(d, `["a","b","a"]`)
		b.restart(100)
		b.pass(400)
		b.want(d, `[{"count":2,"key":"a"},{"count":1,"key":"b"}]`)
		b.send(d, `["b"]`)
		b.pass(10_000)
		b.want(d, `[{"count":0,"key":"a"},{"count":1,"key":"b"},{"count":0,"key":"a"},{"count":0,"key":"b"},{"count":0,"key":"b"}]`)
	})
}

func TestACounterGoesOnCounting(t *testing.T) {
	run(t, "counter", `{}`, func(b *bench) {
		b.send(d, "[1,1]")
		b.restart(500)
		b.send(d, "[1]")
		b.pass(500)
		b.restart(5500)
		b.want(d, "[3]")
	})
}

func TestAWindowWithItsSum(t *testing.T) {
	run(t, "window", `{"with_sum":true}`, func(b *bench) {
		b.send(d, "[1,2,4.5]")
		b.pass(1000)
		b.want(d, `[{"count":3,"max":4.5,"mean":2.5,"min":1,"sum":7.5}]`)
	})
}

func TestAHeldNumberCountsForAsLongAsItIsTheLatest(t *testing.T) {
	run(t, "window", `{"hold":true}`, func(b *bench) {
		b.pass(500)
		b.send(d, "[8]")
		b.pass(750)
		b.want(d, `[{"count":1,"held_ms":500,"max":8,"mean":8.0,"min":8}]`)
		b.send(d, "[2,0]")
		b.restart(250)
		b.pass(1500)
		b.want(d, `[{"count":2,"held_ms":1000,"max":8,"mean":2.0,"min":0},{"count":0,"held_ms":1000,"max":0,"mean":0.0,"min":0}]`)

		// Of the windows that end while the host is down, only the one that was open is reported.
		b.pass(500)
		b.send(d, "[4]")
		b.restart(3750)
		b.want(d, `[{"count":1,"held_ms":1000,"max":4,"mean":2.0,"min":0}]`)
		b.stop()
		b.want(d, `[{"count":0,"held_ms":250,"max":4,"mean":4.0,"min":4,"partial":true}]`)
	})
}

func TestAHeldNumberEndsWithItsKeyOrWithHold(t *testing.T) {
	const first = `{"count":1,"held_ms":1000,"key":1,"max":1,"mean":1.0,"min":1}`
	run(t, "window", `{"hold":true,"key":"input","forget_after_ms":1500}`, func(b *bench) {
		b.send(d, "[1]")
		b.pass(10_000)
		b.want(d, `[`+first+`,{"count":0,"held_ms":1000,"key":1,"max":1,"mean":1.0,"min":1}]`)
	})
	run(t, "window", `{"hold":true,"key":"input"}`, func(b *bench) {
		b.send(d, "[1]")
		b.pass(1500)
		b.configure(`{"key":"input"}`)
		b.restart(0)
		b.pass(10_000)
		b.want(d, `[`+first+`]`)
	})
}
