package main

import (
	"fmt"
	"syscall"
	"time"
)

// keyedSteps spans several commits, which come twice a second.
const keyedSteps = 6

// floodKeys measures an embedded host whose alarm has seen every key.
func floodKeys(keys int64) measure {
	return func(s *stage) (figures, error) {
		t := &trials{stage: s, system: sighost{}, workload: workload{Clients: 1, Shape: samples, Keys: keys, Flow: alarmFlow}}
		if err := t.start(); err != nil {
			return nil, err
		}
		host := s.counted[0]
		emptyHeap, _, err := probe(host)
		for err == nil && t.total < keys {
			_, err = t.offer(orderFor(0, s.step/4), drainLimit)
		}
		if err != nil {
			return nil, err
		}
		if _, _, err := probe(host); err != nil { // The holds so far do not count.
			return nil, err
		}
		f, err := t.try(s.rate, keyedSteps)
		if err != nil {
			return nil, err
		}
		s.sleep(time.Second) // The last changes are committed.
		heap, longest, err := probe(host)
		f[heapPerKey], f[longestHold] = (heap-emptyHeap)/float64(keys), longest.Seconds()
		return f, err
	}
}

// probe is the other side of [withProbe].
func probe(host *process) (heap float64, longest time.Duration, err error) {
	if err := syscall.Kill(host.pid, syscall.SIGUSR2); err != nil {
		return 0, 0, err
	}
	answer, err := host.await(`^probe (.*)`, patience)
	if err != nil {
		return 0, 0, err
	}
	_, err = fmt.Sscan(answer, &heap, &longest)
	return heap, longest, err
}
