package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"
)

// source makes a system's signals.
type source interface {
	// emit carries out the order, and returns how many signals the source has made since its start.
	// It calls begin when its preparations, which are not measured, are over.
	emit(o order, begin func()) (total int64, err error)
}

// order asks for count signals each interval. An interval of 0 is a flood.
type order struct {
	count            int64
	interval, length time.Duration
}

// orderFor finds the shortest whole-millisecond interval that comes within 2% of a rate, since those
// are the simulator's terms. Rate 0 is a flood.
func orderFor(rate float64, length time.Duration) order {
	if rate == 0 {
		return order{count: math.MaxInt32, length: length}
	}
	for interval := time.Millisecond; ; interval += time.Millisecond {
		exact := rate * interval.Seconds()
		if count := math.Round(exact); math.Abs(count-exact) <= exact/50 {
			return order{int64(count), interval, length}
		}
	}
}

// emit gives the order to a process that obeys.
func (p *process) emit(o order, begin func()) (int64, error) {
	begin()
	fmt.Fprintln(p.input, o.count, o.interval.Microseconds(), o.length.Microseconds()) // If it has gone, await says so.
	total, err := p.await(`^emitted (\d+)`, o.length+drainLimit)
	if errors.Is(err, errSilent) {
		return 0, fmt.Errorf("%w: the source is held up", errOverload)
	}
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(total, 10, 64)
}

// sender makes signals first to first+count-1.
type sender func(first, count int64) error

// obey is a source's side of [process.emit]. It returns when its input ends.
func obey(slice int64, send sender) error {
	source := pacer{slice: slice, send: send}
	for {
		var count, interval, length int64
		_, err := fmt.Scanln(&count, &interval, &length)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		total, err := source.emit(order{count, time.Duration(interval) * time.Microsecond, time.Duration(length) * time.Microsecond}, func() {})
		if err != nil {
			return err
		}
		fmt.Println("emitted", total)
	}
}

// pacer is a source that sends at most slice signals at a time. It keeps the simulator's pace, and so
// skips a tick that is over 2 ms late.
type pacer struct {
	slice, total int64
	send         sender
}

func (p *pacer) emit(o order, begin func()) (int64, error) {
	begin()
	due := time.Now()
	for end := due.Add(o.length); time.Now().Before(end); {
		for left := o.count; left > 0 && time.Now().Before(end); {
			size := min(left, p.slice)
			if err := p.send(p.total, size); err != nil {
				return 0, err
			}
			p.total += size
			left -= size
		}
		due = due.Add(o.interval)
		if time.Since(due) > 2*time.Millisecond {
			due = time.Now()
		}
		time.Sleep(time.Until(due))
	}
	return p.total, nil
}

// topic is the peers' name for what sighost calls a terminal.
const topic = "t0"

// obeyEach is obey for a peer that publishes one message at a time. The payload is only lent.
func obeyEach(w workload, publish func(topic string, payload []byte) error) error {
	appendJSON := w.shape().json
	var payload []byte
	return obey(w.slice(), func(first, count int64) (err error) {
		for n := first; n < first+count && err == nil; n++ {
			payload = appendJSON(payload[:0], n)
			err = publish(topic, payload)
		}
		return err
	})
}
