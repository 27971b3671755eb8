package main

import (
	"net/http"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

func (a api) metrics(w http.ResponseWriter, r *http.Request) {
	metrics, err := a.host.Metrics(r.Context())
	registry := prometheus.NewRegistry()
	if err == nil {
		err = registry.Register(collector(metrics))
	}
	if err != nil {
		fault.Write(w, err)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		// One module's malformed metric must not cost the rest.
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      a.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}).ServeHTTP(w, r)
}

// collector is one scrape's metrics.
type collector []manage.Metric

// Describe names nothing, because modules bring their own metrics.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, m := range c {
		kind := prometheus.GaugeValue
		if m.Counter {
			kind = prometheus.CounterValue
		}
		description := prometheus.NewDesc(m.Name, m.Help, nil, m.Labels)
		metric, err := prometheus.NewConstMetric(description, kind, m.Value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(description, err)
		}
		out <- metric
	}
}
