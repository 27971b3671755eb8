package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// maxLine holds the largest value with each of its bytes escaped, and packed beside that.
	maxLine    = 8 * value.MaxWireSize
	batchBytes = 16 << 10
)

func replayType(dir *string) capsule.Type {
	return capsule.Type{
		Name:        "replay",
		Category:    "source",
		Description: "Emits what a terminal carried in a recording, once.",
		Outputs:     []string{capsule.Default},
		Properties: []capsule.Property{
			capsule.String("file", "A recording in the recorder's folder."),
			capsule.String("terminal", "The recorded SERVICE/INSTANCE[/TERMINAL]."),
			capsule.Double("speed", "1 is the recorded pace; 0 is as fast as the service takes it.").AtLeast(value.Double(0)).Or(value.Double(1)),
		},
		Check: func(p capsule.Properties) error {
			if !filepath.IsLocal(p.String("file")) {
				return &capsule.PropertyError{Property: "file", Err: errors.New("must be a name in the recorder's folder")}
			}
			if _, err := terminal.Parse(p.String("terminal")); err != nil {
				return &capsule.PropertyError{Property: "terminal", Err: err}
			}
			return nil
		},
		New: func(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
			file, err := os.OpenInRoot(*dir, p.String("file"))
			if err != nil {
				return nil, err
			}
			ref, _ := terminal.Parse(p.String("terminal")) // Check has passed it.
			r := &replay{ctx: ctx, out: ctx.Output(capsule.Default), terminal: ref.String(), speed: p.Double("speed")}
			ctx.Go(func(running context.Context) {
				defer file.Close()
				if err := r.play(running, file); err != nil {
					ctx.Fail(fmt.Errorf("%s: %w", p.String("file"), err))
				}
			})
			return nil, nil
		},
	}
}

// replay reads on a goroutine of its own, and hands batches to the service's.
type replay struct {
	ctx      capsule.Context
	out      capsule.Output
	terminal string
	speed    float64

	batch        value.Batch
	first, began time.Time // the first signal's time in the recording, and in the replay
}

func (r *replay) play(running context.Context, file io.Reader) error {
	defer r.emit()
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	ended := false // by a newline
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, token, err := bufio.ScanLines(data, atEOF)
		ended = advance > 0 && data[advance-1] == '\n'
		return advance, token, err
	})
	found := false
	for number := 1; lines.Scan(); number++ {
		if running.Err() != nil {
			return nil
		}
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var l line
		err := json.Unmarshal(lines.Bytes(), &l)
		if err != nil && !ended && number > 1 {
			r.ctx.Log().Warn("the recording breaks off, as after a crash", "line", number)
			break
		}
		if err == nil && l.Terminal == r.terminal {
			found = true
			r.waitFor(running, l.Time)
			err = l.addTo(&r.batch)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if len(r.batch.Packed()) >= batchBytes {
			r.emit()
		}
	}
	if !found && lines.Err() == nil {
		return fmt.Errorf("it holds nothing of %s", r.terminal)
	}
	return lines.Err()
}

func (r *replay) waitFor(running context.Context, recorded time.Time) {
	if r.speed == 0 || recorded.IsZero() {
		return
	}
	if r.first.IsZero() {
		r.first, r.began = recorded, time.Now()
	}
	const longest = 1 << 62
	due := r.began.Add(time.Duration(min(float64(recorded.Sub(r.first))/r.speed, longest)))
	if time.Now().Before(due) {
		r.emit()
		select {
		case <-time.After(time.Until(due)):
		case <-running.Done():
		}
	}
}

// emit waits for room in the service.
func (r *replay) emit() {
	if len(r.batch.Packed()) > 0 {
		r.ctx.Do(func() { r.out.EmitBatch(r.batch) })
		r.batch.Reset()
	}
}
