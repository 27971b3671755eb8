package apply_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/client"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestRandomAppliesLoseNoSignal(t *testing.T) {
	t.Parallel()
	applyAtRandom(t, 40)
}

func TestSoakRandomAppliesLoseNoSignal(t *testing.T) {
	if !rig.Long() {
		t.Skip("the long form")
	}
	applyAtRandom(t, 200)
}

// stage is an instance that passes each number on, whatever its edition.
type stage struct {
	name, kind string
	edition    int
}

var stageKinds = map[string]string{
	"relay":     "description: edition %d",
	"filter":    "condition: input > -1 - %d",
	"transform": "expression: input + 0 * %d",
	"pass":      "edition: %d",
}

// line leads numbers from a source through stages to out. After that, two instances that count them
// show whether state is handed on exactly.
type line struct {
	stages    []stage
	made      int
	near, far int // editions of the two that count
}

func (l *line) String() string {
	var text strings.Builder
	text.WriteString("capsules:\n  source: {type: simulator, end: 1000000000000, interval_ms: 1, count: 3}\n")
	from := "source"
	for _, s := range l.stages {
		fmt.Fprintf(&text, "  %s:\n    type: %s\n    from: %s\n    "+stageKinds[s.kind]+"\n", s.name, s.kind, from, s.edition)
		from = s.name
		if s.kind == "filter" {
			from += "/true"
		}
	}
	fmt.Fprintf(&text, "  out: {type: relay, from: %s}\n", from)
	fmt.Fprintf(&text, "  ones: {type: transform, from: out, expression: 1}\n")
	fmt.Fprintf(&text, "  far: {type: total, from: ones, edition: %d}\n", l.far)
	fmt.Fprintf(&text, "  sums: {type: accumulate, from: out, initial: %d * 0, update: state + 1}\n", l.near)
	fmt.Fprintf(&text, "  near: {type: transform, from: sums, expression: input.value}\n")
	return text.String()
}

func (l *line) change(random *rand.Rand) {
	kind := []string{"relay", "filter", "transform", "pass", "pass"}[random.IntN(5)]
	l.made++
	if len(l.stages) < 2 {
		l.stages = append(l.stages, stage{name: fmt.Sprint("s", l.made), kind: kind})
		return
	}
	i, j := random.IntN(len(l.stages)), random.IntN(len(l.stages))
	switch random.IntN(7) {
	case 0:
		l.stages = slices.Insert(l.stages, i, stage{name: fmt.Sprint("s", l.made), kind: kind})
	case 1:
		l.stages = slices.Delete(l.stages, i, i+1)
	case 2:
		l.stages[i], l.stages[j] = l.stages[j], l.stages[i]
	case 3:
		l.stages[i].kind = kind
	case 4:
		l.stages[i].edition++
	case 5:
		l.near++
	case 6:
		l.far++
	}
}

// viewer follows a terminal whose numbers must rise by one.
type viewer struct {
	path    string
	watcher *moduletest.Watcher
	last    int64
}

// readPast reads until a signal that the host saw after that time.
func (v *viewer) readPast(t *testing.T, unixMilli int64, l *line) {
	t.Helper()
	for {
		event := v.watcher.Next()
		n, _ := event.Value.AsInt()
		if event.Gap != client.NoGap || (v.last > 0 && n != v.last+1) {
			t.Fatalf("%s: after %d came %+v, in:\n%s", v.path, v.last, event, l)
		}
		v.last = n
		if event.UnixMilli > unixMilli {
			return
		}
	}
}

func applyAtRandom(t *testing.T, applies int) {
	l, random := &line{}, seeded(t)
	dir := projectWith(t, l.String())
	h := startIn(t, dir)
	var viewers []*viewer
	for _, path := range []string{"main/out", "main/near", "main/far"} {
		viewers = append(viewers, &viewer{path: path, watcher: h.Watch(path)})
	}
	apply := func() (manage.Applied, error) {
		if random.IntN(2) == 0 {
			return h.Manage().Apply(t.Context(), false)
		}
		return h.Manage().ApplyService(t.Context(), "main", false)
	}

	changes := 0
	for round := range applies {
		for range 1 + random.IntN(3) {
			l.change(random)
		}
		if round%10 == 5 {
			before := h.Get("/services/main/config")
			save(t, dir, l.String()+"  broken: {type: relay, from: nowhere}\n")
			_, err := apply()
			if !errors.Is(err, fault.InvalidConfig) || strings.ReplaceAll(h.Get("/services/main/config"), `"dirty":true`, `"dirty":false`) != before {
				t.Fatalf("an invalid edit gave %v, or changed the service", err)
			}
		}
		save(t, dir, l.String())
		applied, err := apply()
		must(t, err)
		changes += len(applied.Changes)
		now := time.Now().UnixMilli()
		for _, v := range viewers {
			v.readPast(t, now, l)
		}
	}

	service, err := h.Manage().Service(t.Context(), "main")
	must(t, err)
	if service.State != manage.Running || service.Dirty || service.Discarded > 0 || len(service.Instances) != len(l.stages)+6 || changes < applies {
		t.Errorf("after %d changes the service is %+v", changes, service)
	}
	t.Logf("%d applies made %d changes under %d signals", applies, changes, viewers[0].last)
}
