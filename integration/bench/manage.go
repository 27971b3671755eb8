package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// writeServices writes a project of so many services, each of ten instances with configurations of their own.
func writeServices(s *stage, count int) error {
	for service := range count {
		steps := make([]step, 10)
		for i := range steps {
			steps[i] = step{name: fmt.Sprintf("s%d_%d", service, i), kind: "filter", properties: properties{"condition": "input > 0"}, output: "true"}
		}
		if err := s.write(serviceFiles("project", fmt.Sprint("s", service), steps...)); err != nil {
			return err
		}
	}
	return nil
}

// requests measures the management API on a project of so many services.
func requests(services, connections int, nth func(int) request) measure {
	return func(s *stage) (figures, error) {
		if err := writeServices(s, services); err != nil {
			return nil, err
		}
		syscall.Sync() // Or an edit's fsync could pay for the writing of the project.
		address, err := startSighost(s, "project")
		if err != nil {
			return nil, err
		}
		return repeat(s, address, connections, nth)
	}
}

func readService(int) request { return request{http.MethodGet, "/services/s0", "", http.StatusOK} }

func editConfiguration(n int) request {
	return request{http.MethodPatch, "/configurations/s0_0", fmt.Sprintf(`{"attr_value":{"condition":"input > %d"}}`, n), http.StatusOK}
}

// entry is the input at which signals are injected.
var entry = terminal.Ref{Service: serviceName, Instance: sourceName, Terminal: capsule.Default}

func injectOne(n int) request {
	path := fmt.Sprintf("/services/%s/instances/%s/inputs/%s", entry.Service, entry.Instance, entry.Terminal)
	return request{http.MethodPost, path, fmt.Sprint(n), http.StatusAccepted}
}

// startRelay runs a host whose entry leads to a counter.
func startRelay(s *stage, flags ...string) (string, error) {
	files := serviceFiles("project", serviceName, step{name: sourceName, kind: "relay"}, step{name: "count", kind: "counter"})
	if err := s.write(files); err != nil {
		return "", err
	}
	return startSighost(s, "project", flags...)
}

func injectSingly(s *stage) (figures, error) {
	address, err := startRelay(s)
	if err != nil {
		return nil, err
	}
	return repeat(s, address, 8, injectOne)
}

func injectStream(s *stage) (figures, error) {
	address, err := startRelay(s)
	if err != nil {
		return nil, err
	}
	c, err := s.connect(address)
	if err != nil {
		return nil, err
	}
	s.nameProcesses()
	began := time.Now()
	lines := &timedLines{end: began.Add(requestSteps * s.step)}
	accepted, err := c.Send(s.ctx, entry, lines)
	if err == nil && accepted != lines.count {
		err = fmt.Errorf("%d of %d signals were accepted", accepted, lines.count)
	}
	return figures{signalRate: float64(accepted) / time.Since(began).Seconds()}, err
}

// timedLines is JSON Lines of ints, until its time is up.
type timedLines struct {
	end   time.Time
	block strings.Reader
	count int
}

const blockLines = 4096

var lineBlock = strings.Repeat(fmt.Sprintln(typical), blockLines)

func (l *timedLines) Read(into []byte) (int, error) {
	if l.block.Len() == 0 {
		if time.Now().After(l.end) {
			return 0, io.EOF
		}
		l.block.Reset(lineBlock)
		l.count += blockLines
	}
	return l.block.Read(into)
}
