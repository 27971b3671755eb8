package sink

import (
	"fmt"
	"strings"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// In state format 1 a sink kept its own backlog: in parts named "backlog:" and a rising number, each a
// list of {address, body}. Those items are sent first, and each part goes as it is used up.
const partPrefix = "backlog:"

var _ capsule.Partitioned = (*Sink)(nil)

// RestoreParts takes a backlog of format 1.
func (s *Sink) RestoreParts(parts []capsule.Part) error {
	for _, part := range parts {
		if !strings.HasPrefix(part.Name, partPrefix) || part.Value.Kind() != value.KindList {
			return fmt.Errorf("the part %.80q is no backlog", part.Name)
		}
		for item := range part.Value.Items() {
			address, hasAddress := textField(item, "address")
			body, hasBody := textField(item, "body")
			if !hasAddress || !hasBody {
				return fmt.Errorf("the part %.80q holds an item without address or body", part.Name)
			}
			s.entries = append(s.entries, entry{Item: Item{Address: address, Body: []byte(body)}, part: part.Name})
		}
	}
	s.wake.Ring()
	return nil
}

func textField(v value.Value, key string) (string, bool) {
	field, _ := v.Field(key)
	return field.AsString()
}

// TakeChanges returns what is left of the parts that have lost items.
func (s *Sink) TakeChanges(int) (changed []capsule.Part, more bool) {
	s.settleLast()
	for name := range s.shrunk {
		changed = append(changed, s.part(name))
	}
	clear(s.shrunk)
	return changed, false
}

// Parts returns what is left of a backlog of format 1.
func (s *Sink) Parts() (parts []capsule.Part) {
	s.settleLast()
	for _, e := range s.entries {
		isNew := len(parts) == 0 || parts[len(parts)-1].Name != e.part
		if e.part != "" && !e.done && isNew {
			parts = append(parts, s.part(e.part))
		}
	}
	return parts
}

func (s *Sink) part(name string) capsule.Part {
	var items []value.Value
	for _, e := range s.entries {
		if e.part == name && !e.done {
			items = append(items, value.MapOf(value.Pair("address", value.String(e.Address)), value.Pair("body", value.String(string(e.Body)))))
		}
	}
	return capsule.Part{Name: name, Value: value.List(items...), Gone: len(items) == 0}
}
