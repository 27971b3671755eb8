package capsule_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// handClock is the part of a Context that Keyed uses, with its one timer.
type handClock struct {
	capsule.Context
	now      time.Time
	due      time.Time
	fire     func() // nil while no timer is set
	firings  int
	failures []error
}

func (c *handClock) Now() time.Time      { return c.now }
func (c *handClock) Reject(reason error) { c.failures = append(c.failures, reason) }

func (c *handClock) Time() time.Time  { return c.now }
func (c *handClock) CatchingUp() bool { return false }
func (c *handClock) SetProblem(error) {}

// After is only for the end of a problem, which the built-in capsules test.
func (c *handClock) After(time.Duration, func()) func() { return nil }

func (c *handClock) Deadline(delay time.Duration, fn func()) func() {
	if c.fire != nil {
		panic("a second timer")
	}
	c.due, c.fire = c.now.Add(max(delay, 0)), fn
	return func() { c.fire = nil }
}

func (c *handClock) pass(d time.Duration) {
	end := c.now.Add(d)
	for c.fire != nil && !c.due.After(end) {
		fire := c.fire
		c.fire = nil
		if c.due.After(c.now) {
			c.now = c.due
		}
		c.firings++
		fire()
	}
	c.now = end
}

// reminder takes [key, seconds], and notes the key that many seconds later; 0 cancels.
type reminder struct {
	*capsule.Keyed[time.Time]
	clock *handClock
	fired []string
}

func newReminder(t rapid.TB, now time.Time, properties map[string]value.Value) *reminder {
	t.Helper()
	properties["key"] = value.String("input[0]")
	p, problems := capsule.Type{Properties: capsule.KeyProperties()}.Resolve(properties)
	r := &reminder{clock: &handClock{now: now}}
	var err error
	r.Keyed, err = capsule.NewKeyed(r.clock, p, capsule.PerKey[time.Time]{
		Handle: func(k *capsule.Key[time.Time], _ string, v value.Value) {
			item, _ := v.Item(1)
			seconds, _ := item.AsInt()
			k.State = time.Time{}
			if seconds > 0 {
				k.State = r.clock.now.Add(time.Duration(seconds) * time.Second)
			}
		},
		Due: func(s *time.Time) time.Time { return *s },
		Fire: func(k *capsule.Key[time.Time]) {
			key, _ := k.Value()
			r.fired = append(r.fired, fmt.Sprint(key, "@", r.clock.now.Unix()))
			k.State = time.Time{}
		},
		Save: func(s *time.Time) value.Value { return value.Int(s.Unix()) },
		Restore: func(s *time.Time, saved value.Value) error {
			seconds, _ := saved.AsInt()
			*s = time.Unix(seconds, 0)
			return nil
		},
	})
	if err = errors.Join(append(problems, err)...); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *reminder) remind(key value.Value, seconds int64) {
	r.Handle(capsule.Default, value.List(key, value.Int(seconds)))
}

// disk is what an instance's changes add up to.
type disk map[string]value.Value

func (d disk) add(parts []capsule.Part) disk {
	for _, part := range parts {
		if part.Gone {
			delete(d, part.Name)
		} else {
			d[part.Name] = part.Value
		}
	}
	return d
}

func (d disk) catchUp(r *reminder) {
	for more := true; more; {
		var parts []capsule.Part
		parts, more = r.TakeChanges(2)
		d.add(parts)
	}
}

func (d disk) parts() (parts []capsule.Part) {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		parts = append(parts, capsule.Part{Name: name, Value: d[name]})
	}
	return parts
}

// Whatever the order of signals, time, partial snapshots and restarts, each key fires on time, is
// forgotten on time, and is on disk as it is in memory.
func TestKeyedAgreesWithAModel(t *testing.T) {
	const forgetAfter = 5
	type modelKey struct{ seen, due int64 }
	rapid.Check(t, func(t *rapid.T) {
		properties := map[string]value.Value{"forget_after_ms": value.Int(forgetAfter * 1000)}
		r := newReminder(t, time.Unix(1, 0), properties)
		model, kept := map[int64]modelKey{}, disk{}
		t.Repeat(map[string]func(*rapid.T){
			"signal": func(t *rapid.T) {
				key, seconds := rapid.Int64Range(0, 7).Draw(t, "key"), rapid.Int64Range(0, 9).Draw(t, "seconds")
				r.remind(value.Int(key), seconds)
				now := r.clock.now.Unix()
				model[key] = modelKey{seen: now, due: min(seconds, 1) * (now + seconds)}
			},
			"time passes": func(t *rapid.T) {
				r.fired = nil
				r.clock.pass(time.Duration(rapid.IntRange(0, 6).Draw(t, "seconds")) * time.Second)
				now := r.clock.now.Unix()
				var want []string
				for key, k := range model {
					if k.due != 0 && k.due <= now {
						want = append(want, fmt.Sprint(key, "@", k.due))
						k.due = 0
					}
					model[key] = k
					if k.due == 0 && now-k.seen >= forgetAfter {
						delete(model, key)
					}
				}
				slices.Sort(want)
				slices.Sort(r.fired)
				if !slices.Equal(r.fired, want) || r.Len() != len(model) {
					t.Fatalf("fired %v with %d keys left; want %v with %d", r.fired, r.Len(), want, len(model))
				}
			},
			"part of a snapshot": func(*rapid.T) {
				parts, _ := r.TakeChanges(1)
				kept.add(parts)
			},
			"restart": func(t *rapid.T) {
				kept.catchUp(r)
				if whole := (disk{}).add(r.Parts()); !maps.Equal(kept, whole) {
					t.Fatalf("the changes add up to %v, not %v", kept, whole)
				}
				r = newReminder(t, r.clock.now, properties)
				if err := r.RestoreParts(kept.parts()); err != nil {
					t.Fatal(err)
				}
			},
		})
	})
}

func TestKeysAreBoundedAndNeverEvicted(t *testing.T) {
	r := newReminder(t, time.Unix(0, 0), map[string]value.Value{"max_keys": value.Int(2)})
	for _, key := range []value.Value{value.Int(7), value.String("7"), value.Double(7), value.String("b")} {
		r.remind(key, 1)
	}
	r.remind(value.String("c"), 1)
	r.remind(value.Bool(true), 1)
	r.remind(value.String(strings.Repeat("x", capsule.MaxKeyBytes+1)), 1)
	r.Handle(capsule.Default, value.List())
	r.clock.pass(time.Second)
	if want := []string{"7@1", `"b"@1`}; !slices.Equal(r.fired, want) {
		t.Errorf("fired %v", r.fired)
	}
	got := fmt.Sprint(errors.Join(r.clock.failures...))
	want := `there is no room for the key "c": 2 keys are in use; raise max_keys, or set forget_after_ms
input[0] is true, not a string or an int
the key has 1025 bytes; the limit is 1024
input[0] is missing; the list is empty`
	if got != want {
		t.Errorf("the failures are:\n%s", got)
	}
}

func TestWhatWasDueComesBeforeASignal(t *testing.T) {
	r := newReminder(t, time.Unix(0, 0), map[string]value.Value{})
	r.remind(value.Int(1), 1)
	r.clock.now = time.Unix(2, 0) // The timer is late.
	r.remind(value.Int(1), 0)
	r.clock.pass(time.Hour)
	if !slices.Equal(r.fired, []string{"1@2"}) {
		t.Errorf("fired %v", r.fired)
	}
}

func TestIdleKeysNeedNoTimer(t *testing.T) {
	r := newReminder(t, time.Unix(0, 0), map[string]value.Value{})
	for key := range int64(5000) {
		r.remind(value.Int(key), 1)
	}
	r.clock.pass(24 * time.Hour)
	if len(r.fired) != 5000 || r.clock.firings > 5 || r.clock.fire != nil {
		t.Errorf("%d keys fired in %d turns", len(r.fired), r.clock.firings)
	}
}

func TestExpressionsAndTemplatesAreCheckedAtTheirProperty(t *testing.T) {
	checked := false
	declared := capsule.Type{
		Properties: []capsule.Property{
			capsule.Condition("when", "").Optional(), capsule.Template("topic", "").Optional(), capsule.Map("headers", "").AsTemplate().Optional(),
		},
		Check: func(capsule.Properties) error {
			checked = true
			return nil
		},
	}
	for _, c := range []struct {
		given, want string
		runs        bool
	}{
		{`{"when":"input -"}`, "when: at character 8: expected a value", false},
		{`{"when":80}`, "when: at character 1: a condition needs a bool", true},
		{`{"topic":"${state}"}`, `topic: at character 3: unknown name "state"`, false},
		{`{"topic":"${'a' * input}"}`, "topic: at character 3: * needs a number", false},
		{`{"headers":{"X-Key":"${input"}}`, `headers: in "X-Key": at character 8: expected "}"`, false},
	} {
		checked = false
		given, _ := value.ParseJSON([]byte(c.given))
		p, problems := declared.Resolve(maps.Collect(given.Fields()))
		if len(problems) != 1 || !strings.HasPrefix(problems[0].Error(), c.want) {
			t.Errorf("%s gave %v", c.given, problems)
			continue
		}
		if capsule.PreventsRunning(problems[0]) == c.runs || checked != c.runs {
			t.Errorf("%s: runs should be %v", c.given, c.runs)
		}
		if _, err := p.Expression("when", expr.ResultBool); c.runs && err != nil {
			t.Errorf("%s: %v", c.given, err)
		}
	}
}
