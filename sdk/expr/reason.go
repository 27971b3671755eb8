package expr

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/value"
)

// reason says why a node is undecidable. Noting one costs a few stores; Error does the work.
type reason struct {
	cause  cause
	node   *node
	detail string
	a, b   value.Value
}

type cause uint8

const (
	causeStated       cause = iota // detail says it
	causeUnfit                     // the node gave a, which is not what detail names
	causeUnfitItem                 // the node's list has the item a, which is not what detail names
	causeMissing                   // the map or list a has no entry b
	causeIncomparable              // the node's operands are a and b
	causeOmitted                   // omit() was called, which is no failure inside a map or list
)

func undecided() (value.Value, bool) { return value.Value{}, false }

// fail notes that n does what detail says, such as "divides by zero".
func (env *Env) fail(n *node, detail string) (value.Value, bool) {
	env.reason = reason{cause: causeStated, node: n, detail: detail}
	return undecided()
}

// unfit notes that n gave v, which is not what is needed, such as "a number".
func (env *Env) unfit(n *node, v value.Value, needed string) (value.Value, bool) {
	env.reason = reason{cause: causeUnfit, node: n, detail: needed, a: v}
	return undecided()
}

func (env *Env) unfitItem(n *node, item value.Value, needed string) {
	env.reason = reason{cause: causeUnfitItem, node: n, detail: needed, a: item}
}

func (env *Env) missing(n *node, parent, index value.Value) (value.Value, bool) {
	env.reason = reason{cause: causeMissing, node: n, a: parent, b: index}
	return undecided()
}

func (env *Env) incomparable(n *node, a, b value.Value) (value.Value, bool) {
	env.reason = reason{cause: causeIncomparable, node: n, a: a, b: b}
	return undecided()
}

func (r *reason) Error() string {
	subject := r.node.label()
	switch r.cause {
	case causeUnfit:
		return fmt.Sprintf("%s is %s, not %s", subject, describe(r.a), r.detail)
	case causeUnfitItem:
		return fmt.Sprintf("an item of %s is %s, not %s", subject, describe(r.a), r.detail)
	case causeMissing:
		if r.node.form == formIndex && !r.node.operands[1].isConstant() {
			subject += " (" + describe(r.b) + ")"
		}
		if parent := r.node.operands[0].shared; parent != nil {
			return subject + " is missing; " + parent.name() + " has no such entry"
		}
		return subject + " is missing; " + contents(r.a)
	case causeIncomparable:
		return fmt.Sprintf("%s cannot compare %s with %s", subject, describe(r.a), describe(r.b))
	default:
		return subject + " " + r.detail
	}
}

// describe shows a value in a few words. Text in it is quoted.
func describe(v value.Value) string {
	const maxText = 40
	switch v.Kind() {
	case value.KindMap:
		return "a map (" + keyList(v) + ")"
	case value.KindList:
		return "a list"
	case value.KindBytes:
		return "bytes"
	case value.KindString:
		text, _ := v.AsString()
		if utf8.RuneCountInString(text) > maxText {
			return fmt.Sprintf("%.*q…", maxText, text)
		}
		return strconv.Quote(text)
	default:
		if f, isNumber := v.AsNumber(); isNumber && !isFinite(f) {
			return fmt.Sprint(f)
		}
		return v.String()
	}
}

func contents(container value.Value) string {
	switch {
	case container.Kind() == value.KindBytes:
		return fmt.Sprintf("there are %d bytes", container.Len())
	case container.Len() == 0:
		return "the " + container.Kind().String() + " is empty"
	case container.Kind() == value.KindList:
		return fmt.Sprintf("the list has the items 0 to %d", container.Len()-1)
	default:
		return "the map has: " + keyList(container)
	}
}

func keyList(m value.Value) string {
	const maxPlainKey = 40
	var keys []string
	for key := range m.Fields() {
		if key == "" || len(key) > maxPlainKey || nameLength(key) < len(key) {
			key = describe(value.String(key))
		}
		keys = append(keys, key)
	}
	return hint.List(keys)
}

// label is the node's text on one line, without the middle if it is long, as bound parameters make it.
func (n *node) label() string {
	const half = 30
	text := withoutDigests(n.source)
	if len(text) > 3*half {
		text = strings.ToValidUTF8(text[:half]+"…"+text[len(text)-half:], "")
	}
	return strings.NewReplacer("\r", "", "\n", " ", "\t", " ").Replace(text)
}
