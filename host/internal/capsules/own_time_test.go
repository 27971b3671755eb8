package capsules_test

import (
	"fmt"
	"testing"
)

func TestABurstGivesTheChangesOfItsOwnTimes(t *testing.T) {
	run(t, "alarm", `{"raise":"input > 0","for_ms":120000,"clear_for_ms":30000}`, func(b *bench) {
		b.pass(50 * minute)
		b.sendTimed(d, "[[0,0],[60,1],[61,0],[300,1],[360,2],[600,0],[900,0],[960,3]]")
		b.want(d, `[["@00:00",{"since":"@00:00","state":false,"value":0}],`+
			`["@07:00",{"since":"@05:00","state":true,"value":2}],["@10:30",{"since":"@10:00","state":false,"value":0}]]`)

		// The key's clock runs on from its newest signal, also through a restart.
		b.restart(minute)
		b.pass(minute - 1)
		b.want(d, "[]")
		b.pass(1)
		b.want(d, `[["@18:00",{"since":"@16:00","state":true,"value":3}]]`)
		b.wantFailures(0, "")
	})
}

func TestOneKeyThatIsBehindHoldsUpNoOther(t *testing.T) {
	run(t, "alarm", `{"key":"input[0]","raise":"input[1] > 0","for_ms":60000}`, func(b *bench) {
		b.pass(30 * minute)
		b.sendTimed(d, `[[1800,["live",1]],[0,["behind",1]]]`)
		b.take(d)
		b.pass(minute)
		b.want(d, `[["@31:00",{"key":"live","since":"@30:00","state":true,"value":["live",1]}],["@01:00",{"key":"behind","since":"@00:00","state":true,"value":["behind",1]}]]`)
	})
}

func TestASignalWithoutATimeIsJudgedAtItsKeysClock(t *testing.T) {
	run(t, "alarm", `{"raise":"input > 0","for_ms":60000}`, func(b *bench) {
		b.pass(30 * minute)
		b.sendTimed(d, "[[0,0]]")
		b.take(d)
		b.pass(10_000)
		b.send(d, "[1]")
		b.sendTimed(d, "[[10,2]]")
		b.pass(minute)
		b.want(d, `[["@01:10",{"since":"@00:10","state":true,"value":2}]]`)
	})
}

func TestADeviceWhoseClockIsStuckStaysWatched(t *testing.T) {
	run(t, "alarm", `{"raise":"input > 0","for_ms":60000}`, func(b *bench) {
		for range 7 {
			b.sendTimed(d, "[[1,1]]")
			b.pass(10_000)
		}
		b.want(d, `[["@00:01",{"since":"@00:01","state":false,"value":1}],["@01:01",{"since":"@00:01","state":true,"value":1}]]`)
	})
}

func TestNoChangeHasATimeBeforeTheLast(t *testing.T) {
	run(t, "alarm", `{"raise":"input > 0","for_ms":60000}`, func(b *bench) {
		b.sendTimed(d, "[[0,1]]")
		b.take(d)
		b.pass(5 * minute)
		b.restart(0)
		b.sendTimed(d, "[[30,0]]")
		b.want(d, `[["@01:00",{"since":"@00:00","state":true,"value":1}],["@01:00",{"since":"@00:30","state":false,"value":0}]]`)
	})
}

func TestAClockThatWasFarAheadDatesNoLaterChange(t *testing.T) {
	run(t, "state_change", `{"condition":"input"}`, func(b *bench) {
		b.sendTimed(d, "[[1e9,true]]")
		b.take(d)
		for second := 0; second <= 60; second += 30 {
			b.sendTimed(d, fmt.Sprintf("[[%d,false]]", second))
			b.pass(30_000)
		}
		b.want(d, `[{"prev_state":true,"state":false}]`)
	})
}

func TestALateSignalGoesToLate(t *testing.T) {
	for name, properties := range map[string]string{
		"alarm": `{"raise":"input > 0"}`, "state_change": `{"condition":"input > 0"}`, "meter": `{}`, "join": `{}`, "window": `{"hold":true}`,
	} {
		run(t, name, properties, func(b *bench) {
			b.sendTimed(d, "[[20,0]]")
			b.take(d)
			b.restart(0)
			b.sendTimed(d, "[[10,5]]")
			b.want(d, "[]")
			b.lose(1)
			b.want("late", `[["@00:10",5]]`)
			b.wantFailures(1, "the signal is late: it is of 2000-01-01T00:00:10Z, and one of 2000-01-01T00:00:20Z came before it")
		}, d)
	}
}

func TestAnExcursionInThePastIsReportedOnceForItsBurst(t *testing.T) {
	run(t, "alarm", `{"raise":"input > 0"}`, func(b *bench) {
		b.pass(30 * minute)
		b.sendTimed(d, "[[1800,0],[60,0],[120,4],[180,5],[240,0],[300,6]]")
		b.snapshot()
		b.crash()
		b.pass(1000)
		b.wantListed(`excursion of 3m0s {"since":"@02:00","state":true,"uncertain":true,"value":4}`)
		b.sendTimed(d, "[[360,7]]") // The gateway is slow, and this is the same burst.
		b.pass(2 * minute)
		b.restart(0)
		b.pass(1000)
		b.wantListed("")

		b.sendTimed(d, "[[1920,0],[10,8]]")
		b.pass(1000)
		b.wantListed(`excursion of 0s {"since":"@00:10","state":true,"uncertain":true,"value":8}`)
		b.pass(2 * minute)
		b.sendTimed(d, "[[2040,1],[20,8]]") // It is raised, so people know.
		b.pass(1000)
		b.wantListed("")
	})
}

func TestAClockThatIsSetBackIsFollowed(t *testing.T) {
	for name, c := range map[string]struct {
		step     int // seconds of the device's clock, for each 30 s
		followed bool
	}{"it was set back": {30, true}, "it fills in the past": {300, false}, "it repeats one reading": {0, false}} {
		t.Run(name, func(t *testing.T) {
			run(t, "alarm", `{"raise":"input > 0"}`, func(b *bench) {
				b.pass(50 * minute)
				b.sendTimed(d, "[[3000,0]]")
				b.take(d)
				for i := range 4 {
					b.pass(30_000)
					b.sendTimed(d, fmt.Sprintf("[[%d,1]]", 60+i*c.step))
				}
				if !c.followed {
					b.want(d, "[]")
					return
				}
				b.wantFailures(2, "late")
				b.want(d, `[["@50:00",{"since":"@02:00","state":true,"value":1}]]`)
			})
		})
	}
}

func TestAWaitGoesOnWhenItsClockIsSetBack(t *testing.T) {
	run(t, "alarm", `{"raise":"input > 0","for_ms":300000}`, func(b *bench) {
		b.pass(50 * minute)
		b.sendTimed(d, "[[3000,1]]")
		b.take(d)
		for i := range 4 {
			b.pass(minute)
			b.sendTimed(d, fmt.Sprintf("[[%d,1]]", 660+i*60))
		}
		b.want(d, "[]")
		b.pass(minute)
		b.want(d, `[["@50:00",{"since":"@10:00","state":true,"value":1}]]`)
	})
}

func TestRemindersGoByTheServicesClock(t *testing.T) {
	run(t, "state_change", `{"condition":"input","repeat_ms":60000}`, func(b *bench) {
		b.pass(30 * minute)
		b.sendTimed(d, "[[0,false],[60,true],[1700,true]]")
		b.pass(minute)
		b.want(d, `[["@00:00",{"state":false}],["@01:00",{"prev_state":false,"state":true}],{"state":true}]`)
	})
}

func TestEachInputOfAJoinHasItsOwnOrder(t *testing.T) {
	run(t, "join", `{"max_age_ms":60000}`, func(b *bench) {
		b.pass(30 * minute)
		b.sendTimed("volts", "[[100,230]]")
		b.sendTimed("amps", "[[90,2],[160,3],[161,4]]")
		b.send("volts", "[231]")
		b.want(d, `[["@01:30",{"amps":2,"volts":230}],["@02:40",{"amps":3,"volts":230}],{"amps":4,"volts":231}]`)
		b.wantFailures(0, "")
	}, "volts", "amps")
}
