package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

// gateway answers the requests that it likes, and counts them by unit. Any other costs a time-out.
type gateway struct {
	transport
	likes    func(request) bool
	answered [256]int
}

func (g *gateway) answerTimeout() time.Duration { return time.Second }

func (g *gateway) exchange(_ context.Context, r request) ([]byte, error) {
	if !g.likes(r) {
		time.Sleep(time.Second)
		return nil, noAnswer(time.Second)
	}
	g.answered[r.unit]++
	return make([]byte, 2), nil
}

// deaf drops what an instance would emit.
type deaf struct{ capsule.Context }

func (deaf) Do(func()) bool { return true }

// pollFor runs an instance of two points, at 0 and 5, that polls each second.
func (g *gateway) pollFor(t *testing.T, length time.Duration, units string) {
	all := devices{"plc": newDevice("plc", g, field.DeclareLinks(module.New(module.Info{})))}
	in, err := all.newPoller(capsule.Properties{
		"device": value.String("plc"), "unit": parse(t, units), "interval_ms": value.Int(1000),
		"points": parse(t, `{"a": {"holding": 0}, "b": {"holding": 5}}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	in.ctx = deaf{}
	life, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	in.run(life)
}

func TestDeadUnitsDoNotHoldUpTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		g := &gateway{likes: func(r request) bool { return r.unit == 3 || r.unit == 5 && time.Since(start) > 500*time.Second }}
		g.pollFor(t, 1000*time.Second, "[1, 2, 3, 4, 5]")
		if live, revived := g.answered[3]/2, g.answered[5]/2; live < 990 || revived < 470 {
			t.Errorf("the live unit was read %d times in 1,000 s, and the one that came back after 500 s %d times", live, revived)
		}
	})
}

func TestAnAddressThatAUnitKeepsSilentAboutCostsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &gateway{likes: func(r request) bool { return r.pdu[2] == 5 }}
		g.pollFor(t, 100*time.Second, "1")
		if g.answered[1] < 95 {
			t.Errorf("the other point was read %d times in 100 s", g.answered[1])
		}
	})
}
