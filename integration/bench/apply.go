package main

import (
	"fmt"
	"syscall"
	"time"
)

// settleTime is the age from which a host trusts a file's time, and no longer reads it for each apply.
const settleTime = 2100 * time.Millisecond

// writeServices writes a project of so many services, each of ten instances.
func writeServices(s *stage, count int) error {
	for service := range count {
		steps := make([]step, 10)
		for i := range steps {
			steps[i] = filter(fmt.Sprintf("s%d_%d", service, i), "input > 0")
		}
		if err := s.write(serviceFiles("project", fmt.Sprint("s", service), steps...)); err != nil {
			return err
		}
	}
	return nil
}

// writeBusyService writes a service that tests 100,000 signals a second against a limit.
func writeBusyService(s *stage, limit int) error {
	return s.write(oneFileService(
		step{name: sourceName, kind: "simulator", properties: properties{"end": typical, "interval_ms": 1, "count": 100}},
		step{name: "check", kind: "filter", properties: properties{"condition": fmt.Sprint("input > ", limit)}, output: "true"},
		step{name: "count", kind: "counter"}))
}

// timeApplies edits the file of one service in a large project, again and again, and applies each edit.
func timeApplies(s *stage) (figures, error) {
	if err := writeServices(s, 999); err != nil {
		return nil, err
	}
	if err := writeBusyService(s, 0); err != nil {
		return nil, err
	}
	syscall.Sync()
	s.sleep(settleTime)
	address, err := startSighost(s, "project")
	if err != nil {
		return nil, err
	}
	c, err := s.connect(address)
	if err != nil {
		return nil, err
	}
	times, holds := make([]time.Duration, 9), make([]time.Duration, 9)
	for i := range times {
		if err := writeBusyService(s, i+1); err != nil {
			return nil, err
		}
		began := time.Now()
		if _, err := c.Manage().ApplyService(s.ctx, serviceName, false); err != nil {
			return nil, err
		}
		times[i] = time.Since(began)
		holds[i], err = awaitHold(s.counted[0])
		if err != nil {
			return nil, err
		}
	}
	return figures{p50: percentile(times, 50), longestHold: percentile(holds, 100)}, nil
}

// awaitHold reads from a host's log how long an apply with one change has held the signals.
func awaitHold(host *process) (time.Duration, error) {
	held, err := host.await(`service applied.* changes=1 held="?([^\s"]+)`, patience)
	if err != nil {
		return 0, err
	}
	return time.ParseDuration(held)
}
