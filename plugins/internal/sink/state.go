package sink

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// The state is the backlog, in parts named "backlog:" and a rising number. Each is a list of
// {address, body}. A part is written once, and again only as it is used up.
const (
	partPrefix = "backlog:"
	partBytes  = 16 << 10
	// partsPerLimit scales the limit of TakeChanges, which is meant for the small parts of keyed capsules.
	partsPerLimit = 64
	// maxSavedItem leaves room in a value for the items before it in its part.
	maxSavedItem = value.MaxWireSize - 2*partBytes
	// ripeTime is how long an item waits before it is saved, so that a sink that keeps up writes nothing.
	ripeTime = 200 * time.Millisecond
)

var _ capsule.Partitioned = (*sink)(nil)

func partName(number uint64) string { return fmt.Sprintf("%s%016d", partPrefix, number) }

func (e entry) oversized() bool { return e.size() > maxSavedItem }

func (e entry) value() value.Value {
	return value.MapOf(value.Pair("address", value.String(e.Address)), value.Pair("body", value.String(string(e.Body))))
}

// ripen keeps one timer running while there are items that are too young to be saved.
func (s *sink) ripen() {
	if s.ripening || s.count() == 0 || s.ripe == s.pushed {
		return
	}
	s.ripening = true
	pushed := s.pushed
	s.ctx.After(ripeTime, func() {
		s.ripe, s.ripening = max(s.ripe, pushed), false
		s.ripen()
	})
}

func (s *sink) TakeChanges(limit int) (changed []capsule.Part, more bool) {
	s.settleLast()
	if s.away() || !s.drainFrom.IsZero() {
		s.ripe = s.pushed
	}
	changed = s.takeShrunk()
	for range max(limit/partsPerLimit, 1) {
		part, found := s.saveNext()
		if !found {
			return changed, false
		}
		changed = append(changed, part)
	}
	return changed, true
}

// takeShrunk returns what is left of the parts that have lost entries. Those lie at the front.
func (b *backlog) takeShrunk() (changed []capsule.Part) {
	if len(b.shrunk) == 0 {
		return nil
	}
	numbers := slices.Sorted(maps.Keys(b.shrunk))
	left := map[uint64][]value.Value{}
	for e := range b.from(0) {
		if e.serial >= b.saved || e.part > numbers[len(numbers)-1] {
			break
		}
		if b.shrunk[e.part] {
			left[e.part] = append(left[e.part], e.value())
		}
	}
	for _, number := range numbers {
		changed = append(changed, capsule.Part{Name: partName(number), Value: value.List(left[number]...), Gone: len(left[number]) == 0})
	}
	b.shrunk = nil
	return changed
}

// saveNext makes a part of the oldest ripe entries that are in none.
func (b *backlog) saveNext() (part capsule.Part, found bool) {
	var items []value.Value
	size := 0
	for e := range b.from(b.saved) {
		if e.serial >= b.ripe || size >= partBytes {
			break
		}
		b.saved = e.serial + 1
		if !e.oversized() {
			e.part = b.lastPart + 1
			items = append(items, e.value())
			size += e.size()
		}
	}
	if len(items) == 0 {
		return capsule.Part{}, false
	}
	b.lastPart++
	return capsule.Part{Name: partName(b.lastPart), Value: value.List(items...)}, true
}

func (s *sink) Parts() (parts []capsule.Part) {
	s.settleLast()
	whole := backlog{ripe: s.pushed}
	for e := range s.from(0) {
		whole.push(e.Item)
	}
	for {
		part, found := whole.saveNext()
		if !found {
			return parts
		}
		parts = append(parts, part)
	}
}

func (s *sink) RestoreParts(parts []capsule.Part) error {
	var restored backlog
	for _, part := range parts {
		err := restored.restore(part)
		if err != nil {
			return err
		}
	}
	restored.ripe, restored.saved = restored.pushed, restored.pushed
	s.backlog = restored
	s.allowance = min(s.bytes, maxBacklog)
	s.wake.Ring()
	return nil
}

func (b *backlog) restore(part capsule.Part) error {
	number, err := strconv.ParseUint(strings.TrimPrefix(part.Name, partPrefix), 10, 63)
	if err != nil || number <= b.lastPart || part.Name != partName(number) || part.Value.Kind() != value.KindList {
		return fmt.Errorf("the part %.80q is no backlog", part.Name)
	}
	b.lastPart = number
	for item := range part.Value.Items() {
		address, hasAddress := textField(item, "address")
		body, hasBody := textField(item, "body")
		if !hasAddress || !hasBody {
			return fmt.Errorf("the part %s holds an item without address or body", part.Name)
		}
		b.push(Item{Address: strings.Clone(address), Body: []byte(body)})
		b.waiting[len(b.waiting)-1].part = number
	}
	return nil
}

func textField(v value.Value, key string) (string, bool) {
	field, _ := v.Field(key)
	return field.AsString()
}

func (b *backlog) countOversized() (count int) {
	for e := range b.from(0) {
		if e.oversized() {
			count++
		}
	}
	return count
}
