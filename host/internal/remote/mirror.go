package remote

import (
	"fmt"
	"sync"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// maxStateBytes bounds what a module can make the host remember for one instance.
const maxStateBytes = 512 << 20

// mirror is the host's copy of the state of an instance in a module. It is what outlives the module's
// process, and the [capsule.Partitioned] that the service sees.
type mirror struct {
	mu      sync.Mutex
	parts   map[string]mirrored
	bytes   int
	changed map[string]struct{}
	round   []string // the changed parts that TakeChanges is working through
}

type mirrored struct {
	value value.Value
	saved bool // a snapshot has a part of this name
	gone  bool // and must be told that there is none now
}

func (m mirrored) size(name string) int {
	const overhead = 96
	return len(name) + m.value.Size() + overhead
}

// merge takes the module's changes. A part for which there is no room is gone, and an error.
func (m *mirror) merge(parts []capsule.Part) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.parts == nil {
		m.parts = map[string]mirrored{}
	}
	if m.changed == nil {
		m.changed = map[string]struct{}{}
	}
	for _, part := range parts {
		old, known := m.parts[part.Name]
		if known {
			m.bytes -= old.size(part.Name)
		}
		next := mirrored{value: part.Value, saved: old.saved, gone: part.Gone}
		if !next.gone && m.bytes+next.size(part.Name) > maxStateBytes {
			next = mirrored{saved: old.saved, gone: true}
			err = fmt.Errorf("some of its state is not kept: the limit is %d MiB", maxStateBytes>>20)
		}
		if next.gone && !next.saved {
			delete(m.parts, part.Name)
			delete(m.changed, part.Name)
			continue
		}
		m.parts[part.Name] = next
		m.changed[part.Name] = struct{}{}
		m.bytes += next.size(part.Name)
	}
	return err
}

// clear forgets the state, and reports whether there was any.
func (m *mirror) clear() bool {
	parts := m.Parts()
	for i := range parts {
		parts[i] = capsule.Part{Name: parts[i].Name, Gone: true}
	}
	_ = m.merge(parts) // It only makes room.
	return len(parts) > 0
}

func (m *mirror) TakeChanges(limit int) (changed []capsule.Part, more bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.round) == 0 {
		for name := range m.changed {
			m.round = append(m.round, name)
		}
		m.changed = nil
	}
	count := min(limit, len(m.round))
	for _, name := range m.round[:count] {
		part, known := m.parts[name]
		if !known {
			continue
		}
		changed = append(changed, capsule.Part{Name: name, Value: part.value, Gone: part.gone})
		if part.gone {
			m.bytes -= part.size(name)
			delete(m.parts, name)
		} else {
			m.parts[name] = mirrored{value: part.value, saved: true}
		}
	}
	m.round = m.round[count:]
	return changed, len(m.round) > 0
}

func (m *mirror) Parts() []capsule.Part {
	m.mu.Lock()
	defer m.mu.Unlock()
	parts := make([]capsule.Part, 0, len(m.parts))
	for name, part := range m.parts {
		if !part.gone {
			parts = append(parts, capsule.Part{Name: name, Value: part.value})
		}
	}
	return parts
}

func (m *mirror) RestoreParts(parts []capsule.Part) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.parts = make(map[string]mirrored, len(parts))
	for _, part := range parts {
		restored := mirrored{value: part.Value, saved: true}
		m.parts[part.Name] = restored
		m.bytes += restored.size(part.Name)
	}
	return nil
}
