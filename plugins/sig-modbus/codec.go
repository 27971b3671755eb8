package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/x448/float16"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/value"
)

// appendTo turns registers from the wire's order into big-endian, or back.
func (o order) appendTo(dst, registers []byte) []byte {
	for i := 0; i < len(registers); i += 2 {
		at := i
		if o.swapWords {
			at = len(registers) - 2 - i
		}
		high, low := registers[at], registers[at+1]
		if o.swapBytes {
			high, low = low, high
		}
		dst = append(dst, high, low)
	}
	return dst
}

// decode returns the point's value from the data of a read that began at the address first.
func (p *point) decode(data []byte, first int) (value.Value, error) {
	offset := p.address - first
	if p.kind == kindBit {
		return value.Bool(data[offset/8]>>(offset%8)&1 == 1), nil
	}
	registers := data[2*offset:][:2*p.count]
	if p.kind == kindString {
		return decodeText(p.order.appendTo(nil, registers))
	}
	var wide [8]byte
	padding := len(wide) - len(registers)
	p.order.appendTo(wide[:padding], registers)
	bits := binary.BigEndian.Uint64(wide[:])
	signed := int64(bits) << (8 * padding) >> (8 * padding)
	switch {
	case p.kind == kindFloat:
		return field.Finite(p.scaled(floatOf(bits, p.count)))
	case p.kind == kindSigned && p.scale == 0:
		return value.Int(signed), nil
	case p.kind == kindSigned:
		return field.Finite(p.scaled(float64(signed)))
	case p.scale == 0:
		return field.Unsigned(bits)
	}
	return field.Finite(p.scaled(float64(bits)))
}

func decodeText(text []byte) (value.Value, error) {
	text, _, _ = bytes.Cut(text, []byte{0})
	if !utf8.Valid(text) {
		return value.Value{}, fmt.Errorf("%q is not UTF-8", text)
	}
	return value.String(strings.TrimRight(string(text), " ")), nil
}

func floatOf(bits uint64, registers int) float64 {
	switch registers {
	case 1:
		return float64(float16.Frombits(uint16(bits)).Float32())
	case 2:
		return value.Widen(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

func bitsOf(f float64, registers int) uint64 {
	switch registers {
	case 1:
		return uint64(float16.Fromfloat32(float32(f)).Bits())
	case 2:
		return uint64(math.Float32bits(float32(f)))
	}
	return math.Float64bits(f)
}

// scaled divides by 10 for a scale of 0.1, which makes 1.2 of 12 where multiplying makes 1.2000000000000002.
func (p *point) scaled(raw float64) float64 {
	if p.scale == 0 {
		return raw
	}
	divisor := math.Round(1 / p.scale)
	if 1/divisor == p.scale {
		return raw / divisor
	}
	return raw * p.scale
}

// encode returns the data that a read would give after v is written, or why v does not fit.
func (p *point) encode(v value.Value) ([]byte, error) {
	switch p.kind {
	case kindBit:
		return encodeBit(v)
	case kindString:
		return p.encodeText(v)
	}
	number, isNumber := v.AsNumber()
	if !isNumber {
		return nil, fmt.Errorf("%.64s is not a number", v)
	}
	if p.scale != 0 {
		number /= p.scale
	}
	var bits uint64
	var fits bool
	if p.kind == kindFloat {
		bits = bitsOf(number, p.count)
		_, err := field.Finite(floatOf(bits, p.count))
		fits = err == nil
	} else {
		bits, fits = p.intBits(v, number)
	}
	if !fits {
		return nil, fmt.Errorf("%s does not fit %s", v, p.describeType())
	}
	wide := binary.BigEndian.AppendUint64(nil, bits)
	return p.order.appendTo(nil, wide[len(wide)-2*p.count:]), nil
}

// intBits takes v and what is left of it after scaling. Only with a scale is that rounded.
func (p *point) intBits(v value.Value, raw float64) (bits uint64, fits bool) {
	n, isInt := v.AsInt()
	if !isInt || p.scale != 0 {
		whole := math.Round(raw)
		inRange := whole >= math.MinInt64 && whole < math.MaxInt64
		if !inRange || p.scale == 0 && whole != raw {
			return 0, false
		}
		n = int64(whole)
	}
	width := 16 * p.count
	if p.kind == kindUnsigned {
		return uint64(n), n >= 0 && n>>width == 0
	}
	rest := n >> (width - 1)
	return uint64(n), rest == 0 || rest == -1
}

func (p *point) describeType() string {
	if p.scale == 0 {
		return p.typeName
	}
	return fmt.Sprintf("%s with a scale of %v", p.typeName, p.scale)
}

func encodeBit(v value.Value) ([]byte, error) {
	on, isBool := v.AsBool()
	switch {
	case !isBool:
		return nil, fmt.Errorf("%.64s is not a bool", v)
	case on:
		return []byte{1}, nil
	}
	return []byte{0}, nil
}

func (p *point) encodeText(v value.Value) ([]byte, error) {
	text, isString := v.AsString()
	switch {
	case !isString:
		return nil, fmt.Errorf("%.64s is not a string", v)
	case len(text) > 2*p.count:
		return nil, fmt.Errorf("a string of %d bytes does not fit %d registers", len(text), p.count)
	case strings.Contains(text, "\x00") || !utf8.ValidString(text):
		return nil, errors.New("the string must be UTF-8, without a zero byte")
	}
	padded := make([]byte, 2*p.count)
	copy(padded, text)
	return p.order.appendTo(nil, padded), nil
}
