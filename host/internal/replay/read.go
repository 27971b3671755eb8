// Package replay runs recorded signals through services, on a virtual clock and with a test's stand-ins:
// those of a file, or those of a running host's history.
package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/sighost/sighost/host/internal/projecttest"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/envelope"
	"github.com/sighost/sighost/sdk/x/flow"
)

const (
	// maxLine has room for the largest value with every byte escaped.
	maxLine = 8 * value.MaxWireSize
	// blockBytes is about how much of the text is played at a time.
	blockBytes = 128 << 10
	// maxTime is the start of the year 2100, in Unix milliseconds.
	maxTime = 4102444800000
	milli   = int64(time.Millisecond)
	// noOutput is that of a cue which only moves the clock.
	noOutput = math.MaxInt
)

// reader turns the history's JSON Lines into cues.
type reader struct {
	lines *bufio.Scanner
	// outputOf is asked once for each terminal's name.
	outputOf func(terminal string) (int, error)
	// skim leaves most values unread.
	skim bool

	number  int // of the last line
	outputs map[string]int
	line    envelope.Line
}

func newReader(text io.Reader, outputOf func(string) (int, error)) *reader {
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 2*blockBytes), maxLine)
	return &reader{lines: lines, outputOf: outputOf, outputs: map[string]int{}}
}

// next returns the size of the line that it has read into c, or [io.EOF].
func (r *reader) next(c *flow.Cue) (size int, err error) {
	for r.lines.Scan() {
		r.number++
		text := bytes.TrimSpace(r.lines.Bytes())
		if len(text) == 0 {
			continue
		}
		err = r.parse(text, c)
		if err != nil { // A line that is cut short has a better explanation.
			return 0, r.refuse(cmp.Or(r.lines.Err(), err))
		}
		return len(text), nil
	}
	if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
		r.number++
		return 0, r.refuse(fmt.Errorf("it is longer than the limit of %d bytes", maxLine))
	}
	return 0, cmp.Or(r.lines.Err(), io.EOF)
}

func (r *reader) refuse(why error) error { return fmt.Errorf("line %d: %w", r.number, why) }

func (r *reader) parse(text []byte, c *flow.Cue) (err error) {
	l := &r.line
	c.Signal = value.Signal{}
	plain := l.Cut(text)
	if plain && !r.skim {
		c.Value, err = envelope.ParseValue(l.Kind, l.Value)
	}
	if !plain || err != nil {
		err = parseAny(text, l, &c.Signal)
	}
	if err != nil {
		return err
	}
	if l.T <= 0 || l.T >= maxTime || l.At < 0 || l.At > math.MaxInt64/milli {
		return fmt.Errorf("its time is not Unix milliseconds from 1970 to 2100: %.120q", text)
	}
	c.Time, c.At = l.T*milli, l.At*milli

	output, known := r.outputs[string(l.Terminal)]
	if !known {
		output, err = r.outputOf(string(l.Terminal))
		r.outputs[string(l.Terminal)] = output
	}
	c.Output = output
	return err
}

// parseAny reads a gap, or a signal in any spelling.
func parseAny(text []byte, l *envelope.Line, s *value.Signal) error {
	var fields struct {
		Terminal, Type, Gap, Error, Message string
		T, At, From                         int64
		Count                               uint64
		Exact                               *bool
		Value                               json.RawMessage
	}
	err := json.Unmarshal(text, &fields)
	*l = envelope.Line{Terminal: []byte(fields.Terminal), T: fields.T, At: fields.At}
	switch {
	case err != nil:
		return fmt.Errorf("%.120q is not a line of `sigctl history --format json`: %w", text, err)
	case fields.Error != "":
		return fmt.Errorf("the history was broken off here: %.300q", fields.Message)
	case fields.Terminal != "" && fields.Gap != "":
		l.T = fields.From
		s.Lost = max(fields.Count, 1)
		s.Inexact = fields.Count == 0 || (fields.Exact != nil && !*fields.Exact)
		return nil
	case fields.Terminal == "" || fields.Type == "" || fields.Value == nil:
		return fmt.Errorf("%.120q is neither a signal nor a gap, as `sigctl history --format json` prints them without --step", text)
	}
	s.Value, err = envelope.ParseValue([]byte(fields.Type), fields.Value)
	if err != nil {
		return fmt.Errorf("%.120q is no value of the type %.20q: %w", fields.Value, fields.Type, err)
	}
	return nil
}

// block is cues, and why there are no more after them, if that is so.
type block struct {
	cues []flow.Cue
	err  error
}

func (r *reader) fill(b *block) {
	b.cues = b.cues[:0]
	for total := 0; total < blockBytes; {
		var c flow.Cue
		var size int
		size, b.err = r.next(&c)
		if b.err != nil {
			return
		}
		b.cues = append(b.cues, c)
		total += size
	}
}

// play starts a replay at the time of the first cue, and plays them all, while it reads on. It shows each
// block to played. Stop the replay afterwards, and then end the reader's source if that may block.
func play(ctx context.Context, r *reader, replay *projecttest.Replay, played func([]flow.Cue) error) error {
	const blocks = 4
	empty, filled := make(chan *block, blocks), make(chan *block, blocks)
	for range blocks {
		empty <- new(block)
	}
	defer close(empty)
	go func() {
		for b := range empty {
			r.fill(b)
			isLast := b.err != nil
			filled <- b
			if isLast {
				return
			}
		}
	}()

	for started := false; ; started = true {
		var b *block
		select {
		case b = <-filled:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if len(b.cues) == 0 && !started && errors.Is(b.err, io.EOF) {
			return errEmpty
		}
		if len(b.cues) > 0 {
			err := playBlock(ctx, replay, b.cues, started)
			if err == nil {
				err = played(b.cues)
			}
			if err != nil {
				return err
			}
		}
		if errors.Is(b.err, io.EOF) {
			return nil
		}
		if b.err != nil {
			return b.err
		}
		empty <- b
	}
}

var errEmpty = errors.New("there is no signal to replay")

func playBlock(ctx context.Context, replay *projecttest.Replay, cues []flow.Cue, started bool) error {
	if !started {
		err := replay.Start(ctx, time.Unix(0, cues[0].Time))
		if err != nil {
			return err
		}
	}
	return replay.Play(cues)
}
