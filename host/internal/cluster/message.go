package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	magic = "sighost"
	// format covers the state's frames too, so it rises with their format.
	format = 1
	// maxHostName and the header leave most of the smallest useful message to its body.
	maxHostName = 255
	maxOverhead = 64 + maxHostName
)

// The numbers of the kinds are in the log.
type kind byte

const (
	claim    kind = 1 // a host begins its term
	renewal  kind = 2 // it is still there
	commit   kind = 3
	snapshot kind = 4 // in place of a commit: the whole state after it
	release  kind = 5 // it ends its term in good order
)

// header is little-endian. docs/formats.md has the layout.
type header struct {
	Magic  [len(magic)]byte
	Format byte
	Kind   kind
	// Begins and Ends mark the first and the last message of a commit or a snapshot, which counts whole or not at all.
	Begins, Ends bool
	// Number is the place that it was meant for, and Term a random number for one host's time as the active one.
	Number, Term uint64
	Time         int64 // Unix nanoseconds
	Project      [16]byte
	HostSize     byte
}

type message struct {
	header
	host string
	body []byte
}

var (
	errForeign = errors.New("it is not a message of sighost's")
	errNewer   = errors.New("it was written by a newer release")
)

func (m message) encode() []byte {
	m.Magic, m.Format, m.HostSize = [len(magic)]byte([]byte(magic)), format, byte(len(m.host))
	data, _ := binary.Append(make([]byte, 0, maxOverhead+len(m.body)), binary.LittleEndian, m.header) // Its size is fixed.
	return append(append(data, m.host...), m.body...)
}

func decode(data []byte) (m message, err error) {
	rest, isOurs := bytes.CutPrefix(data, []byte(magic))
	if !isOurs || len(rest) == 0 {
		return m, errForeign
	}
	if rest[0] > format {
		return m, fmt.Errorf("%w, in format %d; this one reads up to format %d", errNewer, rest[0], format)
	}
	size, err := binary.Decode(data, binary.LittleEndian, &m.header)
	end := size + int(m.HostSize)
	if err != nil || end > len(data) {
		return m, errForeign
	}
	m.host, m.body = string(data[size:end]), data[end:]
	return m, nil
}
