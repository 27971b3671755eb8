package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// maxUnanswered bounds the batches of one upload that are on their way to the service.
	maxUnanswered = 16
	// batchBytes leaves room for one more line in a call to the host.
	batchBytes = 512 << 10
)

// upload injects JSON Lines. One goroutine reads, parses and sends them, while this one takes the host's
// replies. With an error it returns the first line that was not delivered.
func (a api) upload(r *http.Request) (accepted, failedLine int, err error) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	s, err := a.newSender(ctx, arguments(manage.Inject, r))
	if err != nil {
		return 0, 1, err
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	defer r.Body.Close() // Wakes the sender.
	defer cancel()
	var sendErr error
	sending.Go(func() {
		defer close(s.unanswered)
		sendErr = s.sendAll(newLineReader(r.Body, r.ContentLength))
	})

	for batch := range s.unanswered {
		_, err = s.host.Receive()
		if err != nil {
			return accepted, batch.firstLine, err
		}
		accepted += batch.signals
	}
	return accepted, s.line, sendErr
}

// sender turns lines into batches, each small enough for the host to take all of it or none.
type sender struct {
	ctx        context.Context
	host       manage.Pipeline
	request    manage.Request // without its body
	unanswered chan sentBatch

	batch     value.Batch
	firstLine int // of the batch
	line      int // the next to be parsed, counted from 1
}

type sentBatch struct{ firstLine, signals int }

// newSender begins with an empty batch, so that a wrong address is refused before the client sends anything.
func (a api) newSender(ctx context.Context, input []string) (*sender, error) {
	host, err := a.pipeline(ctx)
	if err != nil {
		return nil, err
	}
	request := manage.Request{Operation: manage.Inject, Arguments: input, MoreFollows: true}
	err = host.Send(request)
	if err != nil {
		return nil, err
	}
	reply, err := host.Receive()
	request.IfMatch = reply.ETag
	return &sender{ctx: ctx, host: host, request: request, unanswered: make(chan sentBatch, maxUnanswered), firstLine: 1, line: 1}, err
}

// sendAll sends what has arrived whenever it would have to wait for more. The last batch waits for
// the commit, also where a line is bad.
func (s *sender) sendAll(lines *lineReader) error {
	err := s.addBlock(lines)
	for err == nil {
		err = s.send()
		if err == nil {
			err = s.addBlock(lines)
		}
	}
	s.request.MoreFollows = false
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return cmp.Or(s.send(), err)
}

func (s *sender) addBlock(lines *lineReader) error {
	block, readErr := lines.next()
	for line := range bytes.Lines(block) {
		err := s.addLine(line)
		if err != nil {
			return err
		}
		s.line++
	}
	return readErr
}

func (s *sender) addLine(line []byte) error {
	switch {
	case len(line) > maxLine:
		return errLineTooLong
	case line[0] != '{' && len(bytes.TrimSpace(line)) == 0:
		return nil
	case s.batch.Len() == manage.InjectSliceSignals || len(s.batch.Packed()) >= batchBytes:
		err := s.send()
		if err != nil {
			return err
		}
	}
	if s.batch.Len() == 0 {
		s.firstLine = s.line
	}
	err := s.batch.AddSignal(line)
	if err != nil {
		return refusalOf(err)
	}
	return nil
}

// send blocks while the host is behind.
func (s *sender) send() error {
	request := s.request
	request.Body = s.batch.Packed()
	err := s.host.Send(request)
	if err != nil {
		return err
	}
	select {
	case s.unanswered <- sentBatch{s.firstLine, s.batch.Len()}:
	case <-s.ctx.Done():
	}
	s.batch.Reset()
	s.firstLine = s.line
	return s.ctx.Err()
}
