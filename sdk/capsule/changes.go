package capsule

// ChangeSet keeps the books for [Partitioned.TakeChanges]: which items the next snapshot must hold, and
// which parts it must drop. It stays bounded if none is ever taken. The zero ChangeSet is empty.
type ChangeSet[T any] struct {
	changed []changedItem[T]
	gone    []string
}

// ChangeSlot is the part of an item that says where it stands in a [ChangeSet]. A new item has the zero one.
type ChangeSlot struct {
	position int32 // among the changed items, from 1; or else neverSaved or asSaved
}

const neverSaved, asSaved = 0, -1

type changedItem[T any] struct {
	item   T
	slot   *ChangeSlot
	before ChangeSlot
}

// Changed has an item saved.
func (c *ChangeSet[T]) Changed(item T, slot *ChangeSlot) {
	if slot.position <= 0 {
		c.changed = append(c.changed, changedItem[T]{item, slot, *slot})
		slot.position = int32(len(c.changed))
	}
}

// Restored says that an item is as the last snapshot has it.
func (c *ChangeSet[T]) Restored(slot *ChangeSlot) {
	c.remove(slot)
	slot.position = asSaved
}

// Dropped says that an item, whose part has that name, is no more.
func (c *ChangeSet[T]) Dropped(name string, slot *ChangeSlot) {
	c.remove(slot)
	if slot.position != neverSaved {
		c.Gone(name)
	}
}

// Gone has a part dropped that a snapshot has, and for which there is no item.
func (c *ChangeSet[T]) Gone(name string) { c.gone = append(c.gone, name) }

func (c *ChangeSet[T]) remove(slot *ChangeSlot) {
	if slot.position <= 0 {
		return
	}
	place, last := slot.position-1, len(c.changed)-1
	removed, moved := c.changed[place], c.changed[last]
	c.changed[place], moved.slot.position = moved, slot.position
	c.changed[last] = changedItem[T]{}
	c.changed = c.changed[:last]
	*slot = removed.before
}

// Take returns the parts that are gone, and then those of up to limit changed items.
func (c *ChangeSet[T]) Take(limit int, partOf func(T) Part) (parts []Part, more bool) {
	left := max(len(c.changed)-limit, 0)
	taken := c.changed[left:]
	parts = make([]Part, 0, len(c.gone)+len(taken))
	for _, name := range c.gone { // First, since an item of that name may have come back.
		parts = append(parts, Part{Name: name, Gone: true})
	}
	for _, changed := range taken {
		changed.slot.position = asSaved
		parts = append(parts, partOf(changed.item))
	}
	clear(taken)
	c.changed, c.gone = c.changed[:left], nil
	if left == 0 {
		c.changed = nil // It may have grown as long as there are items.
	}
	return parts, left > 0
}
