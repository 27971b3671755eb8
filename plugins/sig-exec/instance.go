package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/base/backoff"
	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/module"
	"github.com/sighost/sighost/sdk/value"
)

// The pauses between two starts grow, until a program has run for healthyTime.
const (
	firstPause  = 50 * time.Millisecond
	lastPause   = 5 * time.Second
	healthyTime = 10 * time.Second
)

// instance keeps one program running.
type instance struct {
	ctx         capsule.Context
	path        string
	environment []string
	timeout     time.Duration
	starts      *atomic.Uint64
	input       *input
	// paired says that the program prints one line for each that it reads. Otherwise causes is empty.
	paired bool
	causes causes
	warned bool // that own times end here

	// cutShort says that the instance ended while its program was at work. Stop reads it.
	cutShort bool
}

func newInstance(ctx capsule.Context, path string, p capsule.Properties, starts *atomic.Uint64) *instance {
	// The handshake's variables would make a program that uses our SDK take itself for a module.
	environment := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "SIGHOST_") || strings.HasPrefix(entry, "PLUGIN_")
	})
	environment = append(environment, "PYTHONUNBUFFERED=1", "PYTHONUTF8=1",
		"SIGHOST_ARGS="+p["args"].String(), "SIGHOST_SERVICE="+ctx.Service(), "SIGHOST_INSTANCE="+ctx.Instance())
	in := &instance{ctx: ctx, path: path, environment: environment, timeout: p.Millis("timeout_ms"), starts: starts, input: newInput(ctx.SetBusy)}
	in.paired = p.Bool("paired")
	ctx.Go(in.keepRunning)
	return in
}

func (in *instance) Handle(_ string, v value.Value) {
	switch {
	case in.paired:
		in.causes.add(causeOf(in.ctx))
	case !in.warned && in.ctx.HasOwnTime():
		in.warned = true
		in.ctx.Log().Warn("the signals' own times end here; if the program prints one line for each that it reads, set paired: true")
	}
	dropped := in.input.add(v)
	for range dropped {
		in.causes.take()
	}
	in.lose(dropped)
}

// lose counts lines that no program will read. Nobody knows what they would have caused.
func (in *instance) lose(lines int) {
	in.ctx.Discard(uint64(lines))
	in.ctx.Output(capsule.Default).EmitGap(value.Gap{Count: uint64(lines), Inexact: true})
}

// Drain closes the program's input after the last line, and waits for it to exit.
func (in *instance) Drain() bool { return in.input.drain() }

func (in *instance) Stop() {
	left := in.input.lines()
	in.lose(left)
	if in.cutShort && left == 0 {
		in.markInterruption()
	}
}

func (in *instance) markInterruption() {
	in.ctx.Output(capsule.Default).EmitGap(value.Gap{Count: 1, Inexact: true})
}

func (in *instance) keepRunning(life context.Context) {
	retries := 0
	for {
		in.input.awaitWork(life)
		if life.Err() != nil {
			return
		}
		// A program may connect or send, so it ends with the host's lease.
		active, release := module.WhileActive(life)
		began := time.Now()
		in.starts.Add(1)
		finished, failure := in.runOnce(active)
		if !finished && active.Err() != nil {
			failure = module.ErrNotActive
		}
		release()
		if life.Err() != nil {
			in.cutShort = !finished
			return
		}
		in.ctx.Do(func() {
			in.input.detach()
			if in.paired {
				in.causes.keepNewest(in.input.lines())
			}
			if failure != nil {
				in.ctx.Reject(failure)
			}
			if !finished {
				in.markInterruption()
			}
		})
		if finished {
			continue
		}
		if time.Since(began) > healthyTime {
			retries = 0
		}
		wake.Sleep(life, backoff.Wait(firstPause, lastPause, retries), nil)
		retries++
	}
}
