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
	mu    sync.Mutex
	parts map[string]value.Value
	bytes int
	// changed says for each part that has changed whether it was there when changes were last taken.
	// So it stays bounded if they never are.
	changed map[string]bool
}

func mirroredSize(name string, v value.Value) int {
	const overhead = 96
	return len(name) + v.Size() + overhead
}

// merge takes the module's changes. A part for which there is no room is gone, and an error.
func (m *mirror) merge(parts []capsule.Part) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.parts == nil {
		m.parts, m.changed = map[string]value.Value{}, map[string]bool{}
	}
	for _, part := range parts {
		old, known := m.parts[part.Name]
		if known {
			m.bytes -= mirroredSize(part.Name, old)
			delete(m.parts, part.Name)
		}
		wasTaken, changed := m.changed[part.Name]
		wasTaken = wasTaken || (known && !changed)
		size := mirroredSize(part.Name, part.Value)
		if !part.Gone && m.bytes+size > maxStateBytes {
			part.Gone, err = true, fmt.Errorf("some of its state is not kept: the limit is %d MiB", maxStateBytes>>20)
		}
		if !part.Gone {
			m.parts[part.Name] = part.Value
			m.bytes += size
		}
		m.changed[part.Name] = wasTaken
		if part.Gone && !wasTaken {
			delete(m.changed, part.Name)
		}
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

func (m *mirror) TakeChanges(int) (changed []capsule.Part, more bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range m.changed {
		v, there := m.parts[name]
		changed = append(changed, capsule.Part{Name: name, Value: v, Gone: !there})
	}
	clear(m.changed)
	return changed, false
}

func (m *mirror) Parts() []capsule.Part {
	m.mu.Lock()
	defer m.mu.Unlock()
	parts := make([]capsule.Part, 0, len(m.parts))
	for name, v := range m.parts {
		parts = append(parts, capsule.Part{Name: name, Value: v})
	}
	return parts
}

func (m *mirror) RestoreParts(parts []capsule.Part) error {
	err := m.merge(parts)
	clear(m.changed)
	return err
}
