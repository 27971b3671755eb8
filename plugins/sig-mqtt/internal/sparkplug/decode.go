package sparkplug

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/sdk/value"
)

// The data types, as the specification numbers them.
const (
	typeInt8 = iota + 1
	typeInt16
	typeInt32
	typeInt64
	typeUInt8
	typeUInt16
	typeUInt32
	typeUInt64
	typeFloat
	typeDouble
	typeBoolean
	typeString
	typeDateTime
	typeText
	typeUUID
	typeDataSet
	typeBytes
	typeFile

	// The arrays from here on have the types from typeInt8 to typeDateTime, in that order.
	typeInt8Array     = 22
	typeDateTimeArray = 34
)

// widths are the bytes that a number takes.
var widths = map[uint32]int{
	typeInt8: 1, typeInt16: 2, typeInt32: 4, typeInt64: 8, typeUInt8: 1, typeUInt16: 2, typeUInt32: 4, typeUInt64: 8,
	typeFloat: 4, typeDouble: 8, typeDateTime: 8,
}

const (
	// compressedUUID marks a payload whose body is another, as Eclipse Tahu and Ignition send it.
	compressedUUID = "SPBV1.0_COMPRESSED"
	maxNesting     = 32
	goodQuality    = 192
)

func decode(packed []byte) (*Payload, error) {
	p, err := unmarshal(packed)
	if err != nil || p.GetUuid() != compressedUUID {
		return p, err
	}
	packed, err = decompress(p)
	if err != nil {
		return nil, fmt.Errorf("cannot decompress the payload: %w", err)
	}
	return unmarshal(packed)
}

func unmarshal(packed []byte) (*Payload, error) {
	p := &Payload{}
	err := proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxNesting}.Unmarshal(packed, p)
	if err != nil {
		return nil, fmt.Errorf("the payload is not Sparkplug B: %w", err)
	}
	return p, nil
}

func decompress(p *Payload) (packed []byte, err error) {
	var inner io.Reader
	if strings.EqualFold(p.find("algorithm").GetStringValue(), "gzip") {
		inner, err = gzip.NewReader(bytes.NewReader(p.GetBody()))
	} else {
		inner, err = zlib.NewReader(bytes.NewReader(p.GetBody()))
	}
	if err != nil {
		return nil, err
	}
	packed, err = io.ReadAll(io.LimitReader(inner, value.MaxWireSize+1))
	if len(packed) > value.MaxWireSize {
		return nil, payload.TooLarge(len(packed))
	}
	return packed, err
}

// find returns nil if the payload has no metric of that name.
func (p *Payload) find(name string) *Metric {
	for _, m := range p.GetMetrics() {
		if m.GetName() == name {
			return m
		}
	}
	return nil
}

func (m *Metric) checkQuality() error {
	at, values := slices.Index(m.GetProperties().GetKeys(), "Quality"), m.GetProperties().GetValues()
	if at < 0 || at >= len(values) || values[at].GetIntValue() == goodQuality {
		return nil
	}
	return fmt.Errorf("its quality is %d, and only %d is good", int32(values[at].GetIntValue()), goodQuality)
}

// bits takes an int from either field, since senders differ on which one a UInt32 belongs in.
func (m *Metric) bits() uint64 { return uint64(m.GetIntValue()) | m.GetLongValue() }

func (m *Metric) value(datatype uint32) (value.Value, error) {
	switch {
	case datatype == typeFloat && m.FloatValue != nil:
		return number(datatype, uint64(math.Float32bits(m.GetFloatValue()))), nil
	case datatype == typeDouble && m.DoubleValue != nil:
		return value.Double(m.GetDoubleValue()), nil
	case (datatype == typeInt64 || datatype == typeDateTime) && m.LongValue != nil:
		return number(datatype, m.GetLongValue()), nil
	case datatype >= typeInt8 && datatype <= typeUInt64 && datatype != typeInt64 && (m.IntValue != nil || m.LongValue != nil):
		return number(datatype, m.bits()), nil
	case datatype == typeBoolean && m.BooleanValue != nil:
		return value.Bool(m.GetBooleanValue()), nil
	case (datatype == typeString || datatype == typeText || datatype == typeUUID) && m.StringValue != nil:
		return text(m.GetStringValue()), nil
	case (datatype == typeBytes || datatype == typeFile) && m.BytesValue != nil:
		return value.Bytes(m.GetBytesValue()), nil
	case datatype == typeDataSet && m.DatasetValue != nil:
		return m.GetDatasetValue().value()
	case datatype >= typeInt8Array && datatype <= typeDateTimeArray && m.BytesValue != nil:
		return array(datatype-typeInt8Array+typeInt8, m.GetBytesValue())
	default:
		return value.Value{}, fmt.Errorf("it has no value of its data type, which is %d", datatype)
	}
}

func text(s string) value.Value { return value.String(strings.ToValidUTF8(s, "\uFFFD")) }

func number(datatype uint32, bits uint64) value.Value {
	switch {
	case datatype == typeFloat:
		return value.Double(value.Widen(math.Float32frombits(uint32(bits))))
	case datatype == typeDouble:
		return value.Double(math.Float64frombits(bits))
	case datatype == typeUInt64 && bits > math.MaxInt64:
		return value.Double(float64(bits))
	}
	unused := 64 - 8*widths[datatype]
	if datatype <= typeInt64 {
		return value.Int(int64(bits<<unused) >> unused)
	}
	return value.Int(int64(bits << unused >> unused))
}

var errShortArray = errors.New("its array is cut short")

// array reads little-endian numbers, texts that each end in a zero, or a count and then that many bits.
func array(datatype uint32, packed []byte) (value.Value, error) {
	var items []value.Value
	switch datatype {
	case typeString:
		texts := strings.Split(string(packed), "\x00")
		if texts[len(texts)-1] != "" {
			return value.Value{}, errShortArray
		}
		for _, s := range texts[:len(texts)-1] {
			items = append(items, text(s))
		}
	case typeBoolean:
		if len(packed) < 4 || int64(binary.LittleEndian.Uint32(packed)) > 8*int64(len(packed)-4) {
			return value.Value{}, errShortArray
		}
		count := binary.LittleEndian.Uint32(packed)
		if count > value.MaxWireSize {
			return value.Value{}, payload.TooLarge(int(count))
		}
		for i := range count {
			items = append(items, value.Bool(packed[4+i/8]&(0x80>>(i%8)) != 0))
		}
	default:
		if len(packed)%widths[datatype] != 0 {
			return value.Value{}, errShortArray
		}
		for item := range slices.Chunk(packed, widths[datatype]) {
			var word [8]byte
			copy(word[:], item)
			items = append(items, number(datatype, binary.LittleEndian.Uint64(word[:])))
		}
	}
	return value.List(items...), nil
}

// value is a list of the rows, as maps without the cells that are null.
func (d *DataSet) value() (value.Value, error) {
	var rows []value.Value
	size := 0
	for _, row := range d.GetRows() {
		if len(row.GetCells()) != len(d.GetColumns()) || len(d.GetTypes()) != len(d.GetColumns()) {
			return value.Value{}, errors.New("the rows, columns and types of its data set do not agree")
		}
		var fields []value.Entry
		for i, c := range row.GetCells() {
			if proto.Size(c) == 0 {
				continue
			}
			cell := &Metric{
				IntValue: c.IntValue, LongValue: c.LongValue, FloatValue: c.FloatValue, DoubleValue: c.DoubleValue,
				BooleanValue: c.BooleanValue, StringValue: c.StringValue,
			}
			v, err := cell.value(d.GetTypes()[i])
			if err != nil {
				return value.Value{}, fmt.Errorf("the column %.80q: %w", d.GetColumns()[i], err)
			}
			fields = append(fields, value.Pair(strings.ToValidUTF8(d.GetColumns()[i], "\uFFFD"), v))
		}
		rows = append(rows, value.MapOf(fields...))
		size += rows[len(rows)-1].Size()
		if size > value.MaxWireSize { // Each row repeats the columns' names.
			return value.Value{}, payload.TooLarge(size)
		}
	}
	return value.List(rows...), nil
}
