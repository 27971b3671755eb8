package capsule

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/sighost/sighost/sdk/base/schedule"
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

// Key is one key of a [Keyed], and its state. There may be millions, so it is kept small.
type Key[S any] struct {
	State S

	name   string        // of its part; empty in an instance without a key
	clock  *Clock        // nil until it has had a signal with a time of its own
	seen   time.Duration // since the epoch, like the slot's time
	slot   schedule.Slot // when it is due at the earliest, and its age; a time that has moved on is noticed when it comes
	change ChangeSlot
	isInt  bool // it first came as a number
	gone   bool
}

// Text returns the key as [KeyText] spells it. It is empty if the instance has no key.
func (k *Key[S]) Text() string {
	if k.name == "" {
		return ""
	}
	return k.name[len(KeyPrefix):]
}

// Value returns the key as it first came, or false if the instance has no key.
func (k *Key[S]) Value() (value.Value, bool) {
	if !k.isInt {
		return value.String(k.Text()), k.name != ""
	}
	n, _ := strconv.ParseInt(k.Text(), 10, 64)
	return value.Int(n), true
}

// Map returns a map of the fields and, if the instance has one, the key.
func (k *Key[S]) Map(fields ...value.Entry) value.Value {
	key, hasKey := k.Value()
	if !hasKey {
		return value.MapOf(fields...)
	}
	// Fields that come in the order of their keys stay so, which saves the sort.
	place := 0
	for place < len(fields) && fields[place].Key() < KeyProperty {
		place++
	}
	var room [8]value.Entry
	all := append(room[:0], fields[:place]...)
	all = append(all, value.Pair(KeyProperty, key))
	return value.MapOf(append(all, fields[place:]...)...)
}

// Clock returns the key's clock, or nil if it has had no signal with a time of its own.
func (k *Key[S]) Clock() *Clock { return k.clock }

// KeyText spells a key: 7, 7.0 and "7" alike. It reports false for a value that is no key.
func KeyText(key value.Value) (string, bool) {
	if text, ok := key.AsString(); ok {
		return text, len(text) <= MaxKeyBytes
	}
	text, err := appendKey(nil, key)
	return string(text), err == nil
}

// CheckKey says what is wrong with a value as a key, if anything.
func CheckKey(key value.Value) error {
	_, err := appendKey(nil, key)
	return err
}

func appendKey(dst []byte, key value.Value) ([]byte, error) {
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

// keyOfText is the reverse of [KeyText].
func keyOfText(text string) value.Value {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || strconv.FormatInt(n, 10) != text {
		return value.String(text)
	}
	return value.Int(n)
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
