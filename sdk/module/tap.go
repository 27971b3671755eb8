package module

import (
	"context"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Tap is a watch on one terminal. It survives restarts of the terminal's service.
type Tap struct {
	taps   *taps
	id     uint64
	ref    terminal.Ref
	attach func(terminal.Ref) Sink
	answer chan error
	// pattern says that ref has * in it, and that attach is called for each match.
	pattern bool

	// Guarded by taps.mu.
	stream uint64 // the host's name for the terminal; 0 until granted
	sink   Sink
}

// Sink takes the signals of a terminal. It must be comparable, as a pointer is.
type Sink interface {
	// Signals gets values with their times, and gaps where the module was too slow or a value too
	// large. The batch never changes, so it may be kept.
	Signals(b value.Batch)
}

// SinkFunc makes a Sink of a function.
func SinkFunc(handle func(value.Batch)) Sink { return &sinkFunc{handle} }

type sinkFunc struct{ handle func(value.Batch) }

func (s *sinkFunc) Signals(b value.Batch) { s.handle(b) }

// Tap passes every signal of a terminal, from now until Close, to handle. The host refuses a terminal
// that does not exist or that ctx's caller may not see; ctx has no other effect once Tap has returned.
//
// One goroutine calls the handlers of all of a module's taps, the first perhaps before Tap returns.
// A handler that is slow causes gaps, never a delay in the service. It must not call Tap.
func (m *Module) Tap(ctx context.Context, ref terminal.Ref, handle func(value.Batch)) (*Tap, error) {
	return m.TapShared(ctx, ref, func(terminal.Ref) Sink { return SinkFunc(handle) })
}

// TapShared is [Module.Tap] for a module that serves many clients from the same work. attach is
// called with the terminal, its direction settled, at the point in the stream where the tap begins,
// on the goroutine that calls sinks. A sink that several taps of a terminal return gets each batch
// once, until the last of them is closed. If TapShared fails, attach has not been called.
func (m *Module) TapShared(ctx context.Context, ref terminal.Ref, attach func(terminal.Ref) Sink) (*Tap, error) {
	link, err := m.link()
	if err != nil {
		return nil, err
	}
	t := &Tap{taps: link.taps, ref: ref, attach: attach, answer: make(chan error, 1)}
	if err := link.taps.open(ctx, t); err != nil {
		return nil, err
	}
	return t, nil
}

// TapMatching taps every terminal that fits one of the patterns, for the rest of the module's life:
// those of the services that have run, and, from their first signal, those of services that start or
// are created later. An empty dir means inputs and outputs. attach is called once for each terminal,
// like [Module.TapShared]'s, and mostly after TapMatching has returned.
func (m *Module) TapMatching(ctx context.Context, patterns terminal.Patterns, dir terminal.Dir, attach func(terminal.Ref) Sink) error {
	link, err := m.link()
	if err != nil {
		return err
	}
	sinks := map[terminal.Ref]Sink{} // Patterns may overlap.
	attachOnce := func(ref terminal.Ref) Sink {
		if sinks[ref] == nil {
			sinks[ref] = attach(ref)
		}
		return sinks[ref]
	}
	for _, pattern := range patterns {
		t := &Tap{taps: link.taps, ref: pattern.With(dir), attach: attachOnce, answer: make(chan error, 1), pattern: true}
		if err := link.taps.open(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// Terminal returns what is tapped, with its direction settled.
func (t *Tap) Terminal() terminal.Ref { return t.ref }

// Close ends the tap. It does not wait, so the handler may get one more batch.
func (t *Tap) Close() { t.taps.close(t) }
