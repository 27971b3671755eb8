package document

import (
	"slices"
	"strings"
)

// replaceValue writes wanted in the place of old. The key stays, and so does a comment on its line.
func (e *editor) replaceValue(old, wanted *Node) {
	if old.tag != (span{}) {
		e.replace(old.tag, "") // It may not fit the new value, which the next pass writes.
		return
	}
	inBlock := old.Parent != nil && old.Parent.style == blockStyle
	if !inBlock {
		e.replaceInline(old, e.inline(wanted), wanted)
		return
	}
	column := e.text.column(old.head.start)
	end := e.text.nextLine(old.end)
	w := e.writerBefore(end, column)
	w.literals = w.literals && old.style != blockStyle // Comments may stand above its first entry.
	rest, below := w.value(wanted, column)
	switch {
	case old.style == literalStyle:
		header := span{old.start, e.text.skipUntil(old.start, blanks+breaks)}
		e.replaceWord(old, header, rest)
		e.replace(span{e.text.nextLine(old.start), end}, below)
	case old.style == blockStyle && e.text.beginsLine(old.start):
		e.replaceWord(old, span{old.opening, old.opening}, rest)
		e.replace(span{e.text.lineStart(old.start), end}, below)
	case below == "":
		e.replaceInline(old, rest, wanted)
	default:
		e.replaceWord(old, old.span, rest)
		e.insert(end, below)
	}
}

// replaceInline keeps the kind of quotes that old has.
func (e *editor) replaceInline(old *Node, text string, wanted *Node) {
	if wanted.Kind == String && (old.style == singleQuotedStyle || old.style == doubleQuotedStyle) {
		text = quote(wanted.Text, old.style)
	}
	e.replaceWord(old, old.span, text)
}

// replaceWord replaces what follows n's key. Either may be empty, so it minds the space before it.
func (e *editor) replaceWord(n *Node, at span, text string) {
	switch {
	case text == "" && e.text.skip(n.opening, blanks) == at.start:
		at.start = n.opening
	case text == "" || at.start < at.end:
	case n.Parent != nil && n.Parent.Kind == Object && n.opening == n.head.end:
		text = ": " + text
	default:
		text = " " + text
	}
	e.replace(at, text)
}

// writerBefore returns the writer for lines that go before offset, with their key at column. A block
// of text there would swallow a comment that is indented further.
func (e *editor) writerBefore(offset, column int) writer {
	next := e.text.skip(offset, breaks)
	w := e.writer
	w.literals = e.text.skip(next, blanks)-next <= column
	return w
}

// addEntries puts added before entries[index] of a collection, or after the last.
func (e *editor) addEntries(in *Node, entries []*Node, index int, added []*Node) {
	switch {
	case len(added) == 0:
	case in.style == blockStyle:
		e.addLines(in, entries, index, added)
	default:
		e.addInBrackets(in, entries, index, added)
	}
}

func (e *editor) addLines(in *Node, entries []*Node, index int, added []*Node) {
	first := entries[0].head.start
	column := e.text.column(first)
	offset, spacer := first, ""
	if index > 0 {
		offset = e.text.nextLine(entries[index-1].end)
	}
	if index > 1 && e.text.is(e.text.nextLine(entries[index-2].end), breaks) {
		spacer = e.newline // The file keeps its entries apart.
	}
	w := e.writerBefore(offset, column)
	var lines strings.Builder
	for _, entry := range added {
		lines.WriteString(spacer + w.entry(in.Kind, entry, column))
	}
	if index == 0 {
		e.insert(offset, lines.String()[column:]+spaces(column))
		return
	}
	e.insert(offset, lines.String())
}

func (e *editor) addInBrackets(in *Node, entries []*Node, index int, added []*Node) {
	first := entries[0].head.start
	gap := " "
	if e.text.beginsLine(first) {
		gap = e.newline + string(e.text[e.text.lineStart(first):first])
	}
	texts := make([]string, len(added))
	for i, entry := range added {
		texts[i] = e.inlineEntry(in.Kind, entry)
	}
	text := strings.Join(texts, ","+gap)
	if index < len(entries) {
		e.insert(entries[index].head.start, text+","+gap)
		return
	}
	end := entries[index-1].end
	afterComma := e.text.skipPast(end, ",")
	// On a line of its own, the last entry keeps the comment that follows it.
	switch {
	case gap == " " || !e.text.endsLine(afterComma):
		e.insert(end, ","+gap+text)
	case afterComma > end:
		e.insert(e.text.skipUntil(afterComma, breaks), gap+text+",")
	default:
		e.insert(end, ",")
		e.insert(e.text.skipUntil(end, breaks), gap+text)
	}
}

// removeEntries removes some of a collection's entries, each with the comment on its last line.
// Comments on lines of their own between entries stay.
func (e *editor) removeEntries(in *Node, entries, removed []*Node) {
	gone := map[*Node]bool{}
	for _, entry := range removed {
		gone[entry] = true
		if in.style == blockStyle {
			e.removeLines(entry)
		} else {
			e.removeInBrackets(entry)
		}
	}
	last := entries[len(entries)-1]
	if in.style == blockStyle || !gone[last] || e.text.skipPast(last.end, ",") > last.end {
		return
	}
	for _, entry := range slices.Backward(entries) {
		if gone[entry] {
			continue
		}
		// It is the last now, and loses its comma.
		comma := span{e.text.skipFiller(entry.end), e.text.skipPast(entry.end, ",")}
		if !e.text.endsLine(comma.end) {
			comma.end = e.text.skip(comma.end, blanks)
		}
		e.replace(comma, "")
		return
	}
}

func (e *editor) removeLines(entry *Node) {
	lines := span{e.text.lineStart(entry.head.start), e.text.nextLine(entry.end)}
	if !e.text.beginsLine(entry.head.start) {
		// It shares its line with the dash of a list item, which the next entry takes over.
		e.replace(span{entry.head.start, e.text.skip(lines.end, blanks)}, "")
		return
	}
	// Of the blank lines on both sides, one is enough.
	above := lines.start - len(e.newline)
	if e.text.is(above-1, breaks) && (lines.end == len(e.text) || e.text.is(lines.end, breaks)) {
		lines.start = above
	}
	e.replace(lines, "")
}

func (e *editor) removeInBrackets(entry *Node) {
	at := entry.entry()
	at.end = e.text.skipPast(at.end, ",")
	switch {
	case e.text.beginsLine(at.start) && e.text.endsLine(at.end):
		at = span{e.text.lineStart(at.start), e.text.nextLine(at.end)}
	case at.end > entry.end && !e.text.endsLine(at.end):
		at.end = e.text.skip(at.end, blanks)
	}
	e.replace(at, "")
}
