package value

import (
	"math"
	"strconv"
	"strings"
)

// ParseNumber reads a decimal number, as a device puts one in a string: "95.5", "+007", " 1e3". One
// without fraction or exponent is an int if it fits, and any other a double, which must be finite.
func ParseNumber(text string) (Value, bool) {
	text = strings.TrimSpace(text)
	v, length, form := cutNumber(text)
	if length == 0 || length < len(text) || form&formHugeDouble != 0 {
		return Value{}, false
	}
	return v, true
}

// numberForm says how a number departs from what JSON and a Value can hold.
type numberForm uint8

const (
	formLoose      numberForm = 1 << iota // a plus, a leading zero, or a point without digits on both sides
	formHugeInt                           // the value is the nearest double
	formHugeDouble                        // the value is an infinity
)

const (
	// maxDigits is how many decimal digits always fit 64 bits.
	maxDigits = 19
	// maxExactDigits is how many always fit a double's 53.
	maxExactDigits = 15
)

func isDigit(c byte) bool { return c-'0' < 10 }

// cutNumber reads the number that text starts with. The length is 0 if there is none.
func cutNumber(text string) (v Value, length int, form numberForm) {
	if text == "" {
		return Value{}, 0, 0
	}
	kind, bits, length := cutPlainNumber(text, 0)
	if length > 0 {
		return Value{kind: kind, bits: bits}, length, 0
	}
	start := 0
	switch text[0] {
	case '-':
		start = 1
	case '+':
		start, form = 1, formLoose
	}
	_, point := addDigits(0, text, start)
	whole := point - start
	if whole == 0 || (whole > 1 && text[start] == '0') {
		form = formLoose
	}
	end, places := point, 0
	if point < len(text) && text[point] == '.' {
		_, end = addDigits(0, text, point+1)
		places = end - point - 1
		if places == 0 {
			form = formLoose
		}
	}
	if whole+places == 0 {
		return Value{}, 0, 0
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		end = skipExponent(text, end)
	}
	v, huge := parseRareNumber(text[:end], end == point)
	return v, end, form | huge
}

// cutPlainNumber reads the number at text[at], if it is as JSON has it, without an exponent, and of
// fewer than maxDigits digits, or of up to maxExactDigits with a point. Otherwise it ends where it starts.
func cutPlainNumber(text string, at int) (kind Kind, bits uint64, end int) {
	start, negative := at, uint64(0)
	if text[at] == '-' {
		start, negative = at+1, 1
	}
	digits, point := addDigits(0, text, start)
	count := point - start
	if count == 0 || (count > 1 && text[start] == '0') {
		return 0, 0, at
	}
	end = point
	if end < len(text) && text[end] == '.' {
		digits, end = addDigits(digits, text, point+1)
		count = end - start - 1
	}
	switch {
	case count >= maxDigits || end == point+1 || (end < len(text) && text[end]|0x20 == 'e'):
		return 0, 0, at
	case end == point:
		return KindInt, (digits ^ -negative) + negative, end
	case count > maxExactDigits:
		return 0, 0, at
	}
	// Both operands are exact, so their quotient is the double nearest to the decimal.
	size := float64(int64(digits)) / math.Pow10(end-point-1)
	return KindDouble, math.Float64bits(size) | negative<<63, end
}

// addDigits continues n with the digits from text[at] on. It overflows on a long number.
func addDigits(n uint64, text string, at int) (sum uint64, end int) {
	for ; at < len(text) && isDigit(text[at]); at++ {
		n = n*10 + uint64(text[at]-'0')
	}
	return n, at
}

// skipExponent passes the exponent whose e is text[at], if it has digits.
func skipExponent(text string, at int) (end int) {
	if at+1 == len(text) {
		return at
	}
	first := at + 1
	if text[first] == '+' || text[first] == '-' {
		first++
	}
	_, end = addDigits(0, text, first)
	if end == first {
		return at
	}
	return end
}

func parseRareNumber(text string, isInt bool) (Value, numberForm) {
	var form numberForm
	if isInt {
		n, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			return Int(n), 0
		}
		form = formHugeInt
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		form |= formHugeDouble
	}
	return Double(f), form
}
