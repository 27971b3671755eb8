package plan

import (
	"regexp"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/value"
)

// This file holds what YAML reads in another way than people mean it, and the cures.

var (
	// idLike are the numbers that are most likely ids: 007, a long 0x…, 4711e3, a phone number.
	idLike = regexp.MustCompile(`^(0\d+|0x[[:xdigit:]]{5,}|(0\d+|\d{3,})[eE]\d+|\+\d{7,})$`)
	// In a list, a short one such as 0x1a2b is too. Elsewhere that is a register or a mask.
	hexadecimal = regexp.MustCompile(`^0x`)
)

// untypedValue is [document.Node.Value] for a scalar whose type nothing declares. It refuses an id
// that YAML would turn into a number, since no device would then be found by it.
func untypedValue(n *document.Node) (value.Value, error) {
	inList := n.Parent != nil && n.Parent.Kind == document.List
	if n.Kind == document.Number && (idLike.MatchString(n.Spelling) || (inList && hexadecimal.MatchString(n.Spelling))) {
		return value.Value{}, n.Problemf(`YAML takes %.80s for the number %.80s; if it is an id, quote it, and otherwise write that number`, n.Spelling, n.Text)
	}
	return n.Value()
}

var numberSign = regexp.MustCompile(`^#\d`)

// cutShort refuses text such as Pump #3, of which YAML keeps only the first word.
func cutShort(n *document.Node) error {
	if n.Kind != document.String || !numberSign.MatchString(n.Comment) {
		return nil
	}
	return n.Problemf("YAML takes %.32q for a comment; put the whole value in quotes, or a space after the #", n.Comment)
}

// commentCure adds to the error of a text that a comment may have cut short.
func commentCure(n *document.Node) string {
	if n.Comment == "" {
		return ""
	}
	return `; YAML takes " #" for the start of a comment, so if the value goes on there, put all of it in double quotes`
}

var otherBools = regexp.MustCompile(`^(?i:yes|no|on|off)$`)

// typeCure adds to the error of a value that its type refused.
func typeCure(n *document.Node, property string) string {
	if n.Kind != document.String || n.Key != property {
		return ""
	}
	short, isMillis := strings.CutSuffix(property, millisSuffix)
	_, notDuration := Duration(value.String(n.Text))
	switch {
	case isMillis && notDuration == nil:
		return "; with a unit, write " + short + ": " + n.Text
	case otherBools.MatchString(n.Spelling):
		return "; only true and false are bools in YAML 1.2"
	}
	return ""
}
