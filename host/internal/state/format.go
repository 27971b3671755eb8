package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/wire"
)

// The file is a line that names its format, two seals, and then frames. docs/formats.md has the layout.
const (
	magic         = "sighost state "
	formatVersion = 2
	sealSize      = 32
	frameHeader   = 12
	// snapshotFrame is the size from which a snapshot begins a new frame.
	snapshotFrame = 1 << 20
)

var (
	firstLine  = magic + strconv.Itoa(formatVersion) + "\n"
	headerSize = len(firstLine) + 2*sealSize
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	// errNewer is a file that this release must not touch.
	errNewer      = errors.New("it was written by a newer release")
	errIncomplete = errors.New("a record is cut short")
	errMalformed  = errors.New("a record is malformed")
)

// seal says how much of the file had been synced when it was written, so that a file which has been cut
// short can be told from one whose last commit a crash has torn. The two seals are written in turn, so
// a torn one leaves the other.
type seal struct {
	serial uint64
	length int64
	time   int64 // Unix nanoseconds
	closed bool  // the host has stopped in good order
}

func (s seal) place() int64 { return int64(len(firstLine)) + int64(s.serial%2)*sealSize }

func (s seal) encode() []byte {
	data := make([]byte, sealSize)
	binary.LittleEndian.PutUint64(data, s.serial)
	binary.LittleEndian.PutUint64(data[8:], uint64(s.length))
	binary.LittleEndian.PutUint64(data[16:], uint64(s.time))
	if s.closed {
		data[24] = 1
	}
	binary.LittleEndian.PutUint32(data[28:], checksum(data[:28]))
	return data
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func newestSeal(file []byte) (newest seal, err error) {
	if len(file) < headerSize {
		return newest, errors.New("it is cut short within its header")
	}
	for at := len(firstLine); at < headerSize; at += sealSize {
		data := file[at : at+sealSize]
		s := seal{
			serial: binary.LittleEndian.Uint64(data), length: int64(binary.LittleEndian.Uint64(data[8:])),
			time: int64(binary.LittleEndian.Uint64(data[16:])), closed: data[24] == 1,
		}
		if checksum(data[:28]) == binary.LittleEndian.Uint32(data[28:]) && s.serial > newest.serial {
			newest = s
		}
	}
	if newest.serial == 0 {
		return newest, errors.New("its header is damaged")
	}
	return newest, nil
}

func formatOf(file []byte) (version int, err error) {
	line, _, whole := bytes.Cut(file, []byte("\n"))
	number, isOurs := bytes.CutPrefix(line, []byte(magic))
	version, err = strconv.Atoi(string(number))
	switch {
	case !whole || !isOurs || err != nil || version < 1:
		return 0, errors.New("it does not begin like a state file")
	case version > formatVersion:
		return 0, fmt.Errorf("%w, in format %d; this one reads up to format %d", errNewer, version, formatVersion)
	default:
		return version, nil
	}
}

// encoder writes frames, each of which counts whole or not at all.
type encoder struct {
	data    []byte
	open    int // where the body of the last frame begins; 0 once that is ended
	scratch value.Batch
}

func (e *encoder) add(o op) {
	if e.open == 0 {
		e.data = append(e.data, make([]byte, frameHeader)...)
		e.open = len(e.data)
	}
	e.data = append(e.data, byte(o.kind))
	e.texts(o.key.Service, o.key.Instance, o.key.Lineage)
	switch o.kind {
	case opPut:
		e.numbers(uint64(len(o.parts)))
		for _, part := range o.parts {
			e.scratch.Reset()
			if !part.Gone {
				e.scratch.Add(part.Value)
			}
			e.data = appendField(appendField(e.data, part.Name), e.scratch.Packed())
		}
	case opAppend:
		e.numbers(o.entry.Epoch, o.entry.End)
		e.data = appendField(appendField(e.data, o.entry.Label), o.entry.Signals.Packed())
	case opTrim:
		e.numbers(o.offset)
	case opSetAside:
		e.numbers(uint64(o.time))
	case opRoster:
		e.numbers(uint64(o.time), uint64(len(o.members)))
		for _, m := range o.members {
			e.texts(m.name, m.lineage, m.identity, m.formerName)
		}
	}
}

// addToSnapshot keeps frames small. A snapshot counts whole by other means.
func (e *encoder) addToSnapshot(o op) {
	e.add(o)
	if len(e.data)-e.open >= snapshotFrame {
		e.endFrame()
	}
}

func (e *encoder) texts(texts ...string) {
	for _, text := range texts {
		e.data = appendField(e.data, text)
	}
}

func (e *encoder) numbers(numbers ...uint64) {
	for _, n := range numbers {
		e.data = binary.AppendUvarint(e.data, n)
	}
}

func appendField[T string | []byte](dst []byte, field T) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(field)))
	return append(dst, field...)
}

func (e *encoder) endFrame() {
	if e.open == 0 {
		return
	}
	header, body := e.data[e.open-frameHeader:], e.data[e.open:]
	binary.LittleEndian.PutUint32(header, uint32(len(body)))
	binary.LittleEndian.PutUint32(header[4:], checksum(header[:4]))
	binary.LittleEndian.PutUint32(header[8:], checksum(body))
	e.open = 0
}

// readFrames passes the ops of each whole frame to use, and returns where the last of those ends.
func readFrames(file []byte, start int, decode func(body []byte) ([]op, error), use func(op)) (good int, err error) {
	for good = start; good < len(file); {
		body, err := cutBody(file[good:])
		var ops []op
		if err == nil {
			ops, err = decode(body)
		}
		if err != nil {
			return good, fmt.Errorf("at byte %d: %w", good, err)
		}
		for _, o := range ops {
			use(o)
		}
		good += frameHeader + len(body)
	}
	return good, nil
}

func cutBody(data []byte) ([]byte, error) {
	if len(data) < frameHeader {
		return nil, errIncomplete
	}
	if checksum(data[:4]) != binary.LittleEndian.Uint32(data[4:]) {
		return nil, errors.New("a record's length is damaged")
	}
	length, body := binary.LittleEndian.Uint32(data), data[frameHeader:]
	if uint64(length) > uint64(len(body)) {
		return nil, errIncomplete
	}
	body = body[:length]
	if checksum(body) != binary.LittleEndian.Uint32(data[8:]) {
		return nil, errors.New("a record does not match its checksum")
	}
	return body, nil
}

func decodeOps(body []byte) (ops []op, err error) {
	d := decoder{rest: body}
	for len(d.rest) > 0 {
		o := op{kind: opKind(d.number()), key: d.key()}
		switch o.kind {
		case opPut:
			for count := d.number(); count > 0 && d.err == nil; count-- {
				o.parts = append(o.parts, d.part())
			}
		case opAppend:
			o.entry = Entry{Epoch: d.number(), End: d.number(), Label: d.text(), Signals: d.signals()}
		case opTrim:
			o.offset = d.number()
		case opDrop:
		case opSetAside:
			o.time = int64(d.number())
		case opRoster:
			o.time = int64(d.number())
			for count := d.number(); count > 0 && d.err == nil; count-- {
				o.members = append(o.members, member{d.text(), d.text(), d.text(), d.text()})
			}
		default:
			d.fail(errors.New("a record is of no known kind"))
		}
		ops = append(ops, o)
	}
	return ops, d.err
}

// decoder gives empty fields from its first error on.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(err error) {
	if err != nil && d.err == nil {
		d.rest, d.err = nil, err
	}
}

func (d *decoder) number() uint64 {
	number, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail(errMalformed)
		return 0
	}
	d.rest = d.rest[size:]
	return number
}

func (d *decoder) field() []byte {
	length := d.number()
	if length > uint64(len(d.rest)) {
		d.fail(errMalformed)
		return nil
	}
	field := d.rest[:length]
	d.rest = d.rest[length:]
	return field
}

func (d *decoder) text() string { return string(d.field()) }

func (d *decoder) key() Key { return Key{d.text(), d.text(), d.text()} }

func (d *decoder) part() capsule.Part {
	name, packed := d.text(), d.field()
	if len(packed) == 0 {
		return capsule.Part{Name: name, Gone: true}
	}
	v, err := wire.DecodeValue(packed)
	d.fail(err)
	return capsule.Part{Name: name, Value: v}
}

func (d *decoder) signals() value.Batch {
	signals, err := value.ParseBatch(bytes.Clone(d.field()))
	d.fail(err)
	return signals
}
