package store

import (
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/terminal"
)

// Options say what a store keeps.
type Options struct {
	// Terminals are those that the caller records. For the others, this time is a gap.
	Terminals terminal.Patterns
	// Keep is the age at which signals are deleted, unless KeepFor has one for their terminal.
	Keep    time.Duration
	KeepFor map[terminal.Ref]time.Duration
	// KeepAlarms is that age for the events of the alarms' journal.
	KeepAlarms time.Duration
	MaxBytes   int64
	Log        hclog.Logger
	// Now is the wall clock, which may step.
	Now func() time.Time
	// Received counts all signals, and Saved those put on disk.
	Received, Saved *atomic.Uint64
}

// KeepOf returns the age for a terminal: that of the pattern with the fewest * that fits it, and of several the longest.
func (o *Options) KeepOf(ref terminal.Ref) time.Duration {
	keep, fewest := o.Keep, 4
	for pattern, age := range o.KeepFor {
		stars := 0
		for _, part := range [...]string{pattern.Service, pattern.Instance, pattern.Terminal} {
			if part == "*" {
				stars++
			}
		}
		isBetter := stars < fewest || (stars == fewest && age > keep)
		if isBetter && (terminal.Patterns{pattern}).Match(ref) {
			keep, fewest = age, stars
		}
	}
	return keep
}

func (o *Options) longestKeep() int64 {
	longest := o.Keep
	for _, age := range o.KeepFor {
		longest = max(longest, age)
	}
	return longest.Milliseconds()
}

// expiryInterval is how often it is worth looking for what has grown too old.
func (o *Options) expiryInterval() time.Duration {
	shortest := min(o.Keep, o.KeepAlarms)
	for _, age := range o.KeepFor {
		shortest = min(shortest, age)
	}
	return min(max(shortest/10, time.Second), time.Minute)
}

// logBytes is the size at which SQLite's write-ahead log is copied into the file.
func (o *Options) logBytes() int64 { return min(o.MaxBytes/16, 1<<20) }

// fileLimit leaves room for that log.
func (o *Options) fileLimit() int64 { return o.MaxBytes - 2*o.logBytes() }
