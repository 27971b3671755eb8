// Package capsule is the interface of the building blocks of a service. Built-in capsules, those of
// a program that embeds the host, and those that a module provides are all written against it.
//
// One goroutine, the service's, calls New, Handle, Drain, Stop, timers and the functions given to
// [Context.Do], so a capsule needs no locks. None of them may block for long. A panic in any of
// them fails that service alone.
package capsule

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Default is the terminal of a capsule that has only one input or output.
const Default = terminal.Default

// Type describes a kind of capsule and builds its instances.
type Type struct {
	Name        string     `json:"name"`
	Category    string     `json:"category"`
	Description string     `json:"description"`
	Inputs      []string   `json:"inputs"`
	Outputs     []string   `json:"outputs"`
	Properties  []Property `json:"properties"`

	// Check, if set, refuses properties that are each valid but unusable, when a project is loaded
	// or edited. Return a [*PropertyError] to name the property.
	Check func(Properties) error `json:"-"`
	// New builds one instance each time a service starts. A capsule without inputs may return nil.
	New func(Context, Properties) (Capsule, error) `json:"-"`
}

// Capsule is a running instance. It may also be a [Stopper] or a [Drainer].
type Capsule interface {
	// Handle receives one signal at one of the type's inputs.
	Handle(input string, v value.Value)
}

// HandlerFunc makes a Capsule of a function.
type HandlerFunc func(input string, v value.Value)

// Handle calls f.
func (f HandlerFunc) Handle(input string, v value.Value) { f(input, v) }

// Stopper is a capsule with something to release.
type Stopper interface {
	// Stop is the last call, also after a failure. What it emits is counted as discarded.
	Stop()
}

// Drainer is a capsule that holds signals which a stop should wait for.
type Drainer interface {
	// Drain is called once a stop has begun, and again after each piece of work, until every
	// Drainer of the service is empty or time is up. Meanwhile timers are off, and
	// [Context.Do] works for Drainers only.
	Drain() (empty bool)
}

// Output is an output terminal. Use it on the service's goroutine only. When a timer or Do emits a
// large amount, the instances downstream run in between, unless they lead back to the emitter.
type Output interface {
	// Emit shows v to taps and queues it for the receivers.
	Emit(v value.Value)
	// EmitBatch emits the values of b, and keeps none of its memory. Taps also get its times and gaps.
	EmitBatch(b value.Batch)
}

// Context is an instance's link to its service.
type Context interface {
	// Service and Instance return the names that the project gives.
	Service() string
	Instance() string
	// Log returns a logger that names the instance.
	Log() hclog.Logger
	// Output returns one of the type's outputs, and panics for any other name.
	Output(name string) Output

	// Every calls fn each period until cancelled. Ticks that were missed are skipped.
	// Like After, it and its cancel are for the service's goroutine only.
	Every(period time.Duration, fn func()) (cancel func())
	// After calls fn once. With no delay, that is as soon as what is queued has been delivered.
	After(delay time.Duration, fn func()) (cancel func())

	// Go runs fn on a goroutine of its own. When the service stops it cancels ctx and waits for fn,
	// before it calls Stop.
	Go(fn func(ctx context.Context))
	// Do runs fn on the service's goroutine, once there is room for what it emits, and waits for it.
	// It returns false, without running fn, when the service has stopped. It is for other
	// goroutines only.
	Do(fn func()) bool

	// SetBusy(true) makes the sources upstream of this instance wait until SetBusy(false). Signals
	// that are already queued, or that go round a cycle, still arrive.
	// It, Discard and Fail work on any goroutine.
	SetBusy(busy bool)
	// Discard counts signals that the instance had to give up. The service shows them as discarded.
	Discard(count uint64)
	// Fail ends the service, with err as the reason.
	Fail(err error)
}
