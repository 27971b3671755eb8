package main

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

const (
	pollConnections = 16
	answerFile      = "answer.json"
)

// startBuffered runs a host with one message in its long-poll buffer, and fetches that.
func startBuffered(s *stage) (address string, poll request, message answer, err error) {
	address, err = startRelay(s, "--module", "long_poll")
	if err != nil {
		return address, poll, message, err
	}
	r, err := s.dial(address)
	if err != nil {
		return address, poll, message, err
	}
	path := "/signals/" + entry.String()
	next, err := r.do(request{http.MethodGet, path + "?LongPollingIdx=Next", "", http.StatusFound})
	if err == nil {
		_, err = r.do(injectOne(typical))
	}
	if err == nil {
		_, query, _ := strings.Cut(next.Header.Get("Location"), "?")
		poll = request{http.MethodGet, path + "?" + query, "", http.StatusOK}
		message, err = r.do(poll)
	}
	return address, poll, message, err
}

func pollBuffered(s *stage) (figures, error) {
	address, poll, _, err := startBuffered(s)
	if err != nil {
		return nil, err
	}
	return repeat(s, address, pollConnections, func(int) request { return poll })
}

// pollBare polls a net/http server that repeats sighost's answer, headers and all.
func pollBare(s *stage) (figures, error) {
	_, poll, message, err := startBuffered(s)
	if err == nil {
		err = s.open()
	}
	if err == nil {
		err = s.write(map[string]string{answerFile: asJSON(message)})
	}
	if err != nil {
		return nil, err
	}
	_, address, err := s.playServer("http", workload{})
	if err != nil {
		return nil, err
	}
	return repeat(s, address, pollConnections, func(int) request { return poll })
}

func playHTTP(p part) error {
	var message answer
	saved, err := os.ReadFile(filepath.Join(p.Dir, answerFile))
	if err == nil {
		err = json.Unmarshal(saved, &message)
	}
	if err == nil {
		err = p.serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), message.Header)
			_, _ = w.Write(message.Body) // The client reports a failure.
		}))
	}
	if err == nil {
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return err
}
