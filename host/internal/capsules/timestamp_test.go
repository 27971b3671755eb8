package capsules_test

import (
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

func TestATimeIsReadInEverySpelling(t *testing.T) {
	run(t, "timestamp", `{"time":"input","zone":"Europe/Berlin"}`, func(b *bench) {
		for _, given := range []string{
			`946684862.5`, `946684862500`, `946684862500000`, `946684862500000001`, `9.466848625e17`, `"946684862500"`,
			`"2000-01-01T00:01:02.5Z"`, `"1999-12-31T19:01:02.5-05:00"`, `"2000-01-01 01:01:02.5"`, `"2000-01-01T01:01:02.500+0100"`,
		} {
			b.send(d, "["+given+"]")
			if at, _ := b.take(d)[0].Item(0); at != value.String("2000-01-01T00:01:02.5Z") {
				b.Errorf("%s is %s", given, at)
			}
		}
		b.lose(2)
		b.want(d, `["gap 2"]`)
		b.wantFailures(0, "")
	})
}

func TestASignalWithAWrongTimeIsAFailureAndGoesOn(t *testing.T) {
	for signal, reason := range map[string]string{
		`{"t":"noon"}`:           `the time "noon" is neither Unix time nor`,
		`{"t":"2000-13-01"}`:     `the time "2000-13-01" is neither`,
		`{"t":true}`:             `the time true is neither`,
		`{"t":1e+300}`:           `the time 1e+300 is neither`,
		`{"t":0}`:                "the time 0 is 1970-01-01T00:00:00Z, which is further behind the service's clock than max_behind_ms allows",
		`{"t":-5}`:               "the time -5 is",
		`{"t":946685101}`:        "the time 946685101 is 2000-01-01T00:05:01Z, which is further ahead of",
		`{"t":"9999-01-01"}`:     "further ahead of",
		`{"time":946684800}`:     "input.t is missing",
		`{"t":99999999999999.0}`: "further ahead of",
	} {
		for _, properties := range []string{`{"time":"input.t"}`, `{"time":"input.t","reorder_ms":1000}`} {
			run(t, "timestamp", properties, func(b *bench) {
				b.sendTimed(d, "[[5,"+signal+"]]")
				b.want(d, "["+signal+"]")
				b.wantFailures(1, reason)
			})
		}
	}
}

func TestTheRepeatedHourIsToldByTheServicesClock(t *testing.T) {
	run(t, "timestamp", `{"time":"input","zone":"Europe/Berlin"}`, func(b *bench) {
		b.restart(time.Until(time.Date(2000, time.October, 29, 0, 31, 0, 0, time.UTC)) / time.Millisecond)
		b.send(d, `["2000-10-29T02:30:00"]`)
		b.pass(hour)
		b.send(d, `["2000-10-29T02:30:00","2000-10-29T02:30:00+02:00"]`)
		b.want(d, `[["2000-10-29T00:30:00Z","2000-10-29T02:30:00"],["2000-10-29T01:30:00Z","2000-10-29T02:30:00"],["2000-10-29T00:30:00Z","2000-10-29T02:30:00+02:00"]]`)
	})
}

const reordering = `{"time":"946684800 + input[1]","key":"input[0]","reorder_ms":5000}`

func TestEachKeysSignalsAreLetGoInOrder(t *testing.T) {
	run(t, "timestamp", reordering, func(b *bench) {
		b.send(d, `[["a",2],["b",9]]`)
		b.pass(3000)
		b.send(d, `[["a",3],["a",1],[true,4]]`)
		b.want(d, `[["@00:04",[true,4]]]`)
		b.wantFailures(1, "not a string or an int")
		b.pass(1999)
		b.want(d, "[]")
		b.pass(1)
		b.want(d, `[["@00:01",["a",1]],["@00:02",["a",2]],["@00:09",["b",9]]]`)

		b.snapshot()
		b.crash()
		b.send(d, `[["a",2.5]]`)
		b.pass(5000)
		b.want(d, `[["@00:02.5",["a",2.5]],["@00:03",["a",3]]]`)

		b.send(d, `[["a",5],["a",4]]`)
		b.stop()
		b.want(d, `[["@00:04",["a",4]],["@00:05",["a",5]]]`)
	})
}

func TestWhatIsHeldForReorderingIsBounded(t *testing.T) {
	runOn(t, true, "timestamp", `{"time":"946684800000 + input","reorder_ms":5000}`, func(b *bench) {
		var batch value.Batch
		for i := range int64(10_002) {
			batch.Add(value.Int(i))
		}
		b.inject(d, batch)
		b.want(d, `[["@00:00",0],["@00:00.001",1]]`)
		b.wantFailures(2, "a key holds at most 10000 signals")
		b.pass(5000)
		if got := len(b.take(d)); got != 10_000 {
			b.Errorf("%d were let go", got)
		}
	})
}

func TestTimeIsTheSignalsInEveryExpression(t *testing.T) {
	run(t, "transform", `{"expression":"now() - time()"}`, func(b *bench) {
		b.pass(minute)
		b.sendTimed(d, "[[20,0]]")
		b.send(d, "[0]")
		b.want(d, `[["@00:20",40000],0]`)
	})
	run(t, "counter", `{"key":"time() % 60000"}`, func(b *bench) {
		b.sendTimed(d, "[[20,0]]")
		b.pass(1000)
		b.want(d, `[{"count":1,"key":20000}]`)
	})
}
