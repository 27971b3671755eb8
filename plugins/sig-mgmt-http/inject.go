package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/text"
)

// readSize is how much of a stream is taken at once, and so about the most that one batch holds.
const readSize = 64 << 10

// streamError says how far a stream of JSON Lines got.
type streamError struct {
	fault.Error
	// Line is the first that was not delivered, counted from 1.
	Line     int `json:"line"`
	Accepted int `json:"accepted"`
}

func (a api) inject(w http.ResponseWriter, r *http.Request) {
	path := arguments(manage.Inject, r)
	in := &injection{ctx: r.Context(), host: a.host, input: terminal.Ref{Service: path[0], Instance: path[1], Terminal: path[2]}}
	given, err := bodyType(r, mediaTypes(manage.Inject))
	switch {
	case err != nil:
	case given == jsonType:
		err = in.one(w, r)
	default:
		if err := in.stream(r.Body); err != nil {
			failed := streamError{*fault.From(err), in.pendingLine, in.accepted}
			failed.Message = fmt.Sprintf("line %d: %s; signals accepted before it: %d", failed.Line, failed.Message, failed.Accepted)
			fault.WriteJSON(w, failed.Code.Status(), failed)
			return
		}
	}
	if err != nil {
		fault.Write(w, err)
		return
	}
	fault.WriteJSON(w, successStatus(manage.Inject), manage.Injected{Accepted: in.accepted})
}

// injection is one request's signals on their way to the host.
type injection struct {
	ctx   context.Context
	host  manage.Client
	input terminal.Ref

	pending     value.Batch
	pendingLine int // of the first pending value, or of the line being read if there is none
	accepted    int
	refused     error
}

func (in *injection) one(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r)
	if err == nil {
		body, err = text.Decode(body)
	}
	if err != nil {
		return err
	}
	if err := in.add(body); err != nil {
		if first, _, several := bytes.Cut(bytes.TrimSpace(body), []byte{'\n'}); several && in.add(first) == nil {
			return fault.New(fault.BadRequest, "%v; for one value a line, send the header Content-Type: %s", err, linesType)
		}
		return err
	}
	return in.flush()
}

func (in *injection) add(json []byte) error {
	v, err := value.ParseJSON(json)
	if err != nil {
		return fault.New(fault.BadRequest, "%v", err)
	}
	if v.Size() > value.MaxWireSize {
		return fault.New(fault.PayloadTooLarge, "the value takes %d bytes in memory, over the limit of %d", v.Size(), value.MaxWireSize)
	}
	in.pending.Add(v)
	return nil
}

// flush delivers what is pending, all or none. After a refusal it delivers nothing more.
func (in *injection) flush() error {
	if in.refused == nil && in.pending.Len() > 0 {
		if in.refused = in.host.Inject(in.ctx, in.input, in.pending); in.refused == nil {
			in.accepted += in.pending.Len()
			in.pending.Reset()
		}
	}
	return in.refused
}

// flushingReader delivers what is pending before each read, which may wait. So a lone line goes at
// once, and a flood batches itself.
type flushingReader struct {
	in   *injection
	body io.Reader
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.in.flush(); err != nil {
		return 0, err
	}
	return r.body.Read(p)
}

func (in *injection) stream(body io.Reader) error {
	// A wrong address is refused before the client sends anything.
	in.pendingLine = 1
	if err := in.host.Inject(in.ctx, in.input, value.Batch{}); err != nil {
		return err
	}
	lines := bufio.NewReader(text.NewReader(bufio.NewReaderSize(flushingReader{in, body}, readSize)))
	for number := 1; ; number++ {
		line, err := readLine(lines)
		if in.pending.Len() == 0 {
			in.pendingLine = number
		}
		ended := errors.Is(err, io.EOF)
		if err == nil || ended {
			if err = nil; len(bytes.TrimSpace(line)) > 0 {
				err = in.add(line)
			}
		}
		if err != nil || ended || in.pending.Len() == manage.InjectSliceSignals || len(in.pending.Packed()) >= readSize {
			if err := in.flush(); err != nil {
				return err
			}
		}
		if err != nil || ended {
			in.pendingLine = number
			return err
		}
	}
}

// readLine is not a bufio.Scanner, which would pass off the start of a cut-off line as a whole one.
func readLine(lines *bufio.Reader) ([]byte, error) {
	var long []byte
	for {
		part, err := lines.ReadSlice('\n')
		whole := !errors.Is(err, bufio.ErrBufferFull)
		if whole && long == nil {
			return part, err
		}
		if long = append(long, part...); len(long) > maxBody+len("\r\n") {
			return nil, fault.New(fault.PayloadTooLarge, "the line is over the limit of %d bytes", maxBody)
		}
		if whole {
			return long, err
		}
	}
}
