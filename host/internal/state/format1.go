package state

import (
	"errors"
	"strings"

	"github.com/sighost/sighost/sdk/x/flow"
)

// Format 1 has no seals, and each of its frames is one of these.
const (
	format1Change = iota
	format1Replace
	format1DropService
)

// readFormat1 reads a file into contents. It cannot tell a file that is cut short from a torn last frame.
func readFormat1(file []byte, c *contents) error {
	decode := func(body []byte) ([]op, error) { return decodeFormat1(body, c) }
	_, err := readFrames(file, len(firstLine), decode, c.load)
	if errors.Is(err, errIncomplete) {
		return nil
	}
	return err
}

func decodeFormat1(body []byte, c *contents) (ops []op, err error) {
	d := decoder{rest: body}
	kind := d.number()
	put := op{kind: opPut, key: d.key()}
	typeName, key, _ := strings.Cut(put.key.Lineage, " ")
	put.key.Lineage = flow.Lineage(typeName, key)
	for len(d.rest) > 0 {
		put.parts = append(put.parts, d.part())
	}
	if kind > format1DropService {
		d.fail(errors.New("a record is of no known kind"))
	}
	for old := range c.service(put.key.Service).tables {
		replaced := old.Instance == put.key.Instance && (kind == format1Replace || old != put.key)
		if kind == format1DropService || replaced {
			ops = append(ops, op{kind: opDrop, key: old})
		}
	}
	if len(put.parts) > 0 {
		ops = append(ops, put)
	}
	return ops, d.err
}
