package value

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Numbers are most of what is written, so these functions take the common ones from strconv, which
// takes several times as long for the same text.

const zeros = 0x3030303030303030 // eight of the character 0

// eightDigits returns the digits of n, which is below 10^8, one in each byte and the first in the lowest.
func eightDigits(n uint32) uint64 {
	// Each step divides all parts of the word at once, by multiplying with a reciprocal.
	halves := uint64(n/10_000) | uint64(n%10_000)<<32
	hundreds := (halves * 10486 >> 20) & 0x0000007f_0000007f
	pairs := hundreds | (halves-100*hundreds)<<16
	tens := (pairs * 103 >> 10) & 0x000f_000f_000f_000f
	return tens | (pairs-10*tens)<<8
}

// appendWord appends the count lowest bytes of w.
func appendWord(dst []byte, w uint64, count int) []byte {
	return binary.LittleEndian.AppendUint64(dst, w)[:len(dst)+count]
}

func appendInt(dst []byte, n int64) []byte {
	if n < 0 {
		dst, n = append(dst, '-'), -n // The lowest int stays as it is, which is right as a uint.
	}
	return appendUint(dst, uint64(n))
}

// triplet is the three digits of a number below 1,000, the first in the lowest byte. Its highest byte
// counts the zeros at their start and at their end.
type triplet uint32

var triplets = func() (table [1024]triplet) {
	for n := range 1000 {
		text := strconv.Itoa(1000 + n)[1:]
		leading, trailing := 3-len(strings.TrimLeft(text, "0")), 3-len(strings.TrimRight(text, "0"))
		table[n] = triplet(text[0]) | triplet(text[1])<<8 | triplet(text[2])<<16 | triplet(min(leading, 2))<<24 | triplet(min(trailing, 2))<<28
	}
	return table
}()

func tripletOf(n uint64) triplet { return triplets[n%uint64(len(triplets))] } // The % spares a check.

func (t triplet) digits() uint64 { return uint64(t & 0xffffff) }

// asFirst returns the digits without zeros at their start, and how many they are.
func (t triplet) asFirst() (digits uint64, count int) {
	zeros := t >> 24 & 3
	return t.digits() >> (8 * zeros), int(3 - zeros)
}

// countAsLast is how many digits are left without the zeros at their end.
func (t triplet) countAsLast() int { return int(3 - t>>28) }

func appendUint(dst []byte, n uint64) []byte {
	switch {
	case n < 1e3:
		digits, count := tripletOf(n).asFirst()
		return appendWord(dst, digits, count)
	case n < 1e6:
		digits, count := tripletOf(n / 1e3).asFirst()
		return appendWord(dst, digits|tripletOf(n%1e3).digits()<<(8*count&63), count+3)
	case n < 1e8:
		digits, count := tripletOf(n / 1e6).asFirst()
		rest := tripletOf(n/1e3%1e3).digits() | tripletOf(n%1e3).digits()<<24
		return appendWord(dst, digits|rest<<(8*count&63), count+6)
	default:
		return appendWord(appendUint(dst, n/1e8), eightDigits(uint32(n%1e8))+zeros, 8)
	}
}

// appendDouble writes the shortest decimal that reads back as f, with a point or an exponent.
//
// Most readings are short. No two decimals of 15 digits give the same double, so one that gives it is
// also its shortest form.
func appendDouble(dst []byte, f float64) []byte {
	size := math.Abs(f)
	if isCommon := size >= 1e-6 && size < 1e15; !isCommon {
		return appendRareDouble(dst, f)
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	thousandths := int64(size*1e3 + 0.5)
	if size >= 1e12 || float64(thousandths)/1e3 != size {
		return appendFineDouble(dst, size)
	}
	whole, fraction := uint64(thousandths)/1e3, tripletOf(uint64(thousandths)%1e3)
	tail, tailCount := '.'|fraction.digits()<<8, 1+fraction.countAsLast()
	if whole >= 1e3 {
		return appendWord(appendUint(dst, whole), tail, tailCount)
	}
	digits, count := tripletOf(whole).asFirst()
	return appendWord(dst, digits|tail<<(8*count&63), count+tailCount)
}

// appendFineDouble takes f from 10^-6 to below 10^15. Below 10^12 it must have more than three places.
func appendFineDouble(dst []byte, f float64) []byte {
	millionths := int64(f*1e6 + 0.5)
	if f >= 1e9 || float64(millionths)/1e6 != f {
		return appendLongDouble(dst, f)
	}
	n := uint64(millionths)
	last := tripletOf(n % 1e3)
	tail := '.' | tripletOf(n/1e3%1e3).digits()<<8 | last.digits()<<32
	return appendWord(appendUint(dst, n/1e6), tail, 4+last.countAsLast())
}

func appendRareDouble(dst []byte, f float64) []byte {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(dst, "null"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendLongDouble takes f from 10^-6 to below 10^15.
func appendLongDouble(dst []byte, f float64) []byte {
	const hiddenBit = 1 << 52
	mantissa, exponent := math.Float64bits(f)%hiddenBit+hiddenBit, int(math.Float64bits(f)>>52)-1075
	if mantissa == hiddenBit { // Its neighbours are not equally far away.
		return appendRareDouble(dst, f)
	}
	digits, places := shortestDecimal(mantissa, exponent)
	whole := uint64(int64(f))
	if whole > 0 {
		digits -= whole * powersOfTen[places]
	}
	dst = append(appendUint(dst, whole), '.')

	var fraction [24]byte
	binary.LittleEndian.PutUint64(fraction[0:], eightDigits(uint32(digits/1e16))+zeros)
	binary.LittleEndian.PutUint64(fraction[8:], eightDigits(uint32(digits/1e8%1e8))+zeros)
	binary.LittleEndian.PutUint64(fraction[16:], eightDigits(uint32(digits%1e8))+zeros)
	text := fraction[len(fraction)-places:]
	for len(text) > 1 && text[len(text)-1] == '0' {
		text = text[:len(text)-1]
	}
	return append(dst, text...)
}

// shortestDecimal returns the digits × 10^-places, perhaps with trailing zeros, that is the shortest
// decimal for mantissa × 2^exponent. It is Raffaello Giulietti's Schubfach method. For the exponents
// from -72 to -1 that it takes, all products fit 128 bits, so it needs no table of approximations.
func shortestDecimal(mantissa uint64, exponent int) (digits uint64, places int) {
	const log10Of2 = 78913 // × 2^-18
	places = -(exponent * log10Of2 >> 18)

	// The double and the ends of the interval that reads back as it, in quarters of the last place.
	// With these places the interval holds one or more whole decimals, and at most one that ends in 0.
	factor, shift := powersOfFive[places], uint(-exponent-places)
	open := mantissa & 1
	low := scaleToOdd(4*mantissa-2, factor, shift) + open
	exact := scaleToOdd(4*mantissa, factor, shift)
	high := scaleToOdd(4*mantissa+2, factor, shift) - open

	below := exact / 4
	tens := below / 10 * 10
	switch {
	case low <= 4*tens:
		return tens, places
	case 4*(tens+10) <= high:
		return tens + 10, places
	}
	// The nearer of the two whole decimals is always inside. Of two equally near, it is the even one.
	return (exact + 1 + below&1) / 4, places
}

// scaleToOdd returns n × factor >> shift, made odd if bits were dropped, so that it compares with even numbers exactly.
func scaleToOdd(n, factor uint64, shift uint) uint64 {
	high, low := bits.Mul64(n, factor)
	scaled := high<<(64-shift) | low>>shift
	if low<<(64-shift) != 0 {
		scaled |= 1
	}
	return scaled
}

var (
	powersOfFive = powers(5, 22)
	powersOfTen  = powers(10, maxDigits)
)

func powers(base uint64, maxExponent int) []uint64 {
	table := slices.Repeat([]uint64{1}, maxExponent+1)
	for i := range maxExponent {
		table[i+1] = table[i] * base
	}
	return table
}
