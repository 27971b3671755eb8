package main

import (
	"bytes"
	"context"
	"sync"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// busyBytes is how much may wait beside a program's pipe before the service's sources do.
	busyBytes = 64 << 10
	// maxWaitingBytes is how much is kept while no program runs.
	maxWaitingBytes = 4 << 20
)

var newline = []byte("\n")

// input is the lines that no program has read yet. Those in a program's pipe stay here too, so that the
// next program gets what this one leaves unread.
type input struct {
	wake    wake.Bell // the one goroutine that waits for lines: the writer, or else awaitWork
	setBusy func(bool)

	mu       sync.Mutex
	data     []byte
	written  int  // how much of data is in the pipe
	midLine  bool // the program has read the start of data's first line
	attached bool // a program runs
	fed      bool // there has been a signal
	draining bool
}

func newInput(setBusy func(bool)) *input { return &input{wake: wake.New(), setBusy: setBusy} }

// add returns how many of the oldest lines had to make room.
func (q *input) add(v value.Value) (dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.attached && len(q.data) > maxWaitingBytes {
		q.dropLine()
		dropped++
	}
	if q.written == len(q.data) {
		q.wake.Ring()
	}
	q.data = append(v.AppendJSON(q.data), '\n')
	q.fed = true
	q.holdSources()
	return dropped
}

func (q *input) dropLine() { _, q.data, _ = bytes.Cut(q.data, newline) }

func (q *input) holdSources() { q.setBusy(q.attached && len(q.data)-q.written > busyBytes) }

func (q *input) lines() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return bytes.Count(q.data, newline)
}

// drain reports whether all is done.
func (q *input) drain() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.draining {
		q.draining = true
		q.wake.Ring()
	}
	return !q.attached && len(q.data) == 0
}

// awaitWork returns once a program is to be started, which it then counts as running, or life has ended.
func (q *input) awaitWork(life context.Context) {
	for life.Err() == nil {
		q.mu.Lock()
		q.attached = !q.draining || len(q.data) > 0
		attached := q.attached
		q.mu.Unlock()
		if attached {
			return
		}
		select {
		case <-q.wake:
		case <-life.Done():
		}
	}
}

// detach takes back what is left in the pipe of a program that has ended.
func (q *input) detach() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.midLine {
		q.dropLine()
	}
	q.written, q.midLine, q.attached = 0, false, false
	q.holdSources()
}

// unwritten returns what is to go into the pipe next. Nothing changes those bytes.
func (q *input) unwritten() (data []byte, draining, fed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.data[q.written:], q.draining, q.fed
}

// record takes in that so many more bytes went into the pipe, and that it now holds unread. It
// reports whether the program has read any since the last call.
func (q *input) record(written, unread int) (progress bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	read := max(q.written+written-unread, 0)
	if read > 0 {
		q.midLine = q.data[read-1] != '\n'
	}
	q.data, q.written = q.data[read:], q.written+written-read
	if len(q.data) == 0 && cap(q.data) > busyBytes {
		q.data = nil
	}
	q.holdSources()
	return read > 0
}
