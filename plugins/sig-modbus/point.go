package main

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sighost/sighost/plugins/internal/field"
	"github.com/sighost/sighost/sdk/value"
)

// table is one of a unit's four address spaces.
type table struct {
	name string
	read byte // the function that reads it
	// firstReference is what manuals call its address 0.
	firstReference int
}

var (
	coils     = table{"coil", readCoils, 1}
	discretes = table{"discrete", readDiscretes, 10001}
	inputs    = table{"input", readInputs, 30001}
	holding   = table{"holding", readHolding, 40001}
)

func (t table) hasBits() bool { return t == coils || t == discretes }

// advise returns a cure for an address that looks like a manual's reference number, or "".
func (t table) advise(address int64) string {
	short := int64(t.firstReference)
	long := (short-1)*10 + 1
	meant := int64(-1)
	switch {
	case t == coils:
	case address >= short && address < short+9999:
		meant = address - short
	case address >= long && address <= long+math.MaxUint16:
		meant = address - long
	}
	if meant < 0 {
		return ""
	}
	return fmt.Sprintf("; addresses count from 0, so a manual's %d is %s: %d", address, t.name, meant)
}

type kind int

const (
	kindBit kind = iota
	kindUnsigned
	kindSigned
	kindFloat
	kindString
)

type dataType struct {
	kind kind
	// count is how many registers, or bits, it takes.
	count int
}

var dataTypes = map[string]dataType{
	"uint16": {kindUnsigned, 1}, "uint32": {kindUnsigned, 2}, "uint64": {kindUnsigned, 4},
	"int16": {kindSigned, 1}, "int32": {kindSigned, 2}, "int64": {kindSigned, 4},
	"float16": {kindFloat, 1}, "float32": {kindFloat, 2}, "float64": {kindFloat, 4},
	"string": {kind: kindString},
}

// order says how the bytes on the wire differ from big-endian.
type order struct{ swapBytes, swapWords bool }

var orders = map[string]order{"ABCD": {}, "BADC": {swapBytes: true}, "CDAB": {swapWords: true}, "DCBA": {true, true}}

// point is where a value lies in a unit, and how it is stored.
type point struct {
	table   table
	address int
	dataType
	typeName string
	order    order
	scale    float64 // 0 for none
}

func (p *point) end() int { return p.address + p.count }

// pointKeys holds the table that a key names, if it names one.
var pointKeys = map[string]table{
	coils.name: coils, discretes.name: discretes, inputs.name: inputs, holding.name: holding,
	"type": {}, "order": {}, "scale": {}, "registers": {},
}

func parsePoint(v value.Value) (*point, error) {
	if v.Kind() != value.KindMap {
		return nil, fmt.Errorf("must be a map such as {holding: 0, type: int16}, not %.64s", v)
	}
	p := new(point)
	if err := p.parsePlace(v); err != nil {
		return nil, err
	}
	if p.table.hasBits() {
		if v.Len() > 1 {
			return nil, fmt.Errorf("a %s is a bool, and takes nothing but its address", p.table.name)
		}
		p.dataType = dataType{kindBit, 1}
		return p, nil
	}
	for _, parse := range []func(value.Value) error{p.parseType, p.parseOrder, p.parseScale} {
		if err := parse(v); err != nil {
			return nil, err
		}
	}
	if p.end() > math.MaxUint16+1 {
		return nil, fmt.Errorf("its %d registers go past the last address, %d", p.count, math.MaxUint16)
	}
	return p, nil
}

func (p *point) parsePlace(v value.Value) error {
	places := 0
	for key, address := range v.Fields() {
		t, err := field.Find(pointKeys, key, "a point's keys")
		if err != nil {
			return err
		}
		if t == (table{}) {
			continue
		}
		places++
		p.table = t
		p.address, err = wholeNumber(address, 0, math.MaxUint16)
		if err != nil {
			given, _ := address.AsInt()
			return fmt.Errorf("%s %w%s", key, err, t.advise(given))
		}
	}
	if places != 1 {
		return errors.New("needs exactly one of holding, input, coil and discrete, with an address")
	}
	return nil
}

func (p *point) parseType(v value.Value) (err error) {
	p.typeName = strings.ToLower(textOf(v, "type", "uint16"))
	p.dataType, err = field.Find(dataTypes, p.typeName, "the types")
	if err != nil {
		return err
	}
	registers, given := v.Field("registers")
	if given != (p.kind == kindString) {
		return errors.New("a string needs registers, the number that it takes, and no other type has that")
	}
	if given {
		p.count, err = wholeNumber(registers, 1, maxWriteRegisters)
	}
	if err != nil {
		return fmt.Errorf("registers %w", err)
	}
	return nil
}

func (p *point) parseOrder(v value.Value) (err error) {
	p.order, err = field.Find(orders, strings.ToUpper(textOf(v, "order", "ABCD")), "the orders")
	if p.kind == kindString {
		p.order.swapWords = false // A device with low words first still keeps its text in order.
	}
	return err
}

func (p *point) parseScale(v value.Value) error {
	scale, given := v.Field("scale")
	if !given {
		return nil
	}
	p.scale, _ = scale.AsNumber()
	switch {
	case p.kind == kindString:
		return errors.New("a string has no scale")
	case p.scale == 0 || math.IsNaN(p.scale) || math.IsInf(p.scale, 0):
		return fmt.Errorf("scale must be a number other than 0, not %.64s", scale)
	}
	return nil
}

// textOf returns a field of the map as text.
func textOf(v value.Value, key, fallback string) string {
	given, ok := v.Field(key)
	if !ok {
		return fallback
	}
	text, isString := given.AsString()
	if !isString {
		return given.String()
	}
	return text
}
