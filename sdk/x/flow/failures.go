package flow

import (
	"strings"
	"sync"
	"time"
)

const (
	// summaryInterval is how often failures after the first are logged, as a sum.
	summaryInterval = time.Minute
	maxReasonBytes  = 1024
)

// Failures are the signals that an instance could not use.
type Failures struct {
	Count uint64
	// Time and Reason are those of the last.
	Time   time.Time
	Reason string
}

type failures struct {
	mu       sync.Mutex
	count    uint64
	time     time.Time
	reason   error
	unlogged uint64
	summary  *time.Timer // set from a line in the log until a minute without a failure
}

// Failures returns those of each instance that has had any since it was built.
func (g *Graph) Failures() map[string]Failures {
	g.wiring.Lock()
	instances := g.instances
	g.wiring.Unlock()
	var all map[string]Failures
	for _, in := range instances {
		f := &in.failures
		f.mu.Lock()
		count, last, reason := f.count, f.time, f.reason
		f.mu.Unlock()
		if count == 0 {
			continue
		}
		if all == nil {
			all = map[string]Failures{}
		}
		all[in.node.Name] = Failures{Count: count, Time: last, Reason: ReasonText(reason)}
	}
	return all
}

// ReasonText returns a failure's reason, cut to a length that is fit to show.
func ReasonText(reason error) string {
	if reason == nil {
		return "no reason was given"
	}
	text := reason.Error()
	if len(text) > maxReasonBytes {
		text = text[:maxReasonBytes] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func (in *instance) Reject(reason error) { in.RejectMany(1, reason) }

func (in *instance) RejectMany(count uint64, reason error) {
	if report := in.graph.spec.OnReject; report != nil {
		report(reason)
		return
	}
	now := in.graph.clock.read()
	f := &in.failures
	f.mu.Lock()
	defer f.mu.Unlock()
	f.count += count
	f.time, f.reason = now, reason
	switch {
	case in.failureWired.Load():
	case f.summary != nil:
		f.unlogged += count
	default:
		in.Log().Warn("a signal could not be used", "reason", ReasonText(reason))
		f.unlogged = count - 1
		f.summary = time.AfterFunc(summaryInterval, func() { in.logFailures(true) })
	}
}

// logFailures logs the sum of the failures that are not yet in the log.
func (in *instance) logFailures(again bool) {
	f := &in.failures
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.summary == nil {
		return
	}
	if f.unlogged > 0 {
		in.Log().Warn("more signals could not be used", "count", f.unlogged, "last_reason", ReasonText(f.reason))
	}
	if again && f.unlogged > 0 {
		f.summary.Reset(summaryInterval)
	} else {
		f.summary.Stop()
		f.summary = nil
	}
	f.unlogged = 0
}
