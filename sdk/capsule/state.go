package capsule

import (
	"github.com/sighost/sighost/sdk/value"
)

// Stateful is a capsule whose state outlives the instance: through an apply, an upgrade or a crash
// of its module, and, in a service with keep_state, a restart of the host. The successor has the
// same type and key, but may have other properties and be of a later version.
type Stateful interface {
	// State returns the state, of up to 3 MiB. It is asked a few times a second while the service is
	// at work, and is written only if it has changed.
	State() value.Value
	// Restore is called after New and before any signal, if there is a state to take over.
	// After an error, which counts as a failure, a new instance begins afresh.
	Restore(state value.Value) error
}

// Part is one named piece of an instance's state.
type Part struct {
	Name string
	// Value has up to 3 MiB.
	Value value.Value
	// Gone says that there is no longer a part of that name.
	Gone bool
}

// Partitioned is [Stateful] for a state so large that only its changes should be written.
// [Keyed] is one, and [ChangeSet] helps to write another.
type Partitioned interface {
	// TakeChanges returns about limit of the parts that have changed, or gone, since they were last
	// taken or restored. While it reports more, it is called again at once.
	// It may never be called at all. The caller owns the slice.
	TakeChanges(limit int) (changed []Part, more bool)
	// Parts returns the whole state, and leaves the record of changes as it is.
	Parts() []Part
	// RestoreParts is like [Stateful.Restore]. The parts come in the order of their names.
	RestoreParts(parts []Part) error
}

// KeyPrefix and a key make the name of the [Part] that holds that key's state.
const KeyPrefix = "key:"

// OffsetPrefix begins the names of the parts that hold the offset of a source that [Type.Resumes]. They
// are written only together with some other change of the service: without one, a repeat does no harm.
const OffsetPrefix = "offset:"

// KeyStore is a capsule whose keys an operator can count, reset and preset. [Keyed] is one.
// Keys are spelt as by [KeyText]. An instance without the property key has one, which is empty.
type KeyStore interface {
	Counts() KeyCounts
	// Drop forgets a key, and reports whether there was one. It may emit.
	Drop(key string) (found bool)
	DropAll()
	// Replace gives a key that state. After an error, nothing has changed.
	Replace(key string, state value.Value) error
}

// KeyCounts are the figures of a [KeyStore].
type KeyCounts struct {
	Keys int
	// Refused counts the signals for whose keys there was no room.
	Refused uint64
}

// Announcer is a capsule whose receivers keep track of its state, as an alarm's do.
type Announcer interface {
	// Announce emits the state of each key again. It is called at a start whose kept state may be older
	// than what was last emitted.
	Announce()
}
