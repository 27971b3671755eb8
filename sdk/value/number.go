package value

import (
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

// maxExactDigits is how many decimal digits always fit a double's 53 bits.
const maxExactDigits = 15

var powersOfTen = [maxExactDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

func isDigit(c byte) bool { return c-'0' < 10 }

// cutNumber reads the number that text starts with. The length is 0 if there is none.
func cutNumber(text string) (v Value, length int, form numberForm) {
	at, sign := 0, int64(1)
	if strings.HasPrefix(text, "-") {
		at, sign = 1, -1
	} else if strings.HasPrefix(text, "+") {
		at, form = 1, formLoose
	}
	start := at
	digits, at := addDigits(0, text, at)
	whole := at - start
	if whole == 0 || (whole > 1 && text[start] == '0') {
		form = formLoose
	}
	isInt, places := true, 0
	if at < len(text) && text[at] == '.' {
		point := at
		digits, at = addDigits(digits, text, point+1)
		isInt, places = false, at-point-1
		if places == 0 {
			form = formLoose
		}
	}
	if whole+places == 0 {
		return Value{}, 0, 0
	}
	end := skipExponent(text, at)
	switch {
	case end > at || whole+places > maxExactDigits:
		v, huge := parseLongNumber(text[:end], isInt && end == at)
		return v, end, form | huge
	case isInt:
		return Int(sign * digits), end, form
	default:
		// Both operands are exact, so their quotient is the double nearest to the decimal.
		return Double(float64(sign) * float64(digits) / powersOfTen[places]), end, form
	}
}

// addDigits continues n with the digits from text[at] on. It overflows on a long number.
func addDigits(n int64, text string, at int) (sum int64, end int) {
	for ; at < len(text) && isDigit(text[at]); at++ {
		n = n*10 + int64(text[at]-'0')
	}
	return n, at
}

func skipExponent(text string, at int) (end int) {
	if at+1 >= len(text) || (text[at] != 'e' && text[at] != 'E') {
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

func parseLongNumber(text string, isInt bool) (Value, numberForm) {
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
