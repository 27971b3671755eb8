package document

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Write returns the text of a new file that holds the object n.
func (f Format) Write(n *Node) []byte {
	if f == JSON {
		var indented bytes.Buffer
		_ = json.Indent(&indented, n.JSON(), "", "  ") // It is valid.
		return append(indented.Bytes(), '\n')
	}
	if len(n.Children) == 0 {
		return []byte("{}\n")
	}
	return []byte(writer{format: YAML, step: 2, newline: "\n", literals: true}.entries(n, 0))
}

// writer writes nodes in the manner of one file.
type writer struct {
	format  Format
	step    int // of indentation
	newline string
	// literals allows a string of several lines to be written below a |.
	literals bool
}

// maxInlineList is the length up to which a list of scalars is written on one line.
const maxInlineList = 72

// value returns what follows n's key on its line, and the lines below that. The key is at column.
func (w writer) value(n *Node, column int) (rest, below string) {
	switch {
	case n.Kind == String && w.literals && fitsLiteral(n.Text):
		text, endsWithBreak := strings.CutSuffix(n.Text, "\n")
		rest = "|-"
		if endsWithBreak {
			rest = "|"
		}
		var lines strings.Builder
		for line := range strings.SplitSeq(text, "\n") {
			if line != "" {
				lines.WriteString(spaces(column+w.step) + line)
			}
			lines.WriteString(w.newline)
		}
		return rest, lines.String()
	case n.Kind == String:
		return quoteIfNeeded(n.Text, false), ""
	case len(n.Children) == 0:
		return w.inline(n), ""
	case n.Kind == List && !slices.ContainsFunc(n.Children, func(item *Node) bool { return !item.IsScalar() }):
		if inline := w.inline(n); len(inline) <= maxInlineList {
			return inline, ""
		}
	}
	return "", w.entries(n, column+w.step)
}

// entries returns the lines of a collection's children.
func (w writer) entries(n *Node, column int) string {
	var lines strings.Builder
	for _, child := range n.Children {
		lines.WriteString(w.entry(n.Kind, child, column))
	}
	return lines.String()
}

// entry returns the lines of one child of an object or a list.
func (w writer) entry(of Kind, n *Node, column int) string {
	head := w.key(n.Key) + ":"
	if of == List {
		head = "-"
		if n.Kind == Object && len(n.Children) > 0 {
			return spaces(column) + "- " + w.entries(n, column+2)[column+2:]
		}
	}
	rest, below := w.value(n, column)
	if rest != "" {
		head += " " + rest
	}
	return spaces(column) + head + w.newline + below
}

// inline returns n on one line, fit to stand inside brackets.
func (w writer) inline(n *Node) string {
	switch {
	case n.IsScalar() && w.format == JSON:
		return string(n.JSON())
	case n.Kind == String:
		return quoteIfNeeded(n.Text, true)
	case n.IsScalar() && n.Spelling != "":
		return n.Spelling
	case n.IsScalar():
		return n.Text
	}
	entries := make([]string, len(n.Children))
	for i, child := range n.Children {
		entries[i] = w.inlineEntry(n.Kind, child)
	}
	return n.brackets()[:1] + strings.Join(entries, ", ") + n.brackets()[1:]
}

func (w writer) inlineEntry(of Kind, n *Node) string {
	if of == List {
		return w.inline(n)
	}
	return w.key(n.Key) + ": " + w.inline(n)
}

func (w writer) key(key string) string { return w.inline(NewString(key)) }

func spaces(count int) string { return strings.Repeat(" ", count) }

var (
	plainStart = regexp.MustCompile(`^[\pL\pN_$/(+]|^-[\pL\pN(]`)
	figures    = regexp.MustCompile(`^[\s.+*/%:-]*\d[\d\s.+*/%:-]*$`)
)

// IsFigures reports whether text has only numbers and operators, as a date or a version does.
func IsFigures(text string) bool { return figures.MatchString(text) }

func quoteIfNeeded(text string, inBrackets bool) string {
	kind, _ := resolve(text)
	switch {
	case kind != String, !plainStart.MatchString(text), !isPrintable(text), IsFigures(text):
	case strings.Contains(text, ": "), strings.Contains(text, " #"), scanner(text).is(len(text)-1, ": "):
	case inBrackets && strings.ContainsAny(text, ",[]{}?:"):
	default:
		return text
	}
	if strings.ContainsAny(text, `"\`) {
		return quote(text, singleQuotedStyle)
	}
	return quote(text, doubleQuotedStyle)
}

// quote keeps to the style if the text needs no escapes in it.
func quote(text string, preferred style) string {
	if preferred == singleQuotedStyle && isPrintable(text) && !strings.Contains(text, "'") {
		return "'" + text + "'"
	}
	return strconv.Quote(text) // Each of Go's escapes means the same in YAML.
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

// fitsLiteral reports whether text has several lines, and reads the same from below a | or |-.
func fitsLiteral(text string) bool {
	body := scanner(strings.TrimSuffix(text, "\n"))
	return strings.Contains(text, "\n") && isPrintable(strings.ReplaceAll(text, "\n", "")) &&
		body != "" && !body.is(0, " \n") && !body.is(len(body)-1, " \n")
}
