package main

import (
	"cmp"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/sighost/sighost/sdk/manage"
)

// median times something so many times, each on an empty stage.
func median(runs int, once func(*stage) (time.Duration, error)) measure {
	return func(s *stage) (figures, error) {
		times := make([]time.Duration, runs)
		for i := range times {
			err := s.open()
			if err == nil {
				times[i], err = once(s)
			}
			if err != nil {
				return nil, err
			}
		}
		return figures{p50: percentile(times, 50)}, nil
	}
}

func writeTicking(s *stage) error {
	return s.write(serviceFiles("project", serviceName, step{name: sourceName, kind: "simulator", properties: properties{"end": 9, "interval_ms": 1}}))
}

// awaitSignal connects as often as it takes for a new client to get a signal.
func awaitSignal(s *stage, address string) (err error) {
	t := new(tally)
	connected := s.eventually(patience, func() bool {
		err = connectViewers(s, sighost{}, single(ints, "", nil), address, t)
		return err == nil
	})
	if !connected || !s.eventually(patience, func() bool { return t.delivered.Load() > 0 }) {
		return cmp.Or(err, errors.New("no signal came"))
	}
	return nil
}

func timeFirstSignal(s *stage) (time.Duration, error) {
	if err := writeTicking(s); err != nil {
		return 0, err
	}
	began := time.Now()
	address, err := startSighost(s, "project")
	if err == nil {
		err = awaitSignal(s, address)
	}
	return time.Since(began), err
}

// timeRecovery kills the feed of a fresh host, because a second crash within 10 s backs off by design.
func timeRecovery(s *stage) (time.Duration, error) {
	if err := writeTicking(s); err != nil {
		return 0, err
	}
	address, err := startSighost(s, "project")
	if err != nil {
		return 0, err
	}
	c, err := s.connect(address)
	if err != nil {
		return 0, err
	}
	modules, err := c.Manage().Modules(s.ctx)
	i := slices.IndexFunc(modules, func(m manage.Module) bool { return m.Name == "signal_feed" && slices.Contains(s.pids(), m.PID) })
	if i < 0 {
		return 0, cmp.Or(err, errors.New("the feed is not running"))
	}
	began := time.Now()
	err = syscall.Kill(modules[i].PID, syscall.SIGKILL)
	if err == nil {
		err = awaitSignal(s, address)
	}
	return time.Since(began), err
}

// idleSteps spans several of the health checks, which come each second.
const idleSteps = 10

// idleHostCost measures a default host whose service is stopped.
func idleHostCost(s *stage) (figures, error) {
	f, err := idleMemory(sighost{}, 0)(s)
	if err != nil {
		return nil, err
	}
	f[cpuShare], err = s.shareOfCore(idleSteps)
	if err != nil {
		return nil, err
	}
	f[ownMemory], err = ownBytes(s.pids())
	return f, err
}

// idleConnections gives the whole system's memory for each, and what each adds to a system without any.
func idleConnections(sys system) measure {
	const clients = 10_000
	return func(s *stage) (figures, error) {
		empty, err := idleMemory(sys, 0)(s)
		if err != nil {
			return nil, err
		}
		full, err := idleMemory(sys, clients)(s)
		return figures{perConnection: full[memory] / clients, addedByEach: (full[memory] - empty[memory]) / clients}, err
	}
}

// idleMemory measures a system whose clients, if it has any, are subscribed to a silent terminal.
func idleMemory(sys system, clients int) measure {
	return func(s *stage) (figures, error) {
		t := &trials{stage: s, system: sys, workload: workload{Clients: clients, Shape: ints}}
		if err := t.start(); err != nil {
			return nil, err
		}
		s.sleep(3 * s.step)
		s.nameProcesses()
		pss, err := pssBytes(s.pids())
		return figures{memory: pss}, cmp.Or(err, t.tally.verify(0))
	}
}
