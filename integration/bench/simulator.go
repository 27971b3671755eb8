package main

import (
	"math"
	"net/http"
	"regexp"
	"strconv"

	"github.com/sighost/sighost/sdk/client"
)

// simulator is the built-in source, driven over the management API.
type simulator struct {
	*stage
	client *client.Client
}

func startSimulator(s *stage, flags ...string) (source, string, error) {
	idle := step{name: sourceName, kind: "simulator", properties: properties{"end": math.MaxInt64, "interval_ms": 1}}
	if err := s.write(serviceFiles("project", serviceName, idle)); err != nil {
		return nil, "", err
	}
	address, err := startSighost(s, "project", append(flags, "--no-auto-start")...)
	if err != nil {
		return nil, "", err
	}
	c, err := s.connect(address)
	return simulator{s, c}, address, err
}

func (s simulator) emit(o order, begin func()) (int64, error) {
	patch := properties{"attr_value": properties{"count": min(o.count, 1e9), "interval_ms": max(o.interval.Milliseconds(), 1)}}
	if _, err := s.client.Manage().PatchConfiguration(s.ctx, sourceName, []byte(asJSON(patch)), ""); err != nil {
		return 0, err
	}
	begin()
	if _, err := s.client.Manage().StartService(s.ctx, serviceName); err != nil {
		return 0, err
	}
	s.sleep(o.length)
	if _, err := s.client.Manage().StopService(s.ctx, serviceName); err != nil {
		return 0, err
	}
	return int64(scrape(s.stage, s.client.URL()).of("sighost_service_signals_total")), nil
}

// metricsPage is a host's /metrics. One that could not be fetched is empty, and then no count agrees with it.
type metricsPage []byte

func scrape(s *stage, url string) metricsPage {
	fetcher := http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: s.trust, DisableKeepAlives: true}}
	page, _ := bodyOf(fetcher.Get(url + "/metrics"))
	return page
}

// of returns the first figure of a name, or 0.
func (p metricsPage) of(name string) float64 {
	match := regexp.MustCompile(`\n` + name + `(?:\{.*\})? (\S+)`).FindSubmatch(p)
	if match == nil {
		return 0
	}
	figure, _ := strconv.ParseFloat(string(match[1]), 64)
	return figure
}
