package main

import (
	"fmt"
	"syscall"
	"time"
)

// keyedSteps spans several snapshots of kept state, which come twice a second.
const keyedSteps = 5

func keyed(keys int64) workload {
	return workload{Clients: 1, Terminals: 1, Shape: samples, Keys: keys, Flow: alarmFlow}
}

// keyedHost is an embedded host whose alarm has seen every key.
type keyedHost struct {
	*trials
	process *process
	// started is how long its start took, and emptyHeap its heap before the first key.
	started   time.Duration
	emptyHeap float64
}

func startKeyed(s *stage, w workload) (*keyedHost, error) {
	h := &keyedHost{trials: &trials{stage: s, system: sighost{}, workload: w}}
	began := time.Now()
	if err := h.start(); err != nil {
		return nil, err
	}
	h.started, h.process = time.Since(began), s.counted[0]
	var err error
	h.emptyHeap, _, err = h.probe()
	for err == nil && h.total < w.Keys {
		_, err = h.offer(orderFor(0, s.step/4), drainLimit)
	}
	return h, err
}

// probe is the other side of [withProbe].
func (h *keyedHost) probe() (heap float64, longest time.Duration, err error) {
	if err := syscall.Kill(h.process.pid, syscall.SIGUSR2); err != nil {
		return 0, 0, err
	}
	answer, err := h.process.await(`^probe (.*)`, patience)
	if err != nil {
		return 0, 0, err
	}
	_, err = fmt.Sscan(answer, &heap, &longest)
	return heap, longest, err
}

func (h *keyedHost) flood() (figures, error) {
	if _, _, err := h.probe(); err != nil {
		return nil, err
	}
	f, err := h.try(h.rate, keyedSteps)
	if err != nil {
		return nil, err
	}
	heap, longest, err := h.probe()
	f[heapPerKey] = (heap - h.emptyHeap) / float64(h.workload.Keys)
	f[longestHold] = longest.Seconds()
	return f, err
}

// restart returns how long a start takes with the state that has been kept.
func (h *keyedHost) restart() (time.Duration, error) {
	h.process.input.Close()
	if _, err := h.process.await("^stopped$", patience); err != nil {
		return 0, err
	}
	h.counted = nil
	began := time.Now()
	_, address, err := h.playServer("host", h.workload)
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	c, err := h.connect(address)
	if err != nil {
		return 0, err
	}
	state, err := c.Manage().InstanceState(h.ctx, serviceName, alarmName, "")
	if err == nil && int64(state.KeyCount) != h.workload.Keys {
		err = fmt.Errorf("%d of %d keys were kept", state.KeyCount, h.workload.Keys)
	}
	return took, err
}

// floodKeys measures a keyed alarm under a flood.
func floodKeys(w workload) measure {
	return func(s *stage) (figures, error) {
		h, err := startKeyed(s, w)
		if err != nil {
			return nil, err
		}
		return h.flood()
	}
}

// keepKeys goes on to what those keys cost while they are idle, and at the next start.
func keepKeys(w workload) measure {
	return func(s *stage) (figures, error) {
		h, err := startKeyed(s, w)
		if err != nil {
			return nil, err
		}
		f, err := h.flood()
		if err != nil {
			return nil, err
		}
		s.sleep(4 * s.step) // The last changes are written.
		f[cpuShare], err = s.shareOfCore(idleSteps)
		if err != nil {
			return nil, err
		}
		took, err := h.restart()
		f[addedStart] = (took - h.started).Seconds()
		return f, err
	}
}
