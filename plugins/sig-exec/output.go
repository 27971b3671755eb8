package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

const readBytes = 64 << 10

var (
	errLongLine = fmt.Errorf("it is longer than the limit of %d bytes", value.MaxWireSize)
	errUnasked  = errors.New("the program has printed more lines than it has read, so paired gives its answers wrong times")
)

// readOutput emits the program's lines, as many at a time as have gathered.
func (p *program) readOutput() {
	reader := bufio.NewReaderSize(&outputReader{pipe: p.stdout.read}, readBytes)
	var batch value.Batch
	var long []byte // the start of a line that does not fit the reader's buffer
	for {
		line, err := reader.ReadSlice('\n')
		if len(long) > 0 || errors.Is(err, bufio.ErrBufferFull) {
			long = append(long, line[:min(len(line), value.MaxWireSize+1-len(long))]...)
			line = long
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil:
			<-p.exited
			if p.exitErr == nil && len(line) > 0 { // Or the line may be cut short, as 12 of 1234.
				p.addLine(&batch, line)
			}
			p.emit(&batch, func() {})
			return
		}
		p.addLine(&batch, line)
		long = nil
		buffered, _ := reader.Peek(reader.Buffered())
		if bytes.IndexByte(buffered, '\n') < 0 { // The next read may block.
			p.emit(&batch, func() {})
		}
	}
}

func (p *program) addLine(batch *value.Batch, line []byte) {
	from := p.takeCause(batch)
	text := bytes.TrimSpace(line)
	if len(text) == 0 {
		return
	}
	err := errLongLine
	if len(line) <= value.MaxWireSize {
		err = p.addValue(batch, text, from)
	}
	if err == nil {
		return
	}
	p.emit(batch, func() {
		p.ctx.Reject(fmt.Errorf("the program printed %.80q, which is not a JSON value: %w", text, err))
		var report value.Batch
		report.AddAt(value.MapOf(value.Pair("payload", payload.Excerpt(text)), value.Pair("reason", value.String(err.Error()))), from.at)
		p.ctx.Output(errorOutput).EmitBatch(report)
	})
}

// takeCause returns that of the line which the program has just printed.
func (p *program) takeCause(batch *value.Batch) cause {
	if !p.paired {
		return cause{}
	}
	from, asked := p.causes.take()
	if !asked {
		p.emit(batch, func() { p.ctx.Reject(errUnasked) })
	}
	return from
}

func (p *program) addValue(batch *value.Batch, text []byte, from cause) error {
	if from == (cause{}) {
		return batch.AddSignal(text)
	}
	p.answer.Reset()
	err := p.answer.AddSignal(text)
	for s := range p.answer.Borrowed() {
		s.At, s.Waited = from.at, from.waited
		batch.AppendSignal(s)
	}
	return err
}

// emit waits for room in the service, empties the batch into it, and runs then.
func (p *program) emit(batch *value.Batch, then func()) {
	p.emitting.Store(true)
	emitted := p.ctx.Do(func() {
		if batch.Len() > 0 {
			p.ctx.Output(capsule.Default).EmitBatch(*batch)
		}
		then()
	})
	if !emitted {
		p.ctx.Discard(uint64(batch.Len()))
	}
	batch.Reset()
	p.printed.Store(true)
	p.emitting.Store(false)
}

// outputReader reads the program's output up to what was in the pipe when the program ended. A process
// that it has left behind may hold the pipe open for ever.
type outputReader struct {
	pipe *os.File
	rest io.Reader // set once the program has ended
}

func (r *outputReader) Read(buffer []byte) (int, error) {
	if r.rest == nil {
		n, err := r.pipe.Read(buffer)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		_ = r.pipe.SetReadDeadline(time.Time{})
		r.rest = io.LimitReader(r.pipe, int64(bytesIn(r.pipe)))
	}
	return r.rest.Read(buffer)
}
