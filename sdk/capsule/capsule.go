// Package capsule is the interface of the building blocks of a service. Built-in capsules, those of
// a program that embeds the host, and those that a module provides are all written against it.
//
// One goroutine, the service's, calls New, all of a capsule's methods, its timers and the functions
// given to [Context.Do], so a capsule needs no locks. None of them may block for long.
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

	// FailureOutput names the output that gets what the capsule cannot use, if there is one.
	// While it is wired, failures are counted but not logged.
	FailureOutput string `json:"failure_output,omitempty"`
	// ConnectedOutput names an output of bools that say whether a link is up, if there is one.
	// The host emits false there while the capsule's module is down.
	ConnectedOutput string `json:"connected_output,omitempty"`
	// LinkedInputs says that an instance's inputs are whatever its links name. See [Context.Inputs].
	LinkedInputs bool `json:"linked_inputs,omitempty"`
	// Sink says that the capsule sends its signals to another system. The host then holds its backlog:
	// it gets a signal once its cause is committed, and until [Context.Confirm]. For modules only.
	Sink bool `json:"sink,omitempty"`
	// Resumes says that a source can have its messages again after a crash. What it emits in one turn
	// is committed together with its state, which holds its offset. It must be a [Resumer].
	Resumes bool `json:"resumes,omitempty"`
	// Alarm puts the instances on the alarm list. Their default output has {state, key, since, value}.
	Alarm bool `json:"alarm,omitempty"`

	// Check, if set, refuses properties that are each valid but unusable, when a project is loaded
	// or edited. Return a [*PropertyError] to name the property.
	Check func(Properties) error `json:"-"`
	// CheckInputs, if set, is Check for the inputs that an instance's links name. See LinkedInputs.
	// It is called for types in the host's own process only.
	CheckInputs func(p Properties, inputs []string) error `json:"-"`
	// New builds an instance: at each start of its service, and when an apply has changed it.
	// A capsule without inputs may return nil.
	New func(Context, Properties) (Capsule, error) `json:"-"`
}

// Capsule is a running instance. It may also be a [GapHandler], [Stopper], [Drainer] or [Flusher],
// and [Stateful] or [Partitioned].
type Capsule interface {
	// Handle receives one signal at one of the type's inputs.
	Handle(input string, v value.Value)
}

// HandlerFunc makes a Capsule of a function.
type HandlerFunc func(input string, v value.Value)

// Handle calls f.
func (f HandlerFunc) Handle(input string, v value.Value) { f(input, v) }

// GapHandler is a capsule that knows what lost signals mean for its outputs. For any other, a gap at
// an input goes on as an inexact one at each output but the type's FailureOutput and ConnectedOutput.
type GapHandler interface {
	// HandleGap is called in the place of the signals that were lost.
	HandleGap(input string, gap value.Gap)
}

// Borrower is a capsule whose Handle never blocks, and holds on to no more than its last signal, other
// than by emitting it. Its signals then point into the batch that they came in, which spares a copy of
// each. They stay valid, but one that is kept without [value.Value.Clone] keeps that batch in memory.
type Borrower interface {
	// Borrows is never called.
	Borrows()
}

// Stopper is a capsule with something to release.
type Stopper interface {
	// Stop is the last call, also after a failure. What it emits may be counted as discarded.
	Stop()
}

// Drainer is a capsule that holds signals which a stop should wait for.
type Drainer interface {
	// Drain is called once the instance is about to end, and again after each piece of work, until
	// every Drainer that ends with it is empty or time is up. Meanwhile timers are off, and
	// [Context.Do] works for Drainers only.
	Drain() (empty bool)
}

// Flusher is a capsule that gathers signals into one, as a window does.
type Flusher interface {
	// Flush emits what has been gathered so far. It is called once, after all that was on its way has
	// arrived, if the instance ends and its state is not kept.
	Flush()
}

// Resumer is the capsule of a type that [Type.Resumes].
type Resumer interface {
	// CatchUp is called once the instance is built and restored, and after a pause of the host or the
	// module. The outage began at since, which is zero if there was none. The instance counts as behind
	// until it calls [Context.SetBehind] with false.
	CatchUp(since time.Time)
}

// Delivery describes a signal that a sink is given.
type Delivery struct {
	// ID is the same if the signal is given again, and differs for any other.
	ID string
	// Queued is when it reached the sink.
	Queued time.Time
	// Born is what its age counts from: its own time, the start of the outage that it has waited
	// through, 1970 for a retained message, or else Queued.
	Born time.Time
}

// Output is an output terminal. Use it on the service's goroutine only. When a timer or Do emits a
// large amount, the instances downstream run in between, unless they lead back to the emitter.
type Output interface {
	// Emit shows v to taps and queues it for the receivers. In Handle, v gets the time of the signal.
	Emit(v value.Value)
	// EmitAt is Emit with a time of its own, which must be after 1970, or with none for the zero time.
	EmitAt(v value.Value, at time.Time)
	// EmitBatch emits the values and gaps of b, and keeps none of its memory. Taps also get its times.
	EmitBatch(b value.Batch)
	// EmitGap tells taps and receivers that signals are missing here.
	EmitGap(gap value.Gap)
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
	// Inputs returns the names of the instance's inputs.
	Inputs() []string
	// Peers returns the names of the service's instances of this type, this one included, for
	// instances that share something, such as a broker session. Ask in New: an apply may change them.
	Peers() []string

	// Now returns the service's clock, which is virtual in a test. It stands still within one call of
	// the capsule, and is for the service's goroutine only.
	Now() time.Time
	// Time returns when the signal in Handle was measured if it has a time of its own, and else Now.
	// In a sink, that is when it reached the sink.
	Time() time.Time
	HasOwnTime() bool
	// Waited reports whether the signal in Handle, which then has no time of its own, has waited at a
	// broker through an outage, and when that began.
	Waited() (since time.Time, waited bool)
	// Signal returns v with the At and Waited that Emit would pass on, for a capsule that emits later
	// what the signal in Handle has caused.
	Signal(v value.Value) value.Signal
	// Every calls fn each period until cancelled. Ticks that were missed are skipped.
	// Like After, it and its cancel are for the service's goroutine only.
	Every(period time.Duration, fn func()) (cancel func())
	// After calls fn once. With no delay, that is as soon as what is queued has been delivered.
	After(delay time.Duration, fn func()) (cancel func())
	// Deadline is After for a wait that a signal could cancel. It is held while the service is CatchingUp.
	Deadline(delay time.Duration, fn func()) (cancel func())
	// CatchingUp reports that sources have yet to hand over what has waited through an outage or a
	// pause. It lasts 10 s at most, and up to 10 s more while a capsule holds a part of that back.
	CatchingUp() bool
	// Paused returns for how long in all the host, or a source's module, has stood still since the
	// service started. That is no device's silence.
	Paused() time.Duration

	// Go runs fn on a goroutine of its own. When the instance ends, the service cancels ctx and waits
	// for fn, before it takes the last state and calls Stop.
	Go(fn func(ctx context.Context))
	// Do runs fn on the service's goroutine, once there is room for what it emits, and waits for it.
	// It returns false, without running fn, when the instance has ended. It is for other
	// goroutines only.
	Do(fn func()) bool

	// AfterCommit calls fn once all that the instance has emitted so far, and all that it has caused, is
	// committed: the moment to acknowledge it to a broker. That takes up to about half a second, and a stop
	// and an upgrade wait for it. If it is never committed, fn is never called.
	// It, fn and the methods down to Confirm are for the service's goroutine only.
	AfterCommit(fn func())
	// AfterDelivery is AfterCommit and Hurry.
	AfterDelivery(fn func())
	// SetBehind is for a [Resumer]: true when its link is lost or a backlog begins, and false once it has
	// emitted all that has waited. A capsule further on calls it while it holds such signals back.
	SetBehind(behind bool)
	// Delivery is for a sink's Handle.
	Delivery() Delivery
	// Confirm says that a sink is done with its oldest signals: that many more are sent, or given up.
	Confirm(count int)

	// SetBusy(true) makes the sources upstream of this instance wait until SetBusy(false). Signals
	// that are already queued, or that go round a cycle, still arrive.
	// It and the methods below work on any goroutine.
	SetBusy(busy bool)
	// Hurry has the service commit now, since somebody waits.
	Hurry()
	// SetAway says whether a sink's destination takes nothing now. A full backlog then loses its oldest
	// signals, where it would else make the sources wait.
	SetAway(away bool)
	// SetProblem says why the instance is not doing its job, for /readyz, until it is called with nil.
	SetProblem(problem error)
	// Reject counts a signal that the instance cannot use, as one of its failures. It is cheap: the
	// text of reason is asked for only when somebody looks, perhaps later and on another goroutine.
	Reject(reason error)
	// Discard counts signals that the instance had to give up. The service shows them as discarded.
	Discard(count uint64)
	// Fail ends the service, with err as the reason.
	Fail(err error)
	// StateKept reports, from the first Drain on, whether the instance's state goes on to a successor.
	StateKept() bool
}
