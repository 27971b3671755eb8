package expr

import (
	"math"
	"strconv"

	"github.com/sighost/sighost/sdk/value"
)

// Literal returns the text of an expression that gives v. Bytes have no literal, and become a string.
func Literal(v value.Value) string { return string(appendLiteral(nil, v)) }

func appendLiteral(dst []byte, v value.Value) []byte {
	switch v.Kind() {
	case value.KindString, value.KindBytes:
		return strconv.AppendQuote(dst, string(appendText(nil, v)))
	case value.KindDouble:
		return appendDoubleLiteral(dst, float(v))
	case value.KindList:
		dst = append(dst, '[')
		separator := ""
		for item := range v.Items() {
			dst = appendLiteral(append(dst, separator...), item)
			separator = ", "
		}
		return append(dst, ']')
	case value.KindMap:
		dst = append(dst, '{')
		separator := ""
		for key, field := range v.Fields() {
			dst = strconv.AppendQuote(append(dst, separator...), key)
			dst = appendLiteral(append(dst, ": "...), field)
			separator = ", "
		}
		return append(dst, '}')
	default:
		return v.AppendJSON(dst)
	}
}

func appendDoubleLiteral(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "(1e308 * 10 * 0)"...)
	case math.IsInf(f, 1):
		return append(dst, "(1e308 * 10)"...)
	case math.IsInf(f, -1):
		return append(dst, "(-1e308 * 10)"...)
	default:
		return value.Double(f).AppendJSON(dst)
	}
}
