package project

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

type kind string

const (
	object  kind = "an object"
	list    kind = "a list"
	str     kind = "a string"
	number  kind = "a number"
	boolean kind = "true or false"
	null    kind = "null"
)

// node is a piece of a JSON document. It keeps the order of keys and the digits of numbers, so that
// a saved file differs from the last only where it was edited.
type node struct {
	kind     kind
	text     string // a string's characters, or another scalar's JSON
	children []*node

	parent *node
	key    string // in an object
	index  int    // in a list
}

// parseTree reads one JSON object.
func parseTree(data []byte) (*node, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("is empty; it must hold one JSON object")
	}
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("%s: the text is not UTF-8; save it as UTF-8", position(data, validPrefix(data)))
	}
	if !json.Valid(data) {
		err := json.Unmarshal(data, new(json.RawMessage))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("%s: not valid JSON: %w", position(data, max(int(syntax.Offset)-1, 0)), err)
		}
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root := new(node)
	if err := root.read(decoder, 0); err != nil {
		return nil, err
	}
	if root.kind != object {
		return nil, fmt.Errorf("must be one JSON object, not %s", root.kind)
	}
	return root, nil
}

func validPrefix(data []byte) (length int) {
	for {
		r, size := utf8.DecodeRune(data[length:])
		if r == utf8.RuneError && size <= 1 {
			return length
		}
		length += size
	}
}

func position(data []byte, offset int) string {
	before := data[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(before, []byte{'\n'})+1, utf8.RuneCount(line)+1)
}

func (n *node) read(decoder *json.Decoder, depth int) error {
	token, err := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		if n.kind = list; token == '{' {
			n.kind = object
		}
		return n.readChildren(decoder, depth+1)
	case string:
		n.kind, n.text = str, token
	case json.Number:
		n.kind, n.text = number, token.String()
	case bool:
		n.kind, n.text = boolean, strconv.FormatBool(token)
	default:
		n.kind, n.text = null, "null"
	}
	return err
}

func (n *node) readChildren(decoder *json.Decoder, depth int) error {
	if depth > value.MaxDepth {
		return value.ErrTooDeep
	}
	seen := map[string]bool{}
	for decoder.More() {
		child := &node{parent: n, index: len(n.children)}
		if n.kind == object {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			if child.key, _ = key.(string); seen[child.key] {
				return &problem{field: child.field(), err: errors.New("the key is given twice")}
			}
			seen[child.key] = true
		}
		if err := child.read(decoder, depth); err != nil {
			return err
		}
		n.children = append(n.children, child)
	}
	_, err := decoder.Token()
	return err
}

// field names n's place, such as execution[0].name.
func (n *node) field() string {
	switch {
	case n.parent == nil:
		return ""
	case n.parent.kind == list:
		return fmt.Sprintf("%s[%d]", n.parent.field(), n.index)
	default:
		return joinField(n.parent.field(), n.key)
	}
}

func joinField(parent, key string) string {
	switch {
	case !terminal.ValidName(key):
		return fmt.Sprintf("%s[%.64q]", parent, key)
	case parent == "":
		return key
	default:
		return parent + "." + key
	}
}

// get returns an object's entry, or nil. It and entries take nil for a node, so that look-ups chain.
func (n *node) get(key string) *node {
	for _, child := range n.entries() {
		if child.key == key {
			return child
		}
	}
	return nil
}

func (n *node) entries() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

func (n *node) appendJSON(dst []byte) []byte {
	brackets := "[]"
	switch n.kind {
	case list:
	case object:
		brackets = "{}"
	case str:
		return value.String(n.text).AppendJSON(dst)
	default:
		return append(dst, n.text...)
	}
	dst = append(dst, brackets[0])
	for i, child := range n.children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.kind == object {
			dst = append(value.String(child.key).AppendJSON(dst), ':')
		}
		dst = child.appendJSON(dst)
	}
	return append(dst, brackets[1])
}

// merge applies a JSON merge patch (RFC 7386) to n. Keys keep their places, and new ones come last.
// The result shares nodes with the patch, and is good only for appendJSON.
func (n *node) merge(patch *node) {
	if patch.kind != object {
		n.kind, n.text, n.children = patch.kind, patch.text, patch.children
		return
	}
	if n.kind != object {
		n.kind, n.children = object, nil
	}
	byKey := make(map[string]*node, len(n.children))
	for _, child := range n.children {
		byKey[child.key] = child
	}
	for _, change := range patch.children {
		child := byKey[change.key]
		if child == nil {
			child = &node{key: change.key}
			n.children = append(n.children, child)
		}
		child.merge(change)
	}
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child.kind == null })
}
