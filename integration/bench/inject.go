package main

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sighost/sighost/sdk/terminal"
)

// entry is the input at which signals are injected.
var entry = terminal.Ref{Service: serviceName, Instance: sourceName, Terminal: terminal.Default}

// injectSingly has 8 clients send to a counter, each as soon as its last signal is committed.
func injectSingly(s *stage) (figures, error) {
	if err := s.write(oneFileService(step{name: sourceName, kind: "counter"})); err != nil {
		return nil, err
	}
	address, err := startSighost(s, "project")
	if err != nil {
		return nil, err
	}
	times := make([][]time.Duration, 8)
	var group errgroup.Group
	began := time.Now()
	for i := range times {
		c, err := s.connect(address)
		if err != nil {
			return nil, err
		}
		group.Go(func() (err error) {
			for err == nil && time.Since(began) < 3*s.step {
				sent := time.Now()
				_, err = c.Send(s.ctx, entry, strings.NewReader("1"))
				times[i] = append(times[i], time.Since(sent))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	all := slices.Concat(times...)
	return figures{signalRate: float64(len(all)) / time.Since(began).Seconds(), p50: percentile(all, 50), p99: percentile(all, 99)}, nil
}
