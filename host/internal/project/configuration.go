package project

import (
	"errors"
	"fmt"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// Configuration is a capsule type with its properties.
type Configuration struct {
	Document
	Type  string
	given map[string]value.Value
}

// readConfiguration may call another process, through the type's Check.
func readConfiguration(name string, data []byte, types map[string]capsule.Type, r *report) *Configuration {
	document, tree := readDocument(place{configurationsFolder, name}, data, r)
	c := &Configuration{Document: document}
	if !r.isObject(tree, "type", "attr_value") {
		return c
	}
	unreadable := c.readProperties(tree.get("attr_value"), r)
	typeName := r.requireString(tree, "type")
	if typeName == nil {
		return c
	}
	c.Type = typeName.text
	t, known := types[c.Type]
	if !known {
		r.at(typeName, "no capsule type %.64q; the types are: %s", c.Type, choices[capsule.Type](types))
		return c
	}
	if len(r.problems) > 0 {
		t.Check = nil
	}
	_, errs := t.Resolve(c.given)
	for _, err := range errs {
		if wrong, ok := errors.AsType[*capsule.PropertyError](err); !ok {
			r.add("attr_value", err)
		} else if !unreadable[wrong.Property] {
			r.add(joinField("attr_value", wrong.Property), wrong.Err)
		}
	}
	return c
}

func (c *Configuration) readProperties(properties *node, r *report) (unreadable map[string]bool) {
	if !r.is(properties, object) {
		return nil
	}
	c.given, unreadable = make(map[string]value.Value, len(properties.children)), map[string]bool{}
	for _, property := range properties.children {
		if v, err := propertyValue(property); err != nil {
			r.at(property, "%v", err)
			unreadable[property.key] = true
		} else {
			c.given[property.key] = v
		}
	}
	return unreadable
}

func propertyValue(n *node) (value.Value, error) {
	switch n.kind {
	case str:
		return value.String(n.text), nil
	case number, boolean:
		v, err := value.ParseJSON([]byte(n.text))
		return v, errors.Unwrap(err) // Without its offset, which is not the file's.
	default:
		return value.Value{}, fmt.Errorf("must be an int, a double, a bool or a string, not %s", n.kind)
	}
}
