package capsule

import (
	"fmt"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// sharedPart holds [PerKey.Shared]. Each key's part is {key, seen, state}, where seen, in Unix
// milliseconds, is there only if keys are forgotten. Without a key it is the state alone.
const sharedPart = "shared"

// changes is what the next snapshot must hold. It stays bounded if none is ever taken.
type changes[S any] struct {
	keys   []*Key[S]   // changed since the current round began
	round  []*Key[S]   // what is left of that round
	gone   []string    // parts that a snapshot has, and that are no more
	shared value.Value // as it was at first, or when it was last taken
	// sharedSaved says that a snapshot has it. The first keys go with it, also if it has not changed.
	sharedSaved bool
}

// inRound is the value of Key.dirty for a key that the current round has yet to take.
const inRound = -1

func (c *changes[S]) mark(k *Key[S]) {
	if k.dirty == 0 {
		c.keys = append(c.keys, k)
		k.dirty = int32(len(c.keys))
	}
}

func (c *changes[S]) unmark(k *Key[S]) {
	if k.dirty > 0 {
		last := len(c.keys) - 1
		moved := c.keys[last]
		c.keys[k.dirty-1], moved.dirty = moved, k.dirty
		c.keys[last] = nil
		c.keys = c.keys[:last]
	}
	k.dirty = 0
}

func (c *changes[S]) forget(k *Key[S]) {
	c.unmark(k)
	if k.saved {
		c.gone = append(c.gone, k.name)
	}
}

// TakeChanges implements [Partitioned].
func (t *Keyed[S]) TakeChanges(limit int) (changed []Part, more bool) {
	if t.inherited != nil { // Some of those keys may have changes.
		t.moveSome()
		return nil, true
	}
	c := &t.changes
	if len(c.round) == 0 {
		c.round, c.keys = c.keys, nil
		for _, k := range c.round {
			k.dirty = inRound
		}
	}
	count := min(limit, len(c.round))
	changed = make([]Part, 0, count+len(c.gone))
	for _, name := range c.gone { // First, since the key may have come back.
		changed = append(changed, Part{Name: name, Gone: true})
	}
	c.gone = nil
	for _, k := range c.round[:count] {
		if k.dirty == inRound {
			k.dirty, k.saved = 0, true
			changed = append(changed, t.part(k))
		}
	}
	c.round = c.round[count:]
	if len(c.round) == 0 {
		c.round = nil
	}
	if t.logic.Shared != nil {
		shared := t.logic.Shared.State()
		if shared != c.shared || (!c.sharedSaved && len(changed) > 0) {
			c.shared, c.sharedSaved = shared, true
			changed = append(changed, Part{Name: sharedPart, Value: shared})
		}
	}
	return changed, c.round != nil
}

// Parts implements [Partitioned].
func (t *Keyed[S]) Parts() []Part {
	t.moveAll()
	parts := make([]Part, 0, len(t.keys)+1)
	for _, k := range t.keys {
		parts = append(parts, t.part(k))
	}
	if t.logic.Shared != nil {
		parts = append(parts, Part{Name: sharedPart, Value: t.logic.Shared.State()})
	}
	return parts
}

func (t *Keyed[S]) part(k *Key[S]) Part {
	state := t.logic.Save(&k.State)
	switch {
	case k.name == "":
		return Part{Value: state.Clone()}
	case !state.CanNest():
		t.ctx.Reject(fmt.Errorf("the state of the key %.64s is not kept: it is %w", k.value, value.ErrTooDeep))
		return Part{Name: k.name, Gone: true}
	case t.forget == 0:
		return Part{Name: k.name, Value: value.MapOf(value.Pair("key", k.value), value.Pair("state", state))}
	}
	seen := value.Int(t.epoch.Add(k.seen).UnixMilli())
	return Part{Name: k.name, Value: value.MapOf(value.Pair("key", k.value), value.Pair("seen", seen), value.Pair("state", state))}
}

// RestoreParts implements [Partitioned]. It keeps every key, also past max_keys.
func (t *Keyed[S]) RestoreParts(parts []Part) error {
	for _, part := range parts {
		if part.Name == sharedPart && t.logic.Shared != nil {
			t.changes.shared, t.changes.sharedSaved = part.Value, true
			if err := t.logic.Shared.Restore(part.Value); err != nil {
				return err
			}
		}
	}
	for _, part := range parts {
		isKey := t.key != nil && strings.HasPrefix(part.Name, KeyPrefix)
		isOnly := t.key == nil && part.Name == ""
		if part.Gone || (!isKey && !isOnly) {
			continue
		}
		if err := t.restore(part); err != nil {
			return fmt.Errorf("the part %.64q: %w", part.Name, err)
		}
	}
	t.beginTakeOver()
	t.Reschedule()
	return nil
}

func (t *Keyed[S]) restore(part Part) error {
	key, state := value.Value{}, part.Value
	if part.Name != "" {
		key, _ = part.Value.Field("key")
		state, _ = part.Value.Field("state")
	}
	k := t.keys[part.Name] // New may have added it.
	if k == nil {
		k = t.add(strings.Clone(part.Name), key)
	}
	if seen, ok := part.Value.Field("seen"); ok && part.Name != "" {
		millis, _ := seen.AsInt()
		k.seen = time.UnixMilli(millis).Sub(t.epoch)
	}
	t.changes.unmark(k)
	k.saved = true
	return t.logic.Restore(&k.State, state)
}
