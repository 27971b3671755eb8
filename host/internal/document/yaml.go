package document

import (
	"errors"
	"io"
	"math/big"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sighost/sighost/sdk/value"
)

// The aliases of one file may add this much to it.
const (
	maxAliasedNodes = 100_000
	maxAliasedBytes = 16 << 20
)

// alias is one *name in a file.
type alias struct{ use, target *Node }

// yamlReader builds a tree from the library's, in which aliases are expanded and scalars have the
// types of YAML 1.2.
type yamlReader struct {
	text    scanner
	cursor  cursor
	anchors map[*yaml.Node]*Node // those that have been read to their ends
	aliases []alias
	// What the aliases have added so far.
	aliasedNodes, aliasedBytes int
}

func parseYAML(text string) (*Node, []alias, error) {
	top, err := loadYAML(scanner(text))
	if err != nil {
		return nil, nil, err
	}
	root := &Node{Kind: Null, Text: "null"}
	if top == nil {
		return root, nil, nil
	}
	root.Line = top.Line
	r := yamlReader{text: scanner(text), cursor: cursor{text: scanner(text)}, anchors: map[*yaml.Node]*Node{}}
	if err := r.read(root, top, 0); err != nil {
		return nil, nil, err
	}
	return root, r.aliases, nil
}

var version12 = regexp.MustCompile(`(?m)^%YAML 1\.2`)

// loadYAML returns the library's tree of the one document in text, or nil if there is none.
func loadYAML(text scanner) (*yaml.Node, error) {
	if err := refuseOddCharacters(text); err != nil {
		return nil, err
	}
	// The library refuses this directive. What differs in 1.2 is done by [resolve].
	readable := version12.ReplaceAllLiteralString(string(text), "%YAML 1.1")
	loader, err := yaml.NewLoader(strings.NewReader(readable))
	if err != nil {
		return nil, err
	}
	var top *yaml.Node
	for {
		var document yaml.Node
		err := loader.Load(&document)
		switch {
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, explainSyntax(text, err)
		case isEmpty(document.Content[0]):
		case top != nil:
			return nil, &Problem{Line: document.Line, Message: "a second YAML document begins here; a file holds one, so remove the ---", Syntax: true}
		default:
			top = document.Content[0]
		}
	}
}

func isEmpty(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.Style == 0 && y.Value == "" }

// read fills in n, which already has its place in the tree and its opening.
func (r *yamlReader) read(n *Node, y *yaml.Node, depth int) error {
	if err := r.readPrefix(n, y); err != nil {
		return err
	}
	var err error
	switch y.Kind {
	case yaml.AliasNode:
		err = r.readAlias(n, y, depth)
	case yaml.ScalarNode:
		err = r.readScalar(n, y)
	default:
		err = r.readCollection(n, y, depth+1)
	}
	if y.Anchor != "" && y.Kind != yaml.AliasNode {
		r.anchors[y] = n
	}
	return err
}

// readPrefix finds where the value starts, after any anchor and tag. Of tags only !!str is taken for one.
func (r *yamlReader) readPrefix(n *Node, y *yaml.Node) error {
	n.start = r.cursor.seek(y.Line, y.Column)
	anchored := y.Anchor != ""
	tagged := y.Style&yaml.TaggedStyle != 0 || y.Kind == yaml.ScalarNode && !isEmpty(y)
	for {
		wordEnd := r.text.skipUntil(n.start, blanks+breaks+",[]{}")
		switch {
		case anchored && r.text.is(n.start, "&"):
			anchored = false
			n.opening = min(n.start+1+len(y.Anchor), len(r.text))
		case !tagged || !r.text.is(n.start, "!"):
			return nil
		case r.text[n.start:wordEnd] == "!!str" && y.Kind == yaml.ScalarNode:
			tagged = false
			n.opening, n.tag = wordEnd, span{n.start, r.text.skip(wordEnd, blanks)}
		default:
			return n.Problemf("%s", startTrap('!'))
		}
		n.start = r.text.skipFiller(n.opening)
	}
}

func (r *yamlReader) readScalar(n *Node, y *yaml.Node) error {
	n.Kind, n.Text = String, y.Value
	switch {
	case y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		n.style, n.Quoted = doubleQuotedStyle, true
		if y.Style&yaml.SingleQuotedStyle != 0 {
			n.style = singleQuotedStyle
		}
		n.end = r.text.skipQuoted(min(n.start, len(r.text)-1))
	case y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		if strings.TrimSpace(y.Value) == "" {
			return n.Problemf("YAML takes a lone > or | for the start of a block of lines; put it in quotes")
		}
		n.style = literalStyle
		n.end = r.text.skipUntil(r.text.skipText(r.text.nextLine(n.start), y.Value), breaks)
	default:
		if y.Value == "" {
			n.start = n.opening
		}
		n.end = r.text.skipText(n.start, y.Value)
		if y.Style&yaml.TaggedStyle == 0 {
			n.Spelling = y.Value
			n.Kind, n.Text = resolve(y.Value)
		}
		if after := r.text.skip(n.end, blanks); r.text.is(after, "#") {
			n.Comment = string(r.text[after:r.text.skipUntil(after, breaks)])
		}
	}
	return nil
}

var (
	decimal    = regexp.MustCompile(`^(?:\+|(-))?(\d*)(\.\d*)?([eE][-+]?\d+)?$`)
	octalOrHex = regexp.MustCompile(`^0(o[0-7]{1,64}|x[0-9a-fA-F]{1,64})$`)
)

// resolve gives an unquoted scalar its type in YAML 1.2's core schema, and returns it as JSON unless it
// is a string. The library would read 010 and 1_000 as YAML 1.1 does. JSON has no .inf and .nan, so
// those are strings.
func resolve(spelling string) (Kind, string) {
	switch spelling {
	case "", "~", "null", "Null", "NULL":
		return Null, "null"
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return Bool, strings.ToLower(spelling)
	}
	if !scanner(spelling).is(0, "+-.0123456789") {
		return String, spelling
	}
	if octalOrHex.MatchString(spelling) {
		number, _ := new(big.Int).SetString(spelling, 0)
		return Number, number.String()
	}
	parts := decimal.FindStringSubmatch(spelling)
	if parts == nil || parts[2] == "" && len(parts[3]) < 2 {
		return String, spelling
	}
	sign, whole, fraction, exponent := parts[1], strings.TrimLeft(parts[2], "0"), parts[3], parts[4]
	if whole == "" {
		whole = "0"
	}
	if fraction == "." {
		fraction = ".0"
	}
	return Number, sign + whole + fraction + exponent
}

func (r *yamlReader) readAlias(n *Node, y *yaml.Node, depth int) error {
	target := r.anchors[y.Alias]
	if target == nil {
		return n.Problemf("the alias *%.64s stands inside its own anchor, or names a key", y.Value)
	}
	r.aliases = append(r.aliases, alias{n, target})
	n.style, n.end = aliasStyle, min(n.start+1+len(y.Value), len(r.text))
	return r.expand(n, target, n, depth)
}

// expand copies from into n. A problem is reported at the alias.
func (r *yamlReader) expand(n, from, use *Node, depth int) error {
	r.aliasedNodes++
	r.aliasedBytes += len(from.Key) + len(from.Text)
	if r.aliasedNodes > maxAliasedNodes || r.aliasedBytes > maxAliasedBytes {
		return use.Problemf("the file's aliases expand to more than %d values or %d MiB", maxAliasedNodes, maxAliasedBytes>>20)
	}
	if !from.IsScalar() && depth >= value.MaxDepth {
		return use.Problemf("%v", value.ErrTooDeep)
	}
	n.Kind, n.Text, n.Spelling, n.Quoted, n.Comment = from.Kind, from.Text, from.Spelling, from.Quoted, from.Comment
	for _, child := range from.Children {
		copied := n.Add(child.Key, &Node{Line: child.Line})
		if err := r.expand(copied, child, use, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (r *yamlReader) readCollection(n *Node, y *yaml.Node, depth int) error {
	if depth > value.MaxDepth {
		return &Problem{Line: y.Line, Message: value.ErrTooDeep.Error()}
	}
	n.style, n.end = blockStyle, n.start
	if y.Style&yaml.FlowStyle != 0 {
		n.style = flowStyle
	}
	// A single pair in a list, as in [a: 1], has no brackets of its own.
	bracketed := n.style == flowStyle && r.text.is(n.start, "[{")
	var err error
	if y.Kind == yaml.SequenceNode {
		err = r.readItems(n, y, depth)
	} else {
		err = r.readEntries(n, y, depth)
	}
	switch {
	case bracketed:
		n.end = r.text.skipPast(r.text.skipPast(max(n.end, n.start+1), ","), "]}")
	case n.style == flowStyle:
		n.style = aliasStyle // Like an alias, it can be edited only as a whole.
	}
	return err
}

func (r *yamlReader) readItems(n *Node, y *yaml.Node, depth int) error {
	n.Kind = List
	for _, item := range y.Content {
		child := n.Add("", &Node{Line: item.Line})
		if n.style == blockStyle {
			dash := r.text.skipFiller(n.end)
			child.head = span{dash, min(dash+1, len(r.text))}
		} else {
			start := r.cursor.seek(item.Line, item.Column)
			child.head = span{start, start}
		}
		child.opening = child.head.end
		if err := r.read(child, item, depth); err != nil {
			return err
		}
		n.end = child.end
	}
	return nil
}

func (r *yamlReader) readEntries(n *Node, y *yaml.Node, depth int) error {
	n.Kind = Object
	lines := map[string]int{}
	for i := 0; i < len(y.Content); i += 2 {
		key := y.Content[i]
		child := n.Add(key.Value, &Node{Line: key.Line})
		if err := r.readKey(child, key); err != nil {
			return err
		}
		if first, seen := lines[child.Key]; seen {
			return child.Problemf("the key is given twice, first on line %d; remove or rename one", first)
		}
		lines[child.Key] = key.Line
		if err := r.read(child, y.Content[i+1], depth); err != nil {
			return err
		}
		n.end = child.end
		if key.Value == "<<" && key.Style == 0 {
			n.merge, n.Children = child, n.Children[:len(n.Children)-1]
		}
	}
	return n.inherit(lines)
}

func (r *yamlReader) readKey(entry *Node, y *yaml.Node) error {
	if y.Kind != yaml.ScalarNode {
		return &Problem{Line: y.Line, Field: entry.Parent.Field(), Message: "a key must be text; if this is an expression, put all of it in quotes"}
	}
	key := *entry
	key.opening = r.cursor.seek(y.Line, y.Column)
	start := key.opening
	if err := r.readPrefix(&key, y); err != nil {
		return err
	}
	if err := r.readScalar(&key, y); err != nil {
		return err
	}
	entry.head = span{start, key.end}
	entry.opening = r.text.skipPast(key.end, ":")
	return nil
}

// inherit adds the entries of n's << that are not among its own keys.
func (n *Node) inherit(keys map[string]int) error {
	for _, base := range n.merge.Items() {
		if base.Kind != Object {
			return base.Problemf("must be an object or a list of objects, not %s", base.Kind)
		}
		for _, entry := range base.Children {
			if _, own := keys[entry.Key]; !own {
				keys[entry.Key] = entry.Line
				n.Add(entry.Key, entry.Clone()).inherited = true
			}
		}
	}
	return nil
}
