package capsules_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

const berlinWindow = `{"key":"input.key","align":true,"zone":"Europe/Berlin","with_sum":true,`

var energyService = []stage{
	{"timed", "timestamp", "", `{"time":"input.ts"}`},
	{"demand", "window", "timed", berlinWindow + `"value":"input.kw","interval_ms":900000}`},
	{"overload", "alarm", "timed", `{"key":"input.key","raise":"input.kw > 20","for_ms":270000}`},
	{"used", "meter", "timed", `{"key":"input.key","value":"input.wh","wrap":65536,"max_step":1000}`},
	{"day", "window", "used", berlinWindow + `"value":"input.delta","interval_ms":86400000}`},
	{"month", "window", "day", berlinWindow + `"value":"input.sum","interval_months":1}`},
}

// trueMeter makes a meter's readings, and works out what they add up to.
type trueMeter struct {
	count                 int
	overloadLeft          int // minutes
	alarm                 liveAlarm
	quarters, days, month map[time.Time][]int
	unsent                []value.Value
}

func (m *trueMeter) measure(at time.Time, berlin *time.Location, kw int) {
	wh := kw * 1000 / 60
	if len(m.days) == 0 {
		wh = 0 // The first count is where counting begins.
	}
	m.count = (m.count + wh) % 65536
	m.alarm.read(at, kw > 20)
	year, month, day := at.In(berlin).Date()
	quarter, midnight, first := at.Truncate(15*time.Minute), time.Date(year, month, day, 0, 0, 0, 0, berlin), time.Date(year, month, 1, 0, 0, 0, 0, berlin)
	m.quarters[quarter] = append(m.quarters[quarter], kw)
	m.days[midnight] = append(m.days[midnight], wh)
	m.month[first] = append(m.month[first], wh)
}

func figures(windows map[time.Time][]int, of func([]int) string) map[string]string {
	all := map[string]string{}
	for start, numbers := range windows {
		all[timeText(start)] = of(numbers)
	}
	return all
}

// It runs over the day of 25 hours that ends October 2027.
func TestEnergyMetersBehindGatewaysThatSendLate(t *testing.T) {
	t.Parallel()
	checkEnergy(t, 24)
}

func TestSoakEnergyMeters(t *testing.T) {
	if os.Getenv("SIGHOST_TEST_LONG") == "" {
		t.Skip("a long form; run it with make soak")
	}
	checkEnergy(t, 200)
}

func checkEnergy(t *testing.T, meters int) {
	// The meters of the site, by their numbers. All others send at once.
	lastBehind := meters/4 - 1  // Their gateway is three hours behind, and then sends it all.
	lastFilling := meters/2 - 1 // Theirs sends the present first, and then fills in the past.
	dayAhead, jumpsBack := meters-2, meters-1
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	start := time.Date(2027, time.October, 30, 22, 0, 0, 0, berlin)
	const minutes = 29 * 60
	// Gateways are away over the first midnight and the change of the clock, or over the month's end.
	isAway := func(id, minute int) bool {
		return (id <= lastFilling && minute >= 110 && minute < 310) || (id <= lastBehind && minute >= 1500 && minute < 1680)
	}
	s := startService(t, start, energyService...)
	defer s.stop()
	s.watch("demand", "overload", "day", "month")

	random := rand.New(rand.NewPCG(1, 2))
	site := make([]trueMeter, meters)
	for id := range site {
		site[id] = trueMeter{
			count: random.IntN(65536), alarm: liveAlarm{raiseFor: 270 * time.Second},
			quarters: map[time.Time][]int{}, days: map[time.Time][]int{}, month: map[time.Time][]int{},
		}
	}
	for minute := range minutes {
		at := start.Add(time.Duration(minute) * time.Minute)
		var arriving []value.Value
		for id := range site {
			m := &site[id]
			// No wait may be under way when a gateway goes: it would run out before its readings come.
			switch {
			case isAway(id, minute+10) && !isAway(id, minute):
				m.overloadLeft = 0
			case minute == 200 || minute == 1000:
				m.overloadLeft = 8
			case m.overloadLeft == 0 && random.IntN(200) == 0:
				m.overloadLeft = 1 + random.IntN(9)
			}
			kw := random.IntN(15)
			if m.overloadLeft > 0 {
				kw, m.overloadLeft = kw+25, m.overloadLeft-1
			}
			m.measure(at, berlin, kw)
			shown := at
			if id == dayAhead {
				shown = at.Add(24 * time.Hour)
			} else if id == jumpsBack && minute >= 980 {
				shown = at.Add(-time.Hour)
			}
			signal := value.MapOf(value.Pair("key", value.Int(int64(id))), value.Pair("kw", value.Int(int64(kw))),
				value.Pair("ts", value.Int(shown.Unix())), value.Pair("wh", value.Int(int64(m.count))))
			switch {
			case isAway(id, minute):
				m.unsent = append(m.unsent, signal)
			case id <= lastBehind:
				arriving, m.unsent = append(append(arriving, m.unsent...), signal), nil
			default:
				arriving, m.unsent = append(append(arriving, signal), m.unsent...), nil
			}
		}
		s.passUntil(at.Add(time.Duration(random.IntN(20_000)) * time.Millisecond))
		s.send(arriving...)
	}
	failures := s.graph.Failures()
	s.rebuild()
	end := start.AddDate(0, 2, 0)
	s.passUntil(end)

	demand, days, months := s.lastSummaries("demand", "count", "max", "mean"), s.lastSummaries("day", "sum"), s.lastSummaries("month", "sum")
	changes := s.changes("overload")
	total := func(numbers []int) string { return fmt.Sprint(float64(sum(numbers))) }
	for id := range dayAhead {
		m, key := &site[id], fmt.Sprint(id)
		m.alarm.passUntil(end)
		wantDemand := figures(m.quarters, func(kw []int) string { return fmt.Sprint(len(kw), slices.Max(kw), float64(sum(kw))/float64(len(kw))) })
		if !maps.Equal(demand[key], wantDemand) {
			t.Fatalf("the demand of %d:\n got %v\nwant %v", id, demand[key], wantDemand)
		}
		if id > lastBehind && id <= lastFilling {
			continue
		}
		if want := figures(m.days, total); !maps.Equal(days[key], want) || len(want) != 3 {
			t.Fatalf("the days of %d:\n got %v\nwant %v", id, days[key], want)
		}
		if want := figures(m.month, total); !maps.Equal(months[key], want) || len(want) != 2 {
			t.Fatalf("the months of %d:\n got %v\nwant %v", id, months[key], want)
		}
		if !slices.Equal(changes[key], m.alarm.changes) {
			t.Fatalf("the alarms of %d:\n got %q\nwant %q", id, changes[key], m.alarm.changes)
		}
	}

	// Each meter behind the gateway that fills in was overloaded at minute 200, and people hear of it once.
	for id := lastBehind + 1; id <= lastFilling; id++ {
		isIts := func(event string) bool { return strings.Contains(event, fmt.Sprintf(`{"key":%d,"since"`, id)) }
		if told := slices.DeleteFunc(slices.Clone(s.list.events), func(event string) bool { return !isIts(event) }); len(told) != 1 {
			t.Errorf("of %d, the list was told %q", id, told)
		}
	}

	// The wrong clocks are reported, and their meters' overloads are not missed.
	if got := failures["timed"]; got.Count != minutes || !strings.Contains(got.Reason, "further ahead") {
		t.Errorf("the clock that is ahead gave %+v", got)
	}
	if got := failures["overload"]; got.Count != uint64(lastFilling-lastBehind)*200+2 || !strings.Contains(got.Reason, "late") {
		t.Errorf("the late readings gave %+v", got)
	}
	for _, id := range []int{dayAhead, jumpsBack} {
		site[id].alarm.passUntil(end)
		if got, want := changes[fmt.Sprint(id)], site[id].alarm.changes; len(got) != len(want) {
			t.Errorf("the alarms of %d:\n got %q\nwant as many as %q", id, got, want)
		}
	}
}
