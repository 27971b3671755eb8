package state

import (
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// AsideTime is how long state that no instance has is kept for one that returns.
const AsideTime = 7 * 24 * time.Hour

// contents is what the records so far add up to.
type contents struct {
	services map[string]*service
	// partBytes is about what all parts take in a file.
	partBytes int
}

type service struct {
	tables   map[Key]*table
	roster   []member
	listed   bool // the file has the roster
	volatile bool // nothing of it reaches the disk
}

// table is what one key has.
type table struct {
	parts map[string]value.Value
	queue *Queue // nil until it is needed
	aside int64  // since when, in Unix milliseconds; 0 while an instance has it
}

func partSize(name string, v value.Value) int { return len(name) + v.Size() }

func (c *contents) service(name string) *service {
	if c.services == nil {
		c.services = map[string]*service{}
	}
	if c.services[name] == nil {
		c.services[name] = &service{tables: map[Key]*table{}}
	}
	return c.services[name]
}

func (c *contents) find(key Key) *table {
	if s := c.services[key.Service]; s != nil {
		return s.tables[key]
	}
	return nil
}

func (c *contents) table(key Key) *table {
	s := c.service(key.Service)
	if s.tables[key] == nil {
		s.tables[key] = &table{}
	}
	return s.tables[key]
}

func (c *contents) queue(key Key) *Queue {
	t := c.table(key)
	if t.queue == nil {
		t.queue = newQueue()
	}
	return t.queue
}

// apply takes o in, and passes what the file must learn of it to write. It may reuse o's parts.
func (c *contents) apply(o op, write func(op)) {
	s := c.service(o.key.Service)
	changed := true
	switch o.kind {
	case opPut:
		o.parts = c.merge(c.table(o.key), o.parts)
		changed = len(o.parts) > 0
	case opAppend:
		o.entry = c.queue(o.key).add(o.entry)
	case opTrim:
		changed = c.queue(o.key).trim(o.offset)
	case opDrop:
		changed = c.drop(o.key)
	case opSetAside:
		c.table(o.key).aside = o.time
	case opRoster:
		changed = c.setRoster(s, o)
	case opKeep:
		c.keep(s, o, write)
		return
	}
	if !changed || s.volatile {
		return
	}
	if !s.listed && o.kind != opRoster && len(s.roster) > 0 {
		write(s.rosterOp(o.key.Service))
	}
	s.listed = true
	write(o)
}

// merge returns those of the parts that differ from what the table had.
func (c *contents) merge(t *table, parts []capsule.Part) []capsule.Part {
	if t.parts == nil {
		t.parts = make(map[string]value.Value, len(parts))
	}
	different := parts[:0]
	for _, part := range parts {
		old, known := t.parts[part.Name]
		if part.Gone && !known {
			continue
		}
		if !part.Gone && known && old == part.Value {
			t.parts[part.Name] = part.Value // The capsule may share the memory of this copy.
			continue
		}
		if known {
			c.partBytes -= partSize(part.Name, old)
		}
		if part.Gone {
			delete(t.parts, part.Name)
		} else {
			t.parts[part.Name] = part.Value
			c.partBytes += partSize(part.Name, part.Value)
		}
		different = append(different, part)
	}
	return different
}

func (c *contents) drop(key Key) (had bool) {
	t := c.find(key)
	if t == nil {
		return false
	}
	c.clearParts(t)
	delete(c.services[key.Service].tables, key)
	return true
}

func (c *contents) clearParts(t *table) {
	for name, v := range t.parts {
		c.partBytes -= partSize(name, v)
	}
	t.parts = nil
}

// setRoster reports whether the file must learn of it now. That of a service with nothing kept can wait.
func (c *contents) setRoster(s *service, o op) (changed bool) {
	members := slices.Clone(o.members)
	wanted := map[Key]bool{{Service: o.key.Service}: len(members) > 0}
	for i, m := range members {
		key := Key{o.key.Service, m.name, m.lineage}
		wanted[key] = true
		former := Key{o.key.Service, m.formerName, m.lineage}
		if t := s.tables[former]; t != nil && m.formerName != "" {
			c.drop(key)
			delete(s.tables, former)
			s.tables[key] = t
		}
		members[i].formerName = ""
	}
	for key, t := range s.tables {
		switch {
		case wanted[key]:
			t.aside = 0
		case t.empty():
			delete(s.tables, key)
		case t.aside == 0:
			t.aside, changed = o.time, true
		}
	}
	changed = changed || !slices.Equal(s.roster, members)
	s.roster = members
	if !s.listed && !s.holdsAnything() {
		return false
	}
	return changed
}

func (s *service) rosterOp(name string) op {
	return op{kind: opRoster, key: Key{Service: name}, members: s.roster, time: time.Now().UnixMilli()}
}

func (s *service) holdsAnything() bool {
	for _, t := range s.tables {
		if !t.empty() {
			return true
		}
	}
	return false
}

// empty goes by the records alone, so that reading the file gives the same.
func (t *table) empty() bool {
	if t.queue == nil {
		return len(t.parts) == 0
	}
	head, end, _ := t.queue.Extent()
	return len(t.parts) == 0 && head == end
}

func (t *table) backlog() uint64 {
	if t.queue == nil {
		return 0
	}
	return t.queue.Backlog().Signals
}

// keep brings the file in line with a service that begins or ceases to reach it.
func (c *contents) keep(s *service, o op, write func(op)) {
	if s.volatile == !o.keep {
		return
	}
	s.volatile = !o.keep
	if o.keep {
		s.describe(o.key.Service, write)
		return
	}
	for key, t := range s.tables {
		if s.listed {
			write(op{kind: opDrop, key: key})
		}
		c.clearParts(t)
		if t.aside != 0 {
			delete(s.tables, key)
		}
	}
}

// describe writes the ops that make a service out of nothing.
func (s *service) describe(name string, write func(op)) {
	const partsPerOp = 1024
	s.listed = false
	for key, t := range s.tables {
		parts := make([]capsule.Part, 0, min(len(t.parts), partsPerOp))
		for name, v := range t.parts {
			parts = append(parts, capsule.Part{Name: name, Value: v})
			if len(parts) == partsPerOp {
				write(op{kind: opPut, key: key, parts: parts})
				parts = parts[:0]
			}
		}
		write(op{kind: opPut, key: key, parts: parts})
		if t.queue != nil {
			head, entries := t.queue.list()
			write(op{kind: opTrim, key: key, offset: head})
			for _, e := range entries {
				write(op{kind: opAppend, key: key, entry: e})
			}
		}
		if t.aside != 0 {
			write(op{kind: opSetAside, key: key, time: t.aside})
		}
		s.listed = true
	}
	if s.listed && len(s.roster) > 0 {
		write(s.rosterOp(name))
	}
}

// describe writes all that is kept, and forgets the services that have nothing.
func (c *contents) describe(write func(op)) {
	for name, s := range c.services {
		if !s.volatile {
			s.describe(name, write)
		}
		if len(s.tables) == 0 && len(s.roster) == 0 {
			delete(c.services, name)
		}
	}
}

// size is about the bytes of a snapshot.
func (c *contents) size() int {
	size := c.partBytes
	for _, s := range c.services {
		for _, t := range s.tables {
			if t.queue != nil && !s.volatile {
				_, _, bytes := t.queue.Extent()
				size += bytes
			}
		}
	}
	return size
}

// expired lists the keys that have been set aside for too long.
func (c *contents) expired() (keys []Key) {
	limit := time.Now().Add(-AsideTime).UnixMilli()
	for _, s := range c.services {
		for key, t := range s.tables {
			if t.aside != 0 && t.aside < limit {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (t *table) list() []capsule.Part {
	parts := make([]capsule.Part, 0, len(t.parts))
	for name, v := range t.parts {
		parts = append(parts, capsule.Part{Name: name, Value: v})
	}
	return parts
}

// Holding is how much a key has.
type Holding struct {
	Key Key
	// Keys counts the parts that are a key's; an instance without keys has one, or none.
	Keys    int
	Backlog uint64
	Aside   bool
}

func (s *service) holdings() (all []Holding) {
	for key, t := range s.tables {
		h := Holding{Key: key, Backlog: t.backlog(), Aside: t.aside != 0}
		for name := range t.parts {
			if name == "" || strings.HasPrefix(name, capsule.KeyPrefix) {
				h.Keys++
			}
		}
		all = append(all, h)
	}
	return all
}
