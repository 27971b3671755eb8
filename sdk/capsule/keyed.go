package capsule

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// KeyProperty is the name of the property that gives a signal's key.
const KeyProperty = "key"

const (
	maxKeysProperty = "max_keys"
	forgetProperty  = "forget_after_ms"
	// MaxKeyBytes is the length of the longest key.
	MaxKeyBytes = 1024
)

// KeyProperties declares what [NewKeyed] reads: key, max_keys and forget_after_ms.
func KeyProperties() []Property {
	const yearMillis = 365 * 24 * 60 * 60 * 1000
	return []Property{
		Expression(KeyProperty, "Gives a string or an int. Each key has its own state, and outputs have a key field.").Giving("key").Optional(),
		Int(maxKeysProperty, "The most keys. A signal for one more is a failure.").AtLeast(value.Int(1)).Or(value.Int(100_000)),
		Int(forgetProperty, "A key that has had no signal for this long is dropped.").Between(value.Int(1), value.Int(yearMillis)).Optional(),
	}
}

// PerKey is what a keyed capsule does for one key, whose state is an S. A new key has the zero S.
type PerKey[S any] struct {
	// Handle gets the key's signals.
	Handle func(k *Key[S], input string, v value.Value)
	// Due, if set, says when Fire is next to be called for that state, or gives the zero time for never.
	// It is asked after each Handle, Fire and Restore, so a timer needs no keeping of its own.
	// Fire must change the state so that it is due later, or never.
	Due  func(s *S) time.Time
	Fire func(k *Key[S])
	// Keep, if set, says that forget_after_ms is not to drop the key in its present state.
	Keep func(s *S) bool
	// Save and Restore turn the state into a value and back. What Save returns is copied before it is
	// called again, so it may be built in a [value.Buffer].
	Save    func(s *S) value.Value
	Restore func(s *S, saved value.Value) error
	// Shared, if set, is state that belongs to no key. It is restored before the keys are.
	Shared Stateful
}

// Key is one key and its state.
type Key[S any] struct {
	State S

	value  value.Value // as it first came; unset in an instance without a key
	name   string      // of its part
	seen   time.Duration
	due    time.Duration // at the latest; a time that has moved on is noticed when it comes
	serial uint64        // orders keys that are due together
	index  int32         // in the schedule; -1 outside it
	dirty  int32         // its place among the changed keys, from 1; 0 if it is unchanged
	saved  bool          // a snapshot has it
	gone   bool
}

// Value returns the key as it first came, or false if the instance has no key.
func (k *Key[S]) Value() (value.Value, bool) { return k.value, k.name != "" }

// Map returns a map of the fields and, if the instance has one, the key.
func (k *Key[S]) Map(fields ...value.Entry) value.Value {
	if k.name == "" {
		return value.MapOf(fields...)
	}
	// Fields that come in the order of their keys stay so, which saves the sort.
	place := 0
	for place < len(fields) && fields[place].Key() < KeyProperty {
		place++
	}
	var room [8]value.Entry
	all := append(room[:0], fields[:place]...)
	all = append(all, value.Pair(KeyProperty, k.value))
	return value.MapOf(append(all, fields[place:]...)...)
}

// Keyed is a capsule that keeps separate state for each key, with one timer for them all. Without
// the property key, it has one state. Embed it to add inputs, [GapHandler] or [Flusher].
type Keyed[S any] struct {
	ctx     Context
	logic   PerKey[S]
	key     *expr.Expr // nil without the property
	env     expr.Env
	maxKeys int
	forget  time.Duration // 0 for never

	epoch   time.Time // the times of keys count from it
	keys    map[string]*Key[S]
	serial  uint64
	scratch []byte

	schedule schedule[S]
	changes  changes[S]
	// inherited has the predecessor's keys that are yet to be taken over; nil once there are none.
	inherited *Keyed[S]
	promised  *Keyed[S] // the same, between TakeOver and RestoreParts
}

// NewKeyed returns the capsule for a type that declares [KeyProperties].
func NewKeyed[S any](ctx Context, p Properties, logic PerKey[S]) (*Keyed[S], error) {
	t := &Keyed[S]{
		ctx: ctx, logic: logic, maxKeys: int(p.Int(maxKeysProperty)),
		env: expr.Env{Now: ctx.Now}, epoch: ctx.Now(), keys: map[string]*Key[S]{},
	}
	if logic.Shared != nil {
		t.changes.shared = logic.Shared.State()
	}
	if !p.Has(KeyProperty) {
		return t, nil
	}
	t.forget = p.Millis(forgetProperty)
	var err error
	t.key, err = p.Expression(KeyProperty, expr.ResultKey)
	return t, err
}

// HasKey reports whether the instance has the property key.
func (t *Keyed[S]) HasKey() bool { return t.key != nil }

// Len counts the keys.
func (t *Keyed[S]) Len() int {
	if t.inherited != nil {
		return len(t.keys) + len(t.inherited.keys)
	}
	return len(t.keys)
}

// Handle gives a signal to its key. One without a usable key, or for one key too many, is a failure.
func (t *Keyed[S]) Handle(input string, v value.Value) {
	k, err := t.keyOf(v)
	if err != nil {
		t.ctx.Reject(err)
		return
	}
	if t.forget > 0 {
		k.seen = t.now()
	}
	t.CatchUp(k)
	if k.gone { // Fire has forgotten it.
		t.Handle(input, v)
		return
	}
	t.logic.Handle(k, input, v)
	t.Changed(k)
}

func (t *Keyed[S]) keyOf(v value.Value) (*Key[S], error) {
	if t.key == nil {
		return t.Get(value.Value{})
	}
	t.env.Input = v
	key, err := t.key.Value(&t.env)
	if err != nil {
		return nil, err
	}
	return t.Get(key)
}

// CatchUp calls Fire for k if it is due. A timer may be late, and what was due comes before what
// happens now. Handle does this itself.
func (t *Keyed[S]) CatchUp(k *Key[S]) {
	if k.index >= 0 {
		t.catchUp(k, t.now())
	}
}

// Get returns a key, and adds it if it is new. An instance without a key has one for any value.
// Call [Keyed.Changed] after changing it outside Handle and Fire.
func (t *Keyed[S]) Get(key value.Value) (*Key[S], error) {
	t.scratch = t.scratch[:0]
	if t.key != nil {
		var err error
		t.scratch, err = appendPartName(t.scratch, key)
		if err != nil {
			return nil, err
		}
	}
	k := t.keys[string(t.scratch)]
	if k == nil && t.inherited != nil {
		k = t.inherit(string(t.scratch))
	}
	if k != nil {
		return k, nil
	}
	if t.key != nil && t.Len() >= t.maxKeys {
		return nil, tooManyKeys{key, t.maxKeys}
	}
	return t.add(string(t.scratch), key), nil
}

func (t *Keyed[S]) add(name string, key value.Value) *Key[S] {
	t.serial++
	k := &Key[S]{name: name, seen: t.now(), serial: t.serial, index: -1}
	number, isNumber := key.AsNumber()
	switch {
	case name == "":
	case key.Kind() == value.KindInt:
		k.value = key
	case isNumber:
		k.value = value.Int(int64(number))
	default:
		k.value = value.String(name[len(KeyPrefix):]) // Shares the name's memory, not the signal's.
	}
	t.keys[name] = k
	return k
}

// Changed has k's state saved, and asks when it is due.
func (t *Keyed[S]) Changed(k *Key[S]) {
	if !k.gone {
		t.changes.mark(k)
		t.plan(k)
	}
}

// Reschedule asks again when each key is due, after something that they share has changed.
func (t *Keyed[S]) Reschedule() {
	for _, k := range t.keys {
		t.plan(k)
	}
}

// Forget drops a key and its state.
func (t *Keyed[S]) Forget(k *Key[S]) {
	if k.gone {
		return
	}
	k.gone = true
	delete(t.keys, k.name)
	t.schedule.remove(k)
	t.changes.forget(k)
}

// All yields the keys, oldest first.
func (t *Keyed[S]) All() iter.Seq[*Key[S]] {
	t.moveAll()
	all := make([]*Key[S], 0, len(t.keys))
	for _, k := range t.keys {
		all = append(all, k)
	}
	slices.SortFunc(all, func(a, b *Key[S]) int { return cmp.Compare(a.serial, b.serial) })
	return slices.Values(all)
}

func (t *Keyed[S]) now() time.Duration { return t.ctx.Now().Sub(t.epoch) }

// CheckKey says what is wrong with a value as a key, if anything.
func CheckKey(key value.Value) error {
	_, err := appendPartName(nil, key)
	return err
}

// appendPartName spells 7, 7.0 and "7" alike.
func appendPartName(dst []byte, key value.Value) ([]byte, error) {
	dst = append(dst, KeyPrefix...)
	if text, ok := key.AsString(); ok && len(text) <= MaxKeyBytes {
		return append(dst, text...), nil
	}
	if n, ok := key.AsInt(); ok {
		return strconv.AppendInt(dst, n, 10), nil
	}
	if f, ok := key.AsNumber(); ok && f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
		return strconv.AppendInt(dst, int64(f), 10), nil
	}
	return dst, unusableKey{key}
}

// The reasons are worded only when somebody looks.

type unusableKey struct{ key value.Value }

func (e unusableKey) Error() string {
	if e.key.Kind() == value.KindString {
		return fmt.Sprintf("the key has %d bytes; the limit is %d", e.key.Len(), MaxKeyBytes)
	}
	return fmt.Sprintf("the key must be a string or an int, not the %s %.64s", e.key.Kind(), e.key)
}

type tooManyKeys struct {
	key   value.Value
	limit int
}

func (e tooManyKeys) Error() string {
	return fmt.Sprintf("there is no room for the key %.64s: %d keys are in use; raise max_keys, or set forget_after_ms", e.key, e.limit)
}
