package expr

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/sighost/sighost/sdk/value"
)

// jsonCost is for each byte that is read as JSON or written as JSON.
const jsonCost = 12

// appendText appends a string or bytes as they are, and anything else as JSON.
func appendText(dst []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindString:
		return append(dst, str(v)...)
	case value.KindBytes:
		raw, _ := v.AsBytes()
		return append(dst, raw...)
	default:
		return v.AppendJSON(dst)
	}
}

func toText(c call) (value.Value, bool) {
	if c.args[0].Kind() == value.KindString {
		return c.args[0], true
	}
	return concatTexts(c)
}

func concatTexts(c call) (value.Value, bool) { return c.joinTexts(slices.Values(c.args), "") }

func (c call) joinTexts(values iter.Seq[value.Value], separator string) (value.Value, bool) {
	text := make([]byte, 0, 64)
	before := ""
	for v := range values {
		affordable := c.env.spend(len(before)*byteCost + v.Size()*jsonCost)
		if !affordable || len(text) > value.MaxWireSize {
			return c.fail(tooLarge)
		}
		text = appendText(append(text, before...), v)
		before = separator
	}
	return value.String(string(text)), true
}

func join(c call) (value.Value, bool) { return c.joinTexts(c.args[0].Items(), str(c.args[1])) }

func split(c call) (value.Value, bool) {
	text, separator := str(c.args[0]), str(c.args[1])
	affordable := c.env.spend((strings.Count(text, separator) + 1) * callCost)
	if !affordable {
		return undecided()
	}
	base := len(c.env.values)
	for piece := range strings.SplitSeq(text, separator) {
		c.env.values = append(c.env.values, value.String(piece))
	}
	return value.List(c.env.values[base:]...), true
}

func mapping(change func(string) string) func(call) (value.Value, bool) {
	const runeCost = 15
	return func(c call) (value.Value, bool) {
		affordable := c.env.spend(c.args[0].Size() * runeCost)
		if !affordable {
			return undecided()
		}
		return value.String(change(str(c.args[0]))), true
	}
}

// trim also takes off the NULs that pad a C string.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r == 0 || unicode.IsSpace(r) })
}

func replace(c call) (value.Value, bool) {
	text, old, replacement := str(c.args[0]), str(c.args[1]), str(c.args[2])
	count := strings.Count(text, old)
	c.env.spend(count * 2 * entryCost)
	size := int64(len(text)) + int64(count)*int64(len(replacement)-len(old))
	fits := c.env.fits(c.node, int(min(size, value.MaxWireSize+1)))
	if !fits {
		return undecided()
	}
	return value.String(strings.ReplaceAll(text, old, replacement)), true
}

// pattern is a regular expression. Matching it takes at most its steps for each byte of a text.
type pattern struct {
	*regexp.Regexp
	steps int
}

func preparePattern(n *node) error {
	const maxSteps = 2000
	source, err := constantString(n, 1, "the pattern")
	if err != nil {
		return err
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return err
	}
	steps := countSteps(tree)
	if steps > maxSteps {
		return fmt.Errorf("the pattern has more than %d steps, with its repeats written out", maxSteps)
	}
	compiled, err := regexp.Compile(source)
	n.prepared = pattern{compiled, steps}
	return err
}

// countSteps estimates the size of a pattern's program, without the work of compiling it.
func countSteps(tree *syntax.Regexp) int {
	steps := 1
	if tree.Op == syntax.OpLiteral {
		steps = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		steps += countSteps(sub)
	}
	if tree.Op == syntax.OpRepeat {
		steps *= max(tree.Min, tree.Max, 1)
	}
	return steps
}

// constantString returns argument i of the call n, which is called what.
func constantString(n *node, i int, what string) (string, error) {
	text, isString := n.operands[i].constant.AsString()
	if !n.operands[i].isConstant() || !isString {
		return "", errors.New(what + " must be a string that is the same for every signal")
	}
	return text, nil
}

func matches(c call) (value.Value, bool) {
	const stepCost = 10
	p := c.node.prepared.(pattern)
	cost := min(int64(c.args[0].Size())*int64(p.steps)*stepCost, int64(MaxCost))
	affordable := c.env.spend(int(cost))
	return value.Bool(affordable && p.MatchString(str(c.args[0]))), affordable
}

func parseJSON(c call) (value.Value, bool) {
	affordable := c.env.spend(c.args[0].Size() * jsonCost)
	if !affordable {
		return undecided()
	}
	v, err := value.ParseSignal([]byte(str(c.args[0])))
	if err != nil {
		return c.unfit(0, "a "+err.Error())
	}
	return v, true
}

func toJSON(c call) (value.Value, bool) {
	affordable := c.env.spend(c.args[0].Size() * jsonCost)
	if !affordable {
		return undecided()
	}
	return value.String(c.args[0].String()), true
}
