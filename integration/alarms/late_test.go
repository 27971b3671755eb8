package alarms_test

import (
	"testing"
	"time"

	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func TestAnExcursionThatIsFilledInLaterIsListedAsUncertain(t *testing.T) {
	t.Parallel()
	h := startIn(t, project(t, map[string]string{"cold": `capsules:
  in: {type: relay}
  timed: {type: timestamp, from: in, time: input.ts}
  warm: {type: alarm, from: timed, key: input.id, raise: input.temp > 0, for: 5m}
`}))
	now := time.Now().Unix()
	measured := func(minutesAgo int64, temp int) value.Value {
		return value.Merge(reading("fish", temp), value.MapOf(value.Pair("ts", value.Int(now-60*minutesAgo))))
	}
	h.Inject("cold/in", measured(0, -18), measured(60, -18), measured(50, 4), measured(40, 6), measured(30, -18))
	moduletest.Eventually(t, "the excursion to be listed", func() bool { return len(list(t, h).Alarms) > 0 })
	wantList(t, h, "1 warm fish cleared uncertain")
}
