package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/fault"
)

const (
	// blockSize is about the most of a stream that is read before it is parsed.
	blockSize = 384 << 10
	// firstRead is the room for a stream's first read. A read that is larger passes the buffer by.
	firstRead = 64 << 10
	maxLine   = maxBody + len("\r\n")
)

var errLineTooLong = fault.New(fault.PayloadTooLarge, "the line is over the limit of %d bytes", maxBody)

// lineReader takes as many whole lines as have arrived. So a lone line goes at once, and a flood
// batches itself.
type lineReader struct {
	raw     *bufio.Reader
	decoded io.Reader
	buffer  []byte
	started []byte // the start of an unfinished line, at the buffer's end
	room    int    // for a read; it grows while reads fill it
}

// newLineReader takes a length of -1 for a stream whose length is not known.
func newLineReader(body io.Reader, length int64) *lineReader {
	size := firstRead
	if length >= 0 {
		size = int(min(length+1, firstRead))
	}
	raw := bufio.NewReaderSize(body, size)
	return &lineReader{raw: raw, decoded: text.NewReader(raw), room: size}
}

// next waits for at least one line, and overwrites those that it returned before. It may return lines
// together with an error. A last line without its end counts only with io.EOF: after any other error
// it has been cut off.
func (r *lineReader) next() (lines []byte, err error) {
	r.buffer = append(r.buffer[:0], r.started...)
	buffer := r.buffer
	whole := 0 // the length of the whole lines in the buffer
	for err == nil && (whole == 0 || r.canGoOn(buffer)) {
		start := len(buffer)
		buffer, err = r.fill(buffer)
		if end := bytes.LastIndexByte(buffer[start:], '\n'); end >= 0 {
			whole = start + end + 1
		}
		if len(buffer)-whole > maxLine {
			err = errLineTooLong
		}
	}
	if errors.Is(err, io.EOF) {
		whole = len(buffer)
	}
	r.buffer, r.started = buffer, buffer[whole:]
	return buffer[:whole], err
}

// canGoOn reports whether the block has room, and a further character can be read without waiting.
func (r *lineReader) canGoOn(buffer []byte) bool {
	return len(buffer) < blockSize && r.raw.Buffered() >= utf8.UTFMax
}

func (r *lineReader) fill(buffer []byte) ([]byte, error) {
	buffer = slices.Grow(buffer, r.room)
	n, err := r.decoded.Read(buffer[len(buffer):][:r.room])
	if n == r.room {
		r.room = min(2*r.room, blockSize)
	}
	return buffer[:len(buffer)+n], err
}
