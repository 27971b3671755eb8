package project

import (
	"hash/maphash"
	"iter"
)

// configurations are a project's, by name. They are split into shards, so that an edit copies one
// shard and not thousands of entries.
type configurations [shardCount]map[string]*Configuration

const shardCount = 128

var shardSeed = maphash.MakeSeed()

func shardOf(name string) int { return int(maphash.String(shardSeed, name) % shardCount) }

// shardSet has a bit for each shard.
type shardSet [shardCount / 64]uint64

func (s *shardSet) add(name string) {
	shard := shardOf(name)
	s[shard/64] |= 1 << (shard % 64)
}

func (s shardSet) has(shard int) bool { return s[shard/64]>>(shard%64)&1 != 0 }

func (s shardSet) overlaps(other shardSet) bool {
	for i := range s {
		if s[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

// detach copies those shards, which may then be changed.
func (c *configurations) detach(shards shardSet) {
	for i := range c {
		if shards.has(i) {
			c[i] = cloned(c[i])
		}
	}
}

// named returns nil if there is none.
func (c *configurations) named(name string) *Configuration { return c[shardOf(name)][name] }

func (c *configurations) put(configuration *Configuration) {
	c[shardOf(configuration.Name)][configuration.Name] = configuration
}

func (c *configurations) remove(name string) { delete(c[shardOf(name)], name) }

func (c *configurations) all() iter.Seq[*Configuration] {
	return func(yield func(*Configuration) bool) {
		for _, shard := range c {
			for _, configuration := range shard {
				if !yield(configuration) {
					return
				}
			}
		}
	}
}

func (c *configurations) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for configuration := range c.all() {
			if !yield(configuration.Name) {
				return
			}
		}
	}
}

func (c *configurations) Get(name string) (Instance, bool) {
	found := c.named(name)
	if found == nil {
		return Instance{}, false
	}
	return found.instance, true
}
