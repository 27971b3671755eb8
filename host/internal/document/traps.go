package document

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/sighost/sighost/sdk/value"
)

const quoteIt = `put the whole value in double quotes`

// startTrap explains a value that begins with one of YAML's own signs.
func startTrap(first byte) string {
	meaning := map[byte]string{'!': "a tag", '*': "an alias", '&': "an anchor", '>': "a block of lines", '|': "a block of lines"}[first]
	if meaning == "" {
		return fmt.Sprintf("in YAML a value cannot start with %c; %s", first, quoteIt)
	}
	return fmt.Sprintf("YAML takes a value that starts with %c for %s; %s", first, meaning, quoteIt)
}

// whyNull explains a missing value.
func (n *Node) whyNull() string {
	switch {
	case n.style == jsonStyle:
		return "must not be null"
	case n.Spelling != "":
		return "must not be null; leave it out, or put it in quotes if it is text"
	case n.Comment != "":
		return "has no value, since # starts a comment in YAML; if that is the value, put it in quotes"
	case n.InBrackets() && strings.Contains(n.Key, ":"):
		return "has no value; YAML needs a space after the colon"
	case n.InBrackets():
		return "has no value; inside { } a comma ends a value, so put one that holds a comma in quotes"
	default:
		return "has no value; what belongs to it must follow the colon, or be indented below it"
	}
}

// refuseOddCharacters finds what looks like indentation or a line end, and is not one to every reader.
func refuseOddCharacters(text scanner) error {
	line, indenting := 1, true
	for offset, r := range text {
		switch {
		case r == '\n', r == '\r' && !text.is(offset+1, "\n"):
			line, indenting = line+1, true
		case r == ' ', r == '\t', r == '\r':
		case r == '\u0085', r == '\u2028', r == '\u2029', r == '\ufeff', unicode.IsControl(r):
			return &Problem{Line: line, Syntax: true, Message: fmt.Sprintf("holds the invisible character %U; remove it, or save the file as UTF-8", r)}
		case unicode.IsSpace(r) && (indenting || followsKey(text, offset)):
			return &Problem{Line: line, Syntax: true, Message: fmt.Sprintf("has %U where YAML needs a plain space, and it only looks like one", r)}
		default:
			indenting = false
		}
	}
	return nil
}

var keyAlone = regexp.MustCompile(`^ *(-|(- )?[\w-]+:) *$`)

// followsKey reports whether only a key or a dash comes before offset on its line.
func followsKey(text scanner, offset int) bool {
	const maxLength = 256
	before := text[max(offset-maxLength, 0):offset]
	return keyAlone.MatchString(string(before[before.lineStart(len(before)):]))
}

// entryLine splits a line into its indentation, its key if it has one, and the rest.
var entryLine = regexp.MustCompile(`^([ \t]*)(?:- +)*(?:([\w-]+):(?: +|$))?(.*)$`)

// explainSyntax words the library's error. Its own messages name the rule of the grammar that was
// broken, so the lines that it points at are searched for the mistakes that people make.
func explainSyntax(text scanner, err error) *Problem {
	failed, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Problem{Message: "not valid YAML: " + err.Error(), Syntax: true}
	}
	if strings.Contains(failed.Message, "max depth") {
		return &Problem{Line: failed.Mark.Line, Message: value.ErrTooDeep.Error()}
	}
	lines := []int{failed.Mark.Line}
	if strings.Contains(failed.ContextMsg, "scanning") || strings.Contains(failed.ContextMsg, "flow") {
		lines = []int{failed.ContextMark.Line, failed.Mark.Line} // What was left open begins there.
	}
	for _, line := range lines {
		start := (&cursor{text: text}).seek(line, 1)
		parts := entryLine.FindStringSubmatch(string(text[start:text.skipUntil(start, breaks)]))
		if trap := lineTrap(parts[1], parts[2], parts[3]); trap != "" {
			return &Problem{Line: line, Field: fieldAbove(text, start, parts[1], parts[2]), Message: trap, Syntax: true}
		}
	}
	message := "not valid YAML: " + failed.Message
	if strings.Contains(failed.Message, "expected key") || strings.Contains(failed.Message, "mapping values") {
		message += "; check the indentation, and that each key ends with a colon and a space"
	}
	if strings.Contains(failed.Message, "escape") {
		message += "; in double quotes a backslash is written twice"
	}
	return &Problem{Line: max(lines[0], 1), Message: message, Syntax: true}
}

func lineTrap(indentation, key, rest string) string {
	rest = strings.TrimSpace(rest)
	written := scanner(rest)
	uncommented, _, _ := strings.Cut(rest, " #")
	switch {
	case strings.Contains(indentation, "\t"):
		return "is indented with a tab, which YAML does not allow; use spaces"
	case strings.HasPrefix(rest, "```"):
		return "this is Markdown's fence around a piece of code, and no YAML; remove it and the one at the end"
	case written.is(0, "!*&>|%@`"):
		return startTrap(rest[0])
	case written.is(0, `'"`) && !written.endsLine(written.skipQuoted(0)) && key != "":
		return "YAML ends a value that starts with a quote at the next one; " + quoteIt + ", with single ones inside"
	case written.is(0, "[{") && strings.ContainsAny(rest[1:], "[{?!*"):
		return "inside YAML's [ ] and { }, a value that holds any of , [ ] { } or starts with ! or * needs quotes; or write one entry a line"
	case key != "" && !written.is(0, `[{'"`) && (strings.Contains(uncommented, ": ") || strings.HasSuffix(uncommented, ":")):
		return `YAML takes ": " in a value for the end of a key; ` + quoteIt
	}
	return ""
}

// fieldAbove names the field of a line that cannot be parsed, by the indentation of those above it.
func fieldAbove(text scanner, start int, indent, key string) string {
	if key == "" || strings.Contains(indent, "\t") {
		return ""
	}
	field, indentation := key, len(indent)
	for start > 0 && indentation > 0 {
		end := start - 1
		start = text.lineStart(end)
		parts := entryLine.FindStringSubmatch(string(text[start:end]))
		if parts[2] != "" && len(parts[1]) < indentation {
			field, indentation = parts[2]+"."+field, len(parts[1])
		}
	}
	return field
}
