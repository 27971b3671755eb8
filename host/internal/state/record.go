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
	"github.com/sighost/sighost/sdk/x/breather"
	"github.com/sighost/sighost/sdk/x/wire"
)

// The file is a line that names its format, and then records. Each has a header of three 32-bit
// numbers: the length of its body, the checksum of that length, and the checksum of the body.
const (
	magic         = "sighost state "
	formatVersion = 1
	headerSize    = 12
	// maxRecordParts keeps a record of the largest parts within a 32-bit length.
	maxRecordParts = 1024
)

var (
	firstLine  = magic + strconv.Itoa(formatVersion) + "\n"
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	// errNewer is a file that this release must not touch.
	errNewer = errors.New("it was written by a newer release")
	// errTorn is a last record that a crash cut short.
	errTorn = errors.New("the last record is incomplete")
)

type recordKind byte

const (
	changeParts recordKind = iota
	replaceInstance
	dropService
)

// record is one change of the kept state.
type record struct {
	kind     recordKind
	service  string
	instance string
	lineage  string
	parts    []capsule.Part
}

// encoder writes records, one after another.
type encoder struct {
	data     []byte
	scratch  value.Batch
	breather breather.Breather
}

func (e *encoder) add(r record) {
	for {
		count := min(len(r.parts), maxRecordParts)
		e.addOne(r, r.parts[:count])
		e.breather.Step()
		r.kind, r.parts = changeParts, r.parts[count:]
		if len(r.parts) == 0 {
			return
		}
	}
}

func (e *encoder) addOne(r record, parts []capsule.Part) {
	start := len(e.data)
	e.data = append(e.data, make([]byte, headerSize)...)
	e.data = append(e.data, byte(r.kind))
	for _, text := range []string{r.service, r.instance, r.lineage} {
		e.data = appendField(e.data, text)
	}
	for _, part := range parts {
		e.scratch.Reset()
		if !part.Gone {
			e.scratch.Add(part.Value)
		}
		e.data = appendField(e.data, part.Name)
		e.data = appendField(e.data, e.scratch.Packed())
	}
	header, body := e.data[start:], e.data[start+headerSize:]
	binary.LittleEndian.PutUint32(header, uint32(len(body)))
	binary.LittleEndian.PutUint32(header[4:], crc32.Checksum(header[:4], castagnoli))
	binary.LittleEndian.PutUint32(header[8:], crc32.Checksum(body, castagnoli))
}

func appendField[T string | []byte](dst []byte, field T) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(field)))
	return append(dst, field...)
}

// readRecords passes a file's records to use, and returns how many of its bytes are good.
func readRecords(file []byte, use func(record)) (good int, err error) {
	if err := checkFirstLine(file); err != nil {
		return 0, err
	}
	for good = len(firstLine); good < len(file); {
		body, err := cutBody(file[good:])
		var r record
		if err == nil {
			r, err = decodeRecord(body)
		}
		if err != nil {
			return good, fmt.Errorf("at byte %d: %w", good, err)
		}
		use(r)
		good += headerSize + len(body)
	}
	return good, nil
}

func checkFirstLine(file []byte) error {
	if bytes.HasPrefix(file, []byte(firstLine)) {
		return nil
	}
	line, _, _ := bytes.Cut(file, []byte("\n"))
	number, isOurs := bytes.CutPrefix(line, []byte(magic))
	version, err := strconv.Atoi(string(number))
	if isOurs && err == nil && version > formatVersion {
		return fmt.Errorf("%w, in format %d; this one reads format %d", errNewer, version, formatVersion)
	}
	return errors.New("it does not begin like a state file")
}

func cutBody(data []byte) ([]byte, error) {
	if len(data) < headerSize {
		return nil, errTorn
	}
	if crc32.Checksum(data[:4], castagnoli) != binary.LittleEndian.Uint32(data[4:]) {
		return nil, errors.New("a record's length is damaged")
	}
	length, body := binary.LittleEndian.Uint32(data), data[headerSize:]
	if uint64(length) > uint64(len(body)) {
		return nil, errTorn
	}
	body = body[:length]
	if crc32.Checksum(body, castagnoli) != binary.LittleEndian.Uint32(data[8:]) {
		return nil, errors.New("a record does not match its checksum")
	}
	return body, nil
}

func decodeRecord(body []byte) (record, error) {
	if len(body) == 0 || recordKind(body[0]) > dropService {
		return record{}, errors.New("a record is of no known kind")
	}
	fields := fieldReader{rest: body[1:]}
	r := record{kind: recordKind(body[0])}
	r.service = string(fields.next())
	r.instance = string(fields.next())
	r.lineage = string(fields.next())
	for len(fields.rest) > 0 {
		part := capsule.Part{Name: string(fields.next())}
		packed := fields.next()
		part.Gone = len(packed) == 0
		if !part.Gone {
			var err error
			part.Value, err = wire.DecodeValue(packed)
			if err != nil {
				return r, err
			}
		}
		r.parts = append(r.parts, part)
	}
	return r, fields.err
}

// fieldReader gives empty fields from its first error on.
type fieldReader struct {
	rest []byte
	err  error
}

func (f *fieldReader) next() []byte {
	length, n := binary.Uvarint(f.rest)
	if n <= 0 || length > uint64(len(f.rest)-n) {
		f.rest, f.err = nil, errors.New("a record is malformed")
		return nil
	}
	end := n + int(length)
	field := f.rest[n:end]
	f.rest = f.rest[end:]
	return field
}
