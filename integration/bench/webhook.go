package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
)

// serveWebhook returns the address of a server in the benchmark's process, which has each body counted in the tally.
func serveWebhook(s *stage, count func(t *tally, body []byte)) string {
	t := s.tally
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.fail(err)
			return
		}
		count(t, body)
	}))
	s.onClose(server.Close)
	return server.Listener.Addr().String()
}

// webhook is a host that posts batches of maps.
type webhook struct{ sighost }

func (webhook) start(s *stage, w workload) (source, string, error) {
	w.Downstream = serveWebhook(s, func(t *tally, body []byte) { t.add(int64(bytes.Count(body, []byte("}"))), 0) })
	embedded, _, err := startEmbedded(s, w)
	return embedded, "", err
}

// timeAlarms publishes 200 readings a second at QoS 1. Each raises or clears an alarm, which is posted.
func timeAlarms(s *stage) (figures, error) {
	w := single(stampedReadings, notifyFlow, nil)
	w.watch = func(s *stage, broker string, _ *tally) error {
		w.Upstream = broker
		w.Downstream = serveWebhook(s, func(t *tally, stamp []byte) {
			t.time(lastNumber(stamp))
			t.add(1, 0)
		})
		_, err := startSubscriber(s, w, "--module", "http_client")
		return err
	}
	return steady(queueingMosquitto{limits: "set_tcp_nodelay true\n"}, w, 200, 10).only(p50, p99)(s)
}
