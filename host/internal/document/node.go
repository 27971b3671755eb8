// Package document reads a project's JSON and YAML files as trees that know their lines, reports
// what is wrong in them, and edits them without disturbing the rest of their text.
package document

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Kind is a node's type, as a message names it.
type Kind string

// The kinds of node.
const (
	Object Kind = "an object"
	List   Kind = "a list"
	String Kind = "a string"
	Number Kind = "a number"
	Bool   Kind = "true or false"
	Null   Kind = "null"
)

// Node is a piece of a document. It keeps the order of keys and the digits of numbers.
type Node struct {
	Kind Kind
	// Text is a string's characters, or another scalar's JSON.
	Text     string
	Children []*Node
	Parent   *Node
	// Key is its name in an object.
	Key string
	// Line is that of its key, if it has one. The first is 1.
	Line int

	// Spelling is how a YAML scalar without quotes is written, such as 1.10 or True.
	Spelling string
	// Quoted is set for a string in quotes.
	Quoted bool
	// Comment is what follows a YAML scalar without quotes on its line, from the # on.
	Comment string

	index int // in its parent
	layout
}

// NewString returns a string.
func NewString(text string) *Node { return &Node{Kind: String, Text: text} }

// Add appends child to an object, or with an empty key to a list, and returns it.
func (n *Node) Add(key string, child *Node) *Node {
	child.Parent, child.Key, child.index = n, key, len(n.Children)
	n.Children = append(n.Children, child)
	return child
}

// Get returns an object's entry, or nil. It and Entries take a nil n, so that look-ups chain.
func (n *Node) Get(key string) *Node {
	if n == nil || n.Kind != Object {
		return nil
	}
	for _, child := range n.Children {
		if child.Key == key {
			return child
		}
	}
	return nil
}

// Entries returns the children.
func (n *Node) Entries() []*Node {
	if n == nil {
		return nil
	}
	return n.Children
}

// Items returns the items of a list, and anything else as the only item.
func (n *Node) Items() []*Node {
	if n == nil || n.Kind == List {
		return n.Entries()
	}
	return []*Node{n}
}

// IsScalar reports whether n is neither an object nor a list.
func (n *Node) IsScalar() bool { return n.Kind != Object && n.Kind != List }

// InBrackets reports whether n stands inside YAML's [ ] or { }, where a comma ends a value.
func (n *Node) InBrackets() bool { return n.Parent != nil && n.Parent.style == flowStyle }

// AsText returns what n says where a string is wanted: YAML's 1.10 and True are what they spell.
func (n *Node) AsText() (string, bool) {
	if n.Kind == String {
		return n.Text, true
	}
	return n.Spelling, n.Spelling != "" && n.Kind != Null
}

// Field names n's place, such as execution[0].name.
func (n *Node) Field() string {
	switch {
	case n.Parent == nil:
		return ""
	case n.Parent.Kind == List:
		return fmt.Sprintf("%s[%d]", n.Parent.Field(), n.index)
	default:
		return joinField(n.Parent.Field(), n.Key)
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

// Absent returns a stand-in for an entry that the object n lacks, to report a problem at.
func (n *Node) Absent(key string) *Node {
	return &Node{Kind: Null, Parent: n, Key: key, Line: n.Line}
}

// Clone returns a copy to work on, which has no parent.
func (n *Node) Clone() *Node {
	clone := *n
	clone.Parent, clone.Children = nil, nil
	for _, child := range n.Children {
		clone.Add(child.Key, child.Clone())
	}
	return &clone
}

// Value returns n as a value. Its error is a [*Problem].
func (n *Node) Value() (value.Value, error) {
	switch n.Kind {
	case Null:
		return value.Value{}, n.Problemf("%s", n.whyNull())
	case String:
		return value.String(n.Text), nil
	case Number, Bool:
		v, err := value.ParseJSON([]byte(n.Text))
		if err != nil {
			return v, n.Problemf("%v", errors.Unwrap(err)) // Without its offset, which is not the file's.
		}
		return v, nil
	}
	return n.ValueWith((*Node).Value)
}

// ValueWith is [Node.Value] with each scalar replaced by what convert makes of it.
func (n *Node) ValueWith(convert func(scalar *Node) (value.Value, error)) (value.Value, error) {
	if n.IsScalar() {
		return convert(n)
	}
	items := make([]value.Value, len(n.Children))
	entries := make([]value.Entry, len(n.Children))
	for i, child := range n.Children {
		item, err := child.ValueWith(convert)
		if err != nil {
			return item, err
		}
		if item.Depth() >= value.MaxDepth {
			return item, n.Problemf("%v", value.ErrTooDeep)
		}
		items[i], entries[i] = item, value.Pair(child.Key, item)
	}
	if n.Kind == List {
		return value.List(items...), nil
	}
	return value.MapOf(entries...), nil
}

// AppendJSON appends n as compact JSON. The nodes for which asText, if not nil, holds are written as
// the strings that they spell.
func (n *Node) AppendJSON(dst []byte, asText func(*Node) bool) []byte {
	switch {
	case n.Kind == String:
		return value.String(n.Text).AppendJSON(dst)
	case n.IsScalar() && asText != nil && asText(n):
		return value.String(n.Spelling).AppendJSON(dst)
	case n.IsScalar():
		return append(dst, n.Text...)
	}
	dst = append(dst, n.brackets()[0])
	for i, child := range n.Children {
		if i > 0 {
			dst = append(dst, ',')
		}
		if n.Kind == Object {
			dst = append(value.String(child.Key).AppendJSON(dst), ':')
		}
		dst = child.AppendJSON(dst, asText)
	}
	return append(dst, n.brackets()[1])
}

// JSON returns n as compact JSON.
func (n *Node) JSON() []byte { return n.AppendJSON(nil, nil) }

func (n *Node) brackets() string {
	if n.Kind == List {
		return "[]"
	}
	return "{}"
}

func (n *Node) byKey() map[string]*Node {
	children := make(map[string]*Node, len(n.Children))
	for _, child := range n.Children {
		children[child.Key] = child
	}
	return children
}

// Merge applies a JSON merge patch (RFC 7386) to n. Keys keep their places, and new ones come last.
// The result shares nodes with the patch, and is good only for writing.
func (n *Node) Merge(patch *Node) {
	if patch.Kind != Object {
		n.Kind, n.Text, n.Spelling, n.Children = patch.Kind, patch.Text, "", patch.Children
		return
	}
	if n.Kind != Object {
		n.Kind, n.Children = Object, nil
	}
	children := n.byKey()
	for _, change := range patch.Children {
		child := children[change.Key]
		if child == nil {
			child = n.Add(change.Key, new(Node))
		}
		child.Merge(change)
	}
	n.Children = slices.DeleteFunc(n.Children, func(child *Node) bool { return child.Kind == Null })
}
