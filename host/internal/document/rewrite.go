package document

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// ErrLayout reports a file whose layout an edit cannot keep.
var ErrLayout = errors.New("this edit cannot be made without losing the file's layout; make it in the file itself")

// maxPasses bounds an edit. One pass adds and changes, the next removes, and aliases take a few more.
const maxPasses = 12

// Rewrite returns a file's text, changed only where it differs from the object wanted. Keys keep the
// file's order, and new ones come last. The result is read again to prove that it says what was wanted.
func (f Format) Rewrite(text []byte, wanted *Node) ([]byte, error) {
	current := scanner(text)
	newline := current.newline()
	unterminated := !current.is(len(current)-1, breaks)
	if unterminated {
		current += scanner(newline)
	}
	for range maxPasses {
		root, aliases, err := f.parseWithAliases(current)
		if err != nil {
			break
		}
		if root.satisfies(wanted) {
			if unterminated {
				current = f.withoutLastBreak(current, wanted)
			}
			return []byte(current), nil
		}
		e := editor{text: current, writer: writer{format: f, step: indentStep(current, root), newline: newline}}
		e.update(root, wanted)
		e.protectAliases(aliases)
		current = e.result()
	}
	return nil, ErrLayout
}

func (f Format) parseWithAliases(text scanner) (*Node, []alias, error) {
	if f == YAML {
		return parseYAML(string(text))
	}
	root, err := parseJSON([]byte(text))
	return root, nil, err
}

// withoutLastBreak keeps the break if it is part of the last value.
func (f Format) withoutLastBreak(text scanner, wanted *Node) scanner {
	cut := strings.TrimSuffix(string(text), text.newline())
	root, err := f.Parse([]byte(cut))
	if err != nil || !root.satisfies(wanted) {
		return text
	}
	return scanner(cut)
}

func indentStep(text scanner, root *Node) int {
	for _, child := range root.Children {
		if child.Kind == Object && child.style == blockStyle && !child.inherited {
			return max(text.column(child.start)-text.column(child.head.start), 1)
		}
	}
	return 2
}

// splice replaces a span of the text.
type splice struct {
	span
	text string
}

// editor gathers the splices of one pass.
type editor struct {
	writer
	text    scanner
	splices []splice
}

func (e *editor) replace(at span, text string) { e.splices = append(e.splices, splice{at, text}) }

func (e *editor) insert(offset int, text string) { e.replace(span{offset, offset}, text) }

func (e *editor) sort() {
	slices.SortStableFunc(e.splices, func(a, b splice) int { return cmp.Or(a.start-b.start, a.end-b.end) })
}

func (e *editor) result() scanner {
	e.sort()
	var result strings.Builder
	done := 0
	for _, s := range e.splices {
		result.WriteString(string(e.text[done:max(done, s.start)]))
		result.WriteString(s.text)
		done = max(done, s.end)
	}
	return scanner(result.String()) + e.text[done:]
}

// protectAliases keeps a change to an anchored value from reaching its aliases. If there are such, this
// pass only writes them out, and the change waits for the next.
func (e *editor) protectAliases(aliases []alias) {
	changes := e.splices
	touched := map[*Node]bool{}
	var expansions []splice
	for _, a := range aliases {
		if _, known := touched[a.target]; !known {
			from, to := a.target.head.start, e.text.nextLine(a.target.end)
			touched[a.target] = slices.ContainsFunc(changes, func(s splice) bool { return s.end > from && s.start <= to })
		}
		if touched[a.target] {
			expansions = append(expansions, splice{a.use.span, e.inline(a.use)})
		}
	}
	if len(expansions) > 0 {
		e.splices = expansions
	}
}

func (e *editor) update(old, wanted *Node) {
	switch {
	case old.satisfies(wanted):
	case old.Kind != wanted.Kind, old.style == aliasStyle, len(old.Children) == 0, len(wanted.Children) == 0:
		e.replaceValue(old, wanted)
	case old.Kind == List:
		e.updateList(old, wanted)
	default:
		e.updateObject(old, wanted)
	}
}

// updateList leaves alone the items that the two lists start and end with, and pairs up those between.
func (e *editor) updateList(old, wanted *Node) {
	olds, wants := old.Children, wanted.Children
	for len(olds) > 0 && len(wants) > 0 && olds[0].satisfies(wants[0]) {
		olds, wants = olds[1:], wants[1:]
	}
	kept := 0
	for len(olds) > 0 && len(wants) > 0 && olds[len(olds)-1].satisfies(wants[len(wants)-1]) {
		olds, wants, kept = olds[:len(olds)-1], wants[:len(wants)-1], kept+1
	}
	paired := min(len(olds), len(wants))
	for i := range paired {
		e.update(olds[i], wants[i])
	}
	e.addEntries(old, old.Children, len(old.Children)-kept, wants[paired:])
	e.removeEntries(old, old.Children, olds[paired:])
}

// updateObject leaves removals to the next pass if it adds something, so no object is ever empty.
func (e *editor) updateObject(old, wanted *Node) {
	have, want := old.byKey(), wanted.byKey()
	// An entry that << brings can go only with the << itself.
	dropMerge := slices.ContainsFunc(old.Children, func(n *Node) bool { return n.inherited && want[n.Key] == nil })
	var added, removed []*Node
	for _, w := range wanted.Children {
		o := have[w.Key]
		switch {
		case o == nil, o.inherited && (dropMerge || !o.satisfies(w)):
			added = append(added, w)
		case !o.inherited:
			e.update(o, w)
		}
	}
	written := old.writtenEntries()
	for _, o := range written {
		if o != old.merge && want[o.Key] == nil {
			removed = append(removed, o)
		}
	}
	renames, renamed := findRenames(removed, added), map[*Node]bool{}
	for _, o := range removed {
		if w := renames[o]; w != nil {
			e.replace(o.head, e.key(w.Key))
			renamed[o], renamed[w] = true, true
		}
	}
	added = slices.DeleteFunc(added, func(n *Node) bool { return renamed[n] })
	removed = slices.DeleteFunc(removed, func(n *Node) bool { return renamed[n] })
	if len(added) > 0 {
		e.addEntries(old, written, len(written), added)
		return
	}
	if dropMerge {
		removed = append(removed, old.merge)
	}
	e.removeEntries(old, written, removed)
}

// writtenEntries returns the entries that stand in an object's own text, in its order.
func (n *Node) writtenEntries() []*Node {
	entries := slices.DeleteFunc(slices.Clone(n.Children), func(child *Node) bool { return child.inherited })
	if n.merge != nil {
		entries = append(entries, n.merge)
		slices.SortFunc(entries, func(a, b *Node) int { return a.head.start - b.head.start })
	}
	return entries
}
