package main

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// tally is what all of a workload's clients have seen.
type tally struct {
	delivered, dropped atomic.Int64
	broken, wrong      atomic.Pointer[error]

	// want, if set, is what each message must contain.
	want []byte
	// audit, if set, checks after each step what else the system owes for so many signals.
	audit func(signals int64) error

	// delayOf, if set, turns each value into microseconds.
	delayOf func(value int64) int64
	mu      sync.Mutex
	delays  []time.Duration
}

func newTally(w workload) *tally {
	t := new(tally)
	switch {
	case w.Keys > 0:
		t.want = []byte(warmResult)
	case w.Shape == stamps || w.Shape == stampedReadings:
		t.delayOf = func(stamp int64) int64 { return monotonicMicros() - stamp }
	}
	return t
}

func (t *tally) add(delivered, dropped int64) {
	t.delivered.Add(delivered)
	if dropped > 0 {
		t.dropped.Add(dropped)
	}
}

// inspect notes a message that is not what is wanted.
func (t *tally) inspect(message []byte) {
	if !bytes.Contains(message, t.want) {
		err := fmt.Errorf("a message lacks %s: %.200s", t.want, message)
		t.wrong.CompareAndSwap(nil, &err)
	}
}

// fail notes that a client has ended.
func (t *tally) fail(err error) { t.broken.CompareAndSwap(nil, &err) }

// time notes the delay that a value shows.
func (t *tally) time(value int64) {
	delay := time.Duration(t.delayOf(value)) * time.Microsecond
	t.mu.Lock()
	defer t.mu.Unlock()
	t.delays = append(t.delays, delay)
}

func (t *tally) takeDelays() (delays []time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delays, t.delays = t.delays, nil
	return delays
}

// lastNumber reads the last run of digits.
func lastNumber(text []byte) (number int64) {
	for i, place := len(text)-1, int64(1); i >= 0; i-- {
		if digit := text[i] - '0'; digit <= 9 {
			number, place = number+int64(digit)*place, place*10
		} else if place > 1 {
			break
		}
	}
	return number
}

// percentile returns, in seconds, the least sample that percent of them do not exceed. It sorts them.
func percentile(samples []time.Duration, percent int) float64 {
	slices.Sort(samples)
	return samples[(len(samples)*percent+99)/100-1].Seconds()
}
