package remote

import (
	"fmt"
	"sync"

	"github.com/sighost/sighost/sdk/capsule"
)

// maxStateBytes bounds what a module can make the host remember for one instance.
const maxStateBytes = 512 << 20

// mirror is the host's copy of the state of an instance in a module. It is what outlives the module's
// process, and the [capsule.Partitioned] that the service sees.
type mirror struct {
	mu      sync.Mutex
	parts   map[string]*mirrored
	bytes   int
	changes capsule.ChangeSet[*mirrored]
}

type mirrored struct {
	capsule.Part
	change capsule.ChangeSlot
}

func mirroredSize(part capsule.Part) int {
	const overhead = 96
	return len(part.Name) + part.Value.Size() + overhead
}

// merge takes the module's changes. A part for which there is no room is gone, and an error.
func (m *mirror) merge(parts []capsule.Part) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.parts == nil {
		m.parts = map[string]*mirrored{}
	}
	for _, part := range parts {
		kept := m.parts[part.Name]
		if kept == nil {
			kept = new(mirrored)
			m.parts[part.Name] = kept
		} else {
			m.bytes -= mirroredSize(kept.Part)
		}
		if !part.Gone && m.bytes+mirroredSize(part) > maxStateBytes {
			part.Gone, err = true, fmt.Errorf("some of its state is not kept: the limit is %d MiB", maxStateBytes>>20)
		}
		if part.Gone {
			delete(m.parts, part.Name)
			m.changes.Dropped(part.Name, &kept.change)
			continue
		}
		kept.Part = part
		m.bytes += mirroredSize(part)
		m.changes.Changed(kept, &kept.change)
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
	return m.changes.Take(limit, func(kept *mirrored) capsule.Part { return kept.Part })
}

func (m *mirror) Parts() []capsule.Part {
	m.mu.Lock()
	defer m.mu.Unlock()
	parts := make([]capsule.Part, 0, len(m.parts))
	for _, kept := range m.parts {
		parts = append(parts, kept.Part)
	}
	return parts
}

func (m *mirror) RestoreParts(parts []capsule.Part) error {
	err := m.merge(parts)
	m.TakeChanges(len(parts)) // The log has them.
	return err
}
