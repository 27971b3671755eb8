package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"
)

// errOverload marks a rate that a system did not carry.
var errOverload = errors.New("overloaded")

// trials offers a workload to a system, one rate at a time.
type trials struct {
	*stage
	system   system
	workload workload

	source  source // nil while the system is not running
	address string
	total   int64 // signals since the start
	// lag is how long after its order's end the last signal arrived. round is that lag without any
	// backlog: writing once to each of thousands of clients takes time at any rate.
	lag, round time.Duration
}

// start begins with fresh processes and connections.
func (t *trials) start() error {
	err := t.open()
	if err == nil && t.workload.TLS {
		err = t.writeCertificate()
	}
	if err != nil {
		return err
	}
	t.tally, t.total = newTally(t.workload), 0
	t.source, t.address, err = t.system.start(t.stage, t.workload)
	switch {
	case err != nil || t.address == "":
		return err
	case t.workload.watch != nil:
		return t.workload.watch(t.stage, t.address, t.tally)
	default:
		return connectViewers(t.stage, t.system, t.workload, t.address, t.tally)
	}
}

// try offers a rate, or with 0 a flood, for so many steps. After an overload the system is started
// afresh and warmed up, so that no backlog, lost client or swollen heap is carried over.
func (t *trials) try(rate float64, steps int) (f figures, err error) {
	length := t.step * time.Duration(steps)
	if t.source == nil {
		err = t.start()
		if err == nil {
			err = t.warmUp(orderFor(cmp.Or(rate/2, t.gentleRate()), min(length/4, time.Second/4)))
		}
	}
	if err == nil {
		t.nameProcesses()
		lag := min(length/10, time.Second/4) + 4*t.round
		if rate == 0 {
			lag += drainLimit
		}
		f, err = t.offer(orderFor(rate, length), lag)
		if err == nil && f[deliveryRate] == 0 {
			err = errors.New("nothing was delivered; -step is too short")
		}
	}
	if err != nil {
		t.source = nil
	}
	if t.verbose {
		fmt.Fprintf(os.Stderr, "  at %s/s: %s\n", formatCount(rate), result{rounds: []figures{f}, err: err}.summary())
	}
	return f, err
}

// warmUp also times a round.
func (t *trials) warmUp(o order) error {
	_, err := t.offer(o, drainLimit)
	if err == nil {
		_, err = t.offer(orderFor(1000, 3*time.Millisecond), drainLimit)
	}
	t.round = t.lag
	return err
}

// drainLimit is how long the backlog of a flood or a warm-up may take to arrive.
const drainLimit = 2 * time.Second

// gentleRate is a load that takes a small part of a core.
func (t *trials) gentleRate() float64 {
	if t.workload.Keys > 0 {
		return 20_000
	}
	fanOut := float64(t.workload.Clients)
	return 400_000 / (fanOut * (1 + float64(t.workload.valueBytes())/200))
}

// offer fails unless every client has every signal within lag of the order's end. Rates are taken
// over the time until then, so a buffer gains nothing.
func (t *trials) offer(o order, lag time.Duration) (figures, error) {
	pids, before := t.pids(), t.total
	t.tally.takeDelays()
	var began time.Time
	var cpuBefore time.Duration
	total, err := t.source.emit(o, func() {
		cpuBefore, _ = cpuTime(pids) // A process that has gone is reported at the end.
		began = time.Now()
	})
	t.total = total
	if err != nil {
		return nil, err
	}
	due, end := t.workload.deliveries(t.total), began.Add(o.length)
	t.eventually(time.Until(end.Add(lag)), func() bool {
		return t.tally.delivered.Load() >= due || t.tally.dropped.Load() > 0 || t.tally.broken.Load() != nil
	})
	t.lag = time.Since(end)
	elapsed := time.Since(began).Seconds()
	signals, delivered := float64(t.total-before), float64(due-t.workload.deliveries(before))
	if err := cmp.Or(t.ctx.Err(), t.tally.verify(due)); err != nil {
		return nil, err
	}
	cpuAfter, cpuErr := cpuTime(pids)
	pss, pssErr := pssBytes(pids)
	f := figures{
		signalRate: signals / elapsed, deliveryRate: delivered / elapsed,
		cpuPerDelivery: (cpuAfter - cpuBefore).Seconds() / delivered, memory: pss,
		cpuPerSignal: (cpuAfter - cpuBefore).Seconds() / signals,
	}
	if t.tally.audit != nil {
		if err := t.tally.audit(t.total); err != nil {
			return nil, err
		}
	}
	if delays := t.tally.takeDelays(); len(delays) > 0 {
		f[p50], f[p99] = percentile(delays, 50), percentile(delays, 99)
	}
	return f, cmp.Or(cpuErr, pssErr)
}

// verify says why the clients do not have exactly what is due.
func (t *tally) verify(due int64) error {
	switch delivered, dropped, broken := t.delivered.Load(), t.dropped.Load(), t.broken.Load(); {
	case t.wrong.Load() != nil:
		return *t.wrong.Load()
	case broken != nil:
		return fmt.Errorf("%w: a client was cut off: %w", errOverload, *broken)
	case dropped > 0:
		return fmt.Errorf("%w: %d dropped", errOverload, dropped)
	case delivered < due:
		return fmt.Errorf("%w: %d of %d did not arrive in time", errOverload, due-delivered, due)
	case delivered > due:
		return fmt.Errorf("%d arrived where %d were due", delivered, due)
	default:
		return nil
	}
}
