package capsules_test

import "testing"

const freezer = `{"raise":"input > -15","clear":"input < -17","for_ms":120000}`

func TestAnAlarmRisesByTheClockAndClearsWithHysteresis(t *testing.T) {
	run(t, "alarm", freezer, func(b *bench) {
		b.send(d, "[-20]")
		b.want(d, `[{"since":"@00:00","state":false,"value":-20}]`)

		b.send(d, "[-10]")
		b.pass(minute)
		b.send(d, "[-16]") // Inside the band, raise does not hold.
		b.pass(minute)
		b.send(d, `[-12]`)
		b.pass(minute)
		b.send(d, `["-11","broken",null]`)
		b.pass(minute - 1)
		b.want(d, "[]")
		b.pass(1)
		b.want(d, `[{"since":"@02:00","state":true,"value":"-11"}]`)
		b.wantFailures(2, "input is NaN, not a number")

		b.send(d, "[-16,-5,null]")
		b.pass(10 * minute)
		b.send(d, "[-18,-19]")
		b.want(d, `[{"since":"@14:00","state":false,"value":-18}]`)
	})
}

func TestAnAlarmsFirstSignal(t *testing.T) {
	run(t, "alarm", `{"raise":"input > 0"}`, func(b *bench) {
		b.send(d, `["x",1,2,0]`)
		b.want(d, `[{"since":"@00:00","state":true,"value":1},{"since":"@00:00","state":false,"value":0}]`)
	})
	run(t, "alarm", `{"raise":"input > 0","for_ms":1500}`, func(b *bench) {
		b.pass(250)
		b.send(d, `[1]`)
		b.pass(1500)
		b.want(d, `[{"since":"@00:00.25","state":false,"value":1},{"since":"@00:00.25","state":true,"value":1}]`)
	})
}

func TestAnAlarmWaitsToClear(t *testing.T) {
	run(t, "alarm", `{"raise":"input","clear_for_ms":10000}`, func(b *bench) {
		b.send(d, "[true,false]")
		b.pass(9000)
		b.send(d, "[true,false]")
		b.pass(9000)
		b.want(d, `[{"since":"@00:00","state":true,"value":true}]`)
		b.pass(1000)
		b.want(d, `[{"since":"@00:09","state":false,"value":false}]`)
	})
}

func TestAnAlarmOutlivesTheHost(t *testing.T) {
	run(t, "alarm", freezer, func(b *bench) {
		b.send(d, "[-10]")
		b.take(d)
		b.pass(minute)
		b.restart(30_000)
		b.pass(29_999)
		b.want(d, "[]")
		b.pass(1)
		b.want(d, `[{"since":"@00:00","state":true,"value":-10}]`)

		b.snapshot()
		b.crash()
		b.send(d, "[-10]")
		b.pass(10 * minute)
		b.want(d, "[]")
		b.send(d, "[-20]")
		b.want(d, `[{"since":"@12:00","state":false,"value":-20}]`)
	})
}

func TestAPendingAlarmFollowsAChangedLimit(t *testing.T) {
	run(t, "alarm", freezer, func(b *bench) {
		b.send(d, "[-10]")
		b.take(d)
		b.configure(`{"raise":"input > -5","for_ms":120000}`)
		b.restart(0)
		b.pass(10 * minute)
		b.want(d, "[]")
	})
}

func TestEachKeyHasItsOwnAlarm(t *testing.T) {
	run(t, "alarm", `{"key":"input[0]","raise":"input[1] > 0","for_ms":1000,"max_keys":2}`, func(b *bench) {
		b.send(d, `[["junk","x"],[7,1],["b",1]]`) // A key without a decided signal takes no room.
		b.take(d)
		b.send(d, `[["7",2],["b",0],["c",1]]`)
		b.wantFailures(2, `no room for the key "c"`)
		b.pass(1000)
		b.want(d, `[{"key":7,"since":"@00:00","state":true,"value":["7",2]}]`)
	})
}

func TestAKeyedStateChange(t *testing.T) {
	run(t, "state_change", `{"key":"input[0]","condition":"input[1] > 80","repeat_ms":1000}`, func(b *bench) {
		b.send(d, `[["a","95.5"],["b",1]]`)
		b.restart(500)
		b.send(d, `[["a",90],["b",90]]`)
		b.want(d, `[{"key":"a","state":true},{"key":"b","state":false},{"key":"b","prev_state":false,"state":true}]`)
		b.pass(500)
		b.want(d, `[{"key":"a","state":true},{"key":"b","state":true}]`)
	})
}
