package document

import (
	"slices"
	"strconv"
	"strings"
)

// satisfies reports whether the node of a file can stay as it is, when wanted is asked for.
// The order of an object's keys does not count.
func (n *Node) satisfies(wanted *Node) bool {
	switch {
	case n.IsScalar():
		return n.Kind == wanted.Kind && n.Text == wanted.Text || n.isRespelled(wanted)
	case n.Kind != wanted.Kind || len(n.Children) != len(wanted.Children):
		return false
	case n.Kind == List:
		return slices.EqualFunc(n.Children, wanted.Children, (*Node).satisfies)
	}
	_, equal := n.overlap(wanted)
	return equal == len(n.Children)
}

// isRespelled reports whether wanted is what a scalar becomes on its way to a client and back:
// 2.0 as 2, or 1.10 as the string that it stands for.
func (n *Node) isRespelled(wanted *Node) bool {
	switch {
	case wanted.Kind == String:
		return n.LosesSpelling() && n.Spelling == wanted.Text
	case wanted.Kind == Number && n.Kind == Number:
		return shortest(n.Text) == wanted.Text
	}
	return false
}

// LosesSpelling reports whether a YAML number or bool is written in a way that JSON does not keep.
func (n *Node) LosesSpelling() bool {
	if n.Spelling == "" || n.Kind != Number && n.Kind != Bool {
		return false
	}
	return n.Spelling != n.Text || n.Kind == Number && shortest(n.Text) != n.Text
}

// shortest returns a JSON number as JavaScript writes it back. An int keeps all of its digits.
func shortest(number string) string {
	parsed, err := strconv.ParseFloat(number, 64)
	if err != nil || !strings.ContainsAny(number, ".eE") {
		return number
	}
	return strconv.FormatFloat(parsed, 'f', -1, 64)
}

// overlap counts the keys that two objects share, and those of them whose values need no change.
func (n *Node) overlap(wanted *Node) (shared, equal int) {
	entries := wanted.byKey()
	for _, child := range n.Children {
		other := entries[child.Key]
		if other == nil {
			continue
		}
		shared++
		if child.satisfies(other) {
			equal++
		}
	}
	return shared, equal
}

// likeness is above 0 if wanted looks like n under another key, and greater the more it does.
func (n *Node) likeness(wanted *Node) int {
	if n.satisfies(wanted) {
		return 2*len(n.Children) + 2
	}
	if strings.TrimSuffix(n.Key, "_ms") == strings.TrimSuffix(wanted.Key, "_ms") {
		return 3 // It is one duration, with and without a unit.
	}
	if n.Kind != Object || wanted.Kind != Object {
		return 0
	}
	shared, equal := n.overlap(wanted)
	if equal == 0 || 2*shared < len(n.Children) {
		return 0
	}
	return shared + equal
}

// maxRenamePairs bounds the comparisons that one object's renames may take.
const maxRenamePairs = 10_000

// findRenames pairs entries that are gone with new ones that look like them, the most alike first.
func findRenames(removed, added []*Node) map[*Node]*Node {
	if len(removed)*len(added) > maxRenamePairs {
		return nil
	}
	type pair struct {
		old, wanted *Node
		likeness    int
	}
	var pairs []pair
	for _, old := range removed {
		for _, wanted := range added {
			if likeness := old.likeness(wanted); likeness > 0 {
				pairs = append(pairs, pair{old, wanted, likeness})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return b.likeness - a.likeness })
	renames, taken := map[*Node]*Node{}, map[*Node]bool{}
	for _, p := range pairs {
		if renames[p.old] == nil && !taken[p.wanted] {
			renames[p.old], taken[p.wanted] = p.wanted, true
		}
	}
	return renames
}
