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
	figures, err := a.host.Metrics(r.Context())
	registry := prometheus.NewRegistry()
	if err == nil {
		err = registry.Register(collector(figures))
	}
	if err != nil {
		fault.Write(w, err)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		// One module's malformed figure must not cost the rest.
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      a.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}).ServeHTTP(w, r)
}

// collector is one scrape's figures.
type collector []manage.Metric

// Describe names nothing, because modules bring their own figures.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	for _, figure := range c {
		kind := prometheus.GaugeValue
		if figure.Counter {
			kind = prometheus.CounterValue
		}
		description := prometheus.NewDesc(figure.Name, figure.Help, nil, figure.Labels)
		metric, err := prometheus.NewConstMetric(description, kind, figure.Value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(description, err)
		}
		metrics <- metric
	}
}
