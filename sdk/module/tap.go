package module

import (
	"context"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Tap is a watch on one terminal, or on those that fit a pattern. It survives restarts of their services.
type Tap struct {
	taps   *taps
	id     uint64
	ref    terminal.Ref
	attach func(terminal.Ref) Sink
	answer chan error
	// pattern says that ref may have * in it, and that attach is called for each match.
	pattern bool
	// unlisted counts the terminals that a pattern must attach before it is answered.
	unlisted uint64
	// detach, if set, is told of each terminal that a pattern lets go of because it is gone.
	detach func(terminal.Ref)

	// sinks has what attach returned, by the host's number for the terminal. It is nil once the tap
	// is closed. taps.mu guards it.
	sinks map[uint64]Sink
}

// Sink takes the signals of a terminal. It must be comparable, as a pointer is.
type Sink interface {
	// Signals gets values with their times, and gaps where the module was too slow or a value too
	// large, or where signals were lost before the terminal. The batch never changes, so it may be kept.
	Signals(b value.Batch)
}

// GoneSink is a [Sink] that wants to know when its terminal is deleted.
type GoneSink interface {
	Sink
	// Gone follows the terminal's last signal. A tap by pattern has then let go of the sink, and
	// attaches anew if a terminal of that name comes back. A tap by name stays open until it is
	// closed, and would pass that terminal's signals to the same sink.
	Gone()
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
	return m.openTap(ctx, &Tap{ref: ref, attach: attach})
}

// TapPattern taps, until Close, every terminal that fits a pattern and that ctx's caller may see:
// those of the services that have run, and, from their first signal, those that start or are created
// later. An empty Dir means inputs and outputs. attach is called for each terminal, like
// [Module.TapShared]'s: for those that exist, before TapPattern returns.
func (m *Module) TapPattern(ctx context.Context, pattern terminal.Ref, attach func(terminal.Ref) Sink) (*Tap, error) {
	return m.openTap(ctx, &Tap{ref: pattern, attach: attach, pattern: true})
}

// TapMatching is [Module.TapPattern] for several patterns, and for the rest of the module's life.
// attach is called once for each terminal, also where patterns overlap.
func (m *Module) TapMatching(ctx context.Context, patterns terminal.Patterns, dir terminal.Dir, attach func(terminal.Ref) Sink) error {
	sinks := map[terminal.Ref]Sink{}
	attachOnce := func(ref terminal.Ref) Sink {
		if sinks[ref] == nil {
			sinks[ref] = attach(ref)
		}
		return sinks[ref]
	}
	detach := func(ref terminal.Ref) { delete(sinks, ref) }
	for _, pattern := range patterns {
		_, err := m.openTap(ctx, &Tap{ref: pattern.With(dir), attach: attachOnce, detach: detach, pattern: true})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Module) openTap(ctx context.Context, t *Tap) (*Tap, error) {
	link, err := m.link()
	if err != nil {
		return nil, err
	}
	t.taps = link.taps
	t.answer = make(chan error, 1)
	t.sinks = map[uint64]Sink{}
	err = link.taps.open(ctx, t)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Terminal returns what is tapped: a terminal with its direction settled, or a pattern.
func (t *Tap) Terminal() terminal.Ref { return t.ref }

// Close ends the tap. It does not wait, so the handler may get one more batch, and a pattern's attach
// one more call.
func (t *Tap) Close() { t.taps.close(t) }
