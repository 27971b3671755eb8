package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// blockSize is about the most of a stream that is parsed as one piece.
	blockSize = 1 << 20
	// firstRead is the room for a stream's first read. A read that is larger passes the buffer by.
	firstRead = 64 << 10
	// batchBytes leaves room for one more line in a call to the host.
	batchBytes = 512 << 10
	maxLine    = maxBody + len("\r\n")
)

var (
	newline        = []byte{'\n'}
	errLineTooLong = fault.New(fault.PayloadTooLarge, "the line is over the limit of %d bytes", maxBody)
)

// lineReader takes as many whole lines as have arrived. So a lone line goes at once, and a flood
// batches itself.
type lineReader struct {
	raw     *bufio.Reader
	decoded io.Reader
	started []byte // the start of an unfinished line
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

// next waits for at least one line, and reads into the memory of room. It may return lines together
// with an error. A last line without its end counts only with io.EOF: after any other error it has
// been cut off.
func (r *lineReader) next(room []byte) (lines []byte, err error) {
	buffer := room[:0]
	buffer = append(buffer, r.started...)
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
	r.started = append(r.started[:0], buffer[whole:]...)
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

// block is whole lines of a stream, as signals. Read its other fields once parsed is closed.
type block struct {
	parsed  chan struct{}
	lines   []byte
	batches []lineBatch
	// line is the number of the first line that has not been parsed.
	line int
	// err is why the stream ends at that line, if it does.
	err error
}

// lineBatch is small enough for the host to take all of it or none.
type lineBatch struct {
	signals   value.Batch
	firstLine int
}

var blockPool = sync.Pool{New: func() any { return new(block) }}

// recycle keeps the memory of a block that has been delivered.
func (b *block) recycle() {
	if cap(b.lines) <= 2*blockSize {
		b.batches = b.batches[:0]
		blockPool.Put(b)
	}
}

func (b *block) parse() {
	defer close(b.parsed)
	var batch *lineBatch
	for line := range bytes.Lines(b.lines) {
		if batch == nil || batch.full() {
			batch = b.addBatch()
		}
		if batch.signals.Len() == 0 {
			batch.firstLine = b.line
		}
		err := addLine(&batch.signals, line)
		if err != nil {
			b.err = err
			break
		}
		b.line++
	}
	if batch != nil && batch.signals.Len() == 0 {
		b.batches = b.batches[:len(b.batches)-1]
	}
}

// addBatch reuses the memory of an earlier one, if there was any.
func (b *block) addBatch() *lineBatch {
	b.batches = slices.Grow(b.batches, 1)[:len(b.batches)+1]
	batch := &b.batches[len(b.batches)-1]
	batch.signals.Reset()
	return batch
}

func (b *lineBatch) full() bool {
	return b.signals.Len() == manage.InjectSliceSignals || len(b.signals.Packed()) >= batchBytes
}

func addLine(signals *value.Batch, line []byte) error {
	switch {
	case len(line) > maxLine:
		return errLineTooLong
	case len(bytes.TrimSpace(line)) == 0:
		return nil
	default:
		return addSignal(signals, line)
	}
}
