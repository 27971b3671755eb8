package state

import (
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// contents is the kept state: what the records so far add up to.
type contents struct {
	services map[string]map[string]*instance
	// size is about the bytes of a file that holds each part once.
	size int
}

type instance struct {
	lineage string
	parts   map[string]value.Value
}

func partSize(name string, v value.Value) int { return len(name) + v.Size() }

// apply takes r in, and returns as much of it as changed anything. It may reuse r's parts.
func (c *contents) apply(r record) (effect record, changed bool) {
	if r.kind == dropService {
		instances := c.services[r.service]
		for name := range instances {
			c.remove(r.service, name)
		}
		return r, instances != nil
	}
	in := c.services[r.service][r.instance]
	if in != nil && (r.kind == replaceInstance || in.lineage != r.lineage) {
		c.remove(r.service, r.instance)
		in, r.kind, changed = nil, replaceInstance, true
	}
	if in == nil {
		in = c.add(r)
	}
	r.parts = c.merge(in, r.parts)
	if len(in.parts) == 0 {
		c.remove(r.service, r.instance)
	}
	return r, changed || len(r.parts) > 0
}

func (c *contents) add(r record) *instance {
	if c.services == nil {
		c.services = map[string]map[string]*instance{}
	}
	if c.services[r.service] == nil {
		c.services[r.service] = map[string]*instance{}
	}
	in := &instance{lineage: r.lineage, parts: make(map[string]value.Value, len(r.parts))}
	c.services[r.service][r.instance] = in
	c.size += overhead(r.service, r.instance, r.lineage)
	return in
}

func overhead(service, instance, lineage string) int {
	return headerSize + len(service) + len(instance) + len(lineage)
}

// merge returns those of the parts that differ from what the instance had.
func (c *contents) merge(in *instance, parts []capsule.Part) []capsule.Part {
	different := parts[:0]
	for _, part := range parts {
		old, known := in.parts[part.Name]
		if (part.Gone && !known) || (!part.Gone && known && old == part.Value) {
			continue
		}
		if known {
			c.size -= partSize(part.Name, old)
		}
		if part.Gone {
			delete(in.parts, part.Name)
		} else {
			in.parts[part.Name] = part.Value
			c.size += partSize(part.Name, part.Value)
		}
		different = append(different, part)
	}
	return different
}

func (c *contents) remove(service, name string) {
	in := c.services[service][name]
	for part, v := range in.parts {
		c.size -= partSize(part, v)
	}
	c.size -= overhead(service, name, in.lineage)
	delete(c.services[service], name)
	if len(c.services[service]) == 0 {
		delete(c.services, service)
	}
}

func (in *instance) list() []capsule.Part {
	parts := make([]capsule.Part, 0, len(in.parts))
	for name, v := range in.parts {
		parts = append(parts, capsule.Part{Name: name, Value: v})
	}
	return parts
}

// encode returns a whole file.
func (c *contents) encode() []byte {
	e := encoder{data: append(make([]byte, 0, c.size+len(firstLine)), firstLine...)}
	for service, instances := range c.services {
		for name, in := range instances {
			e.add(record{service: service, instance: name, lineage: in.lineage, parts: in.list()})
		}
	}
	return e.data
}
