package capsules

import "time"

// A window's summary has the window's end as its time, and belongs to the time before that. A later
// window must know this, and whether it replaces an earlier one, also after a transform has reshaped it.
// So the time itself says it, in its nanoseconds: windows end on whole milliseconds, and timestamp keeps
// nothing below a microsecond.
const (
	summaryMark  = 1 * time.Nanosecond
	revisionMark = 2 * time.Nanosecond
)

func summaryTime(end time.Time, revised bool) time.Time {
	if revised {
		return end.Add(revisionMark)
	}
	return end.Add(summaryMark)
}

func markOf(t time.Time) time.Duration { return time.Duration(t.Nanosecond()) % time.Millisecond }

func isSummary(t time.Time) bool { return markOf(t) == summaryMark || isRevision(t) }

func isRevision(t time.Time) bool { return markOf(t) == revisionMark }

// summarized returns the last moment of the window whose summary has the time t.
func summarized(t time.Time) time.Time { return t.Add(-markOf(t) - time.Nanosecond) }
