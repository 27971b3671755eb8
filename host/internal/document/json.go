package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/value"
)

// Format is the syntax of a file.
type Format int

// The formats.
const (
	JSON Format = iota
	YAML
)

// Parse reads a file's text, which is UTF-8 without a byte-order mark. JSON must hold one object.
// YAML may hold anything, and gives a Null for a file that holds nothing. The error is a [*Problem].
func (f Format) Parse(text []byte) (*Node, error) {
	if !utf8.Valid(text) {
		return nil, syntaxProblem(text, validPrefix(text), "the text is not UTF-8; save it as UTF-8")
	}
	if f == YAML {
		root, _, err := parseYAML(string(text))
		return root, err
	}
	return parseJSON(text)
}

func validPrefix(text []byte) (length int) {
	for {
		r, size := utf8.DecodeRune(text[length:])
		if r == utf8.RuneError && size <= 1 {
			return length
		}
		length += size
	}
}

func syntaxProblem(text []byte, offset int, message string) *Problem {
	before := text[:offset]
	line := bytes.Count(before, []byte{'\n'}) + 1
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return &Problem{Line: line, Message: fmt.Sprintf("line %d, column %d: %s", line, column, message), Syntax: true}
}

func parseJSON(text []byte) (*Node, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, &Problem{Message: "is empty; it must hold one JSON object", Syntax: true}
	}
	if !json.Valid(text) {
		err := json.Unmarshal(text, new(json.RawMessage))
		offset := 0
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset = max(int(syntax.Offset)-1, 0)
		}
		return nil, syntaxProblem(text, offset, "not valid JSON: "+err.Error())
	}
	r := jsonReader{text: string(text), line: 1}
	root := new(Node)
	if err := r.read(root, 0); err != nil {
		return nil, err
	}
	if root.Kind != Object {
		return nil, &Problem{Message: fmt.Sprintf("must be one JSON object, not %s", root.Kind), Syntax: true}
	}
	return root, nil
}

// jsonReader builds the tree of a text that is known to be valid.
type jsonReader struct {
	text string
	// Where reading goes on.
	line, at int
}

// peek returns the first byte of the next token.
func (r *jsonReader) peek() byte {
	for ; ; r.at++ {
		switch c := r.text[r.at]; c {
		case '\n':
			r.line++
		case ' ', '\t', '\r', ',', ':':
		default:
			return c
		}
	}
}

// next returns a token as it is written, and where it stands.
func (r *jsonReader) next() (string, span) {
	first := r.peek()
	start := r.at
	r.at++
	switch first {
	case '{', '}', '[', ']':
	case '"':
		for ; r.text[r.at] != '"'; r.at++ {
			if r.text[r.at] == '\\' {
				r.at++
			}
		}
		r.at++
	default:
		for r.at < len(r.text) && strings.IndexByte(" \t\r\n,}]", r.text[r.at]) < 0 {
			r.at++
		}
	}
	return r.text[start:r.at], span{start, r.at}
}

func unquoteJSON(token string) string {
	if !strings.Contains(token, `\`) {
		return token[1 : len(token)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(token), &text) // It is valid.
	return text
}

func (r *jsonReader) read(n *Node, depth int) error {
	n.Text, n.span = r.next()
	n.style = jsonStyle
	if n.Line == 0 {
		n.Line, n.head = r.line, span{n.start, n.start}
	}
	switch n.Text[0] {
	case '{':
		n.Kind, n.Text = Object, ""
		return r.readChildren(n, depth+1)
	case '[':
		n.Kind, n.Text = List, ""
		return r.readChildren(n, depth+1)
	case '"':
		n.Kind, n.Text, n.Quoted = String, unquoteJSON(n.Text), true
	case 't', 'f':
		n.Kind = Bool
	case 'n':
		n.Kind = Null
	default:
		n.Kind = Number
	}
	return nil
}

func (r *jsonReader) hasEntry() bool {
	next := r.peek()
	return next != '}' && next != ']'
}

func (r *jsonReader) readChildren(n *Node, depth int) error {
	if depth > value.MaxDepth {
		return &Problem{Message: value.ErrTooDeep.Error(), Syntax: true}
	}
	seen := map[string]bool{}
	for r.hasEntry() {
		child := n.Add("", new(Node))
		if n.Kind == Object {
			key, at := r.next()
			child.Key, child.Line, child.head = unquoteJSON(key), r.line, at
			if seen[child.Key] {
				return child.Problemf("the key is given twice")
			}
			seen[child.Key] = true
		}
		if err := r.read(child, depth); err != nil {
			return err
		}
	}
	_, closing := r.next()
	n.end = closing.end
	return nil
}
