package document

import (
	"strings"
	"unicode/utf8"
)

// span is a range of bytes in a file's text.
type span struct{ start, end int }

// style is how a node is written.
type style uint8

const (
	plainStyle style = iota
	singleQuotedStyle
	doubleQuotedStyle
	literalStyle // a scalar on the lines below a | or >
	blockStyle   // a collection, one entry a line
	flowStyle    // a collection in brackets
	aliasStyle   // *name; the nodes below it stand elsewhere
	jsonStyle
)

// layout says where a node stands in its file, for an edit.
type layout struct {
	// span is the value, without its anchor.
	span
	// head is the key, or the dash of a list item. An item in brackets has an empty one.
	head span
	// opening is where the colon or dash ends, or the anchor after it.
	opening int
	style   style
	// tag is a !!str before the value, with the spaces after it.
	tag span
	// merge is an object's << entry, and inherited is set for the entries that it brings.
	merge     *Node
	inherited bool
}

// entry returns the key or dash together with the value.
func (n *Node) entry() span { return span{n.head.start, n.end} }

// scanner is a file's text, with the scans that find a node's bounds in it. The YAML library tells only
// where a node begins.
type scanner string

const (
	blanks = " \t"
	breaks = "\r\n"
)

// is reports whether one of chars stands at offset.
func (s scanner) is(offset int, chars string) bool {
	return offset >= 0 && offset < len(s) && strings.IndexByte(chars, s[offset]) >= 0
}

func (s scanner) skip(offset int, chars string) int {
	for s.is(offset, chars) {
		offset++
	}
	return offset
}

func (s scanner) skipUntil(offset int, chars string) int {
	for offset < len(s) && !s.is(offset, chars) {
		offset++
	}
	return offset
}

// skipFiller passes over white space and comments.
func (s scanner) skipFiller(offset int) int {
	offset = s.skip(offset, blanks+breaks)
	for s.is(offset, "#") {
		offset = s.skip(s.skipUntil(offset, breaks), blanks+breaks)
	}
	return offset
}

// skipPast passes over filler and then char. Without char it stays where it is.
func (s scanner) skipPast(offset int, char string) int {
	if next := s.skipFiller(offset); s.is(next, char) {
		return next + 1
	}
	return offset
}

// skipText passes over the characters of an unquoted scalar, whose white space may have been folded.
func (s scanner) skipText(offset int, text string) int {
	for i := range len(text) {
		if !scanner(text).is(i, blanks+breaks) {
			offset = min(s.skip(offset, blanks+breaks)+1, len(s))
		}
	}
	return offset
}

// skipQuoted passes over a scalar from its opening quote.
func (s scanner) skipQuoted(offset int) int {
	quote := s[offset]
	for i := offset + 1; i < len(s); i++ {
		switch {
		case quote == '"' && s[i] == '\\', quote == '\'' && s[i] == '\'' && s.is(i+1, "'"):
			i++
		case s[i] == quote:
			return i + 1
		}
	}
	return len(s)
}

func (s scanner) lineStart(offset int) int {
	return strings.LastIndexAny(string(s[:offset]), breaks) + 1
}

func (s scanner) nextLine(offset int) int {
	offset = s.skipUntil(offset, breaks)
	if s.is(offset, "\r") && s.is(offset+1, "\n") {
		offset++
	}
	return min(offset+1, len(s))
}

func (s scanner) column(offset int) int { return offset - s.lineStart(offset) }

// beginsLine reports whether only indentation comes before offset.
func (s scanner) beginsLine(offset int) bool {
	for s.is(offset-1, blanks) {
		offset--
	}
	return offset == 0 || s.is(offset-1, breaks)
}

// endsLine reports whether at most a comment comes after offset.
func (s scanner) endsLine(offset int) bool {
	offset = s.skip(offset, blanks)
	return offset == len(s) || s.is(offset, "#"+breaks)
}

// newline returns the line end that the text uses.
func (s scanner) newline() string {
	end := s.skipUntil(0, breaks)
	if end == len(s) {
		return "\n"
	}
	return string(s[end:s.nextLine(end)])
}

// cursor turns the library's lines and columns into offsets. They are asked for in the order of the text.
type cursor struct {
	text                 scanner
	offset, line, column int
}

func (c *cursor) seek(line, column int) int {
	if c.line == 0 || line < c.line {
		c.offset, c.line, c.column = 0, 1, 1
	}
	for c.line < line && c.offset < len(c.text) {
		c.offset, c.line, c.column = c.text.nextLine(c.offset), c.line+1, 1
	}
	for c.column > column {
		_, size := utf8.DecodeLastRuneInString(string(c.text[:c.offset]))
		c.offset, c.column = c.offset-size, c.column-1
	}
	for c.column < column && c.offset < len(c.text) {
		_, size := utf8.DecodeRuneInString(string(c.text[c.offset:]))
		c.offset, c.column = c.offset+size, c.column+1
	}
	return c.offset
}
