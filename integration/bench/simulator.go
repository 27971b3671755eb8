package main

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"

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
	total, err := scrape(s.stage, s.client.URL(), "sighost_service_signals_total")
	return int64(total), err
}

// scrape returns the first figure of a name from a host's /metrics.
func scrape(s *stage, url, name string) (float64, error) {
	fetcher := http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: s.trust, DisableKeepAlives: true}}
	response, err := fetcher.Get(url + "/metrics")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var page strings.Builder
	if _, err := io.Copy(&page, response.Body); err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (\S+)$`).FindStringSubmatch(page.String())
	if match == nil {
		return 0, fmt.Errorf("/metrics (%s) has no %s", response.Status, name)
	}
	return strconv.ParseFloat(match[1], 64)
}
