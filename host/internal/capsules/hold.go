package capsules

import (
	"time"

	"github.com/sighost/sighost/sdk/value"
)

// held weighs the numbers of one window by how long each of them was the latest.
type held struct {
	first  value.Value // the number with which the window began
	latest value.Value
	until  time.Time // the time up to which area and length count
	length time.Duration
	area   float64 // the sum of numbers times seconds, times sumScale
}

func newHeld(number value.Value, from time.Time) *held {
	return &held{first: number, latest: number, until: from}
}

// advance counts the latest number up to t.
func (h *held) advance(t time.Time) {
	elapsed := t.Sub(h.until)
	if elapsed <= 0 {
		return
	}
	number, _ := h.latest.AsNumber()
	h.area += number * sumScale * elapsed.Seconds()
	h.length += elapsed
	h.until = t
}

// summarize returns the min, max and mean of a window in which those numbers arrived.
func (h *held) summarize(arrived statistics) (lowest, highest value.Value, mean float64) {
	arrived.add(h.first)
	if h.length == 0 {
		return arrived.min, arrived.max, arrived.mean()
	}
	return arrived.min, arrived.max, arrived.clamp(h.area / h.length.Seconds() / sumScale)
}

func (h *held) save() value.Value {
	return value.MapOf(
		value.Pair("first", h.first), value.Pair("latest", h.latest), value.Pair("length_ns", value.Int(int64(h.length))),
		value.Pair("scaled_area", value.Double(h.area)), value.Pair("until", savedTime(h.until)),
	)
}

func restoreHeld(saved value.Value) (*held, error) {
	r := stateReader{state: saved}
	h := &held{
		first: r.numeric("first"), latest: r.numeric("latest"), until: r.time("until"),
		length: time.Duration(r.int("length_ns")), area: r.number("scaled_area"),
	}
	return h, r.err
}
