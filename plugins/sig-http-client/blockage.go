package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sighost/sighost/plugins/internal/sink"
)

const (
	// patience is how long a signal is refused before later ones are tried.
	patience = 30 * time.Second
	// fewTries takes its place for a signal that has already waited behind one that was given up. Else
	// each signal of a key that the server cannot take would hold up the rest anew.
	fewTries = 5
	// maxProbes is how many later signals are tried between two pauses.
	maxProbes = 8
)

// addressStatuses may be about the URL or the headers that one signal has filled in.
var addressStatuses = []int{
	http.StatusForbidden, http.StatusNotFound, http.StatusGone, http.StatusRequestURITooLong, http.StatusRequestHeaderFieldsTooLarge,
}

// blockage is the oldest signal, while it keeps getting an answer that may be about itself, or about the
// server. Only a later signal that is taken tells which.
type blockage struct {
	id     string
	status int
	since  time.Time
	tries  int
	probed int // the place in the backlog of the signal that was tried last
}

// getPast follows each failure of the oldest item, whose request is r. So a server that comes back nearly
// always gets that one first.
func (s *sender) getPast(life context.Context, items []sink.Item, r request, failure result) (outcomes []error) {
	ofAddress := slices.Contains(addressStatuses, failure.status)
	if !ofAddress && failure.status != http.StatusInternalServerError {
		s.blockage = blockage{}
		return nil
	}
	b := &s.blockage
	if b.id != items[0].ID || b.status != failure.status {
		*b = blockage{id: items[0].ID, status: failure.status, since: time.Now()}
	}
	b.tries++
	hasWaited := items[0].Queued.Before(s.passedAt)
	isDue := time.Since(b.since) >= patience || (hasWaited && b.tries >= fewTries)
	if !isDue {
		return nil
	}
	if ofAddress {
		return s.probe(life, items, r.address)
	}
	return s.probe(life, items, nil)
}

// probe tries the next few of the later items, but none with the address that is known to fail.
func (s *sender) probe(life context.Context, items []sink.Item, failing []byte) (outcomes []error) {
	b := &s.blockage
	for probes := 0; probes < maxProbes; {
		b.probed++
		if b.probed >= len(items) {
			b.probed = 0
			return nil
		}
		later := items[b.probed : b.probed+1]
		r, covered := s.nextRequest(later)
		if covered[0] != nil || bytes.Equal(r.address, failing) {
			continue
		}
		if !s.maySend(life, later) {
			return nil
		}
		probes++
		result := s.attempt(life, r)
		if result.err == nil {
			return s.lastTry(life, items[:b.probed])
		}
		if result.status != b.status && !result.isFinal() {
			return nil
		}
	}
	return nil
}

// lastTry is for the items before one that was taken. That one has an outcome only if all of them are
// given up. Otherwise it comes again in its turn, so that the newest comes last.
func (s *sender) lastTry(life context.Context, earlier []sink.Item) (outcomes []error) {
	status := s.blockage.status
	s.moveOn()
	for i := range earlier {
		if !s.maySend(life, earlier[i:i+1]) {
			return outcomes
		}
		r, covered := s.nextRequest(earlier[i : i+1])
		if covered[0] != nil {
			outcomes = append(outcomes, covered[0])
			continue
		}
		result := s.attempt(life, r)
		if result.err == nil {
			return append(outcomes, nil)
		}
		if result.status != status && !result.isFinal() {
			return outcomes
		}
		s.passedAt = time.Now()
		outcomes = append(outcomes, fmt.Errorf("%w (it is given up, since a later signal was taken)", result.err))
	}
	return append(outcomes, nil)
}
