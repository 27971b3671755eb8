package main

import (
	"net/http"
	"time"
)

// stallGuard gives each write to a client a time limit. The time between writes has none, so a held
// poll or a quiet stream goes on.
type stallGuard struct {
	http.ResponseWriter
	timeout time.Duration
}

func (g *stallGuard) Write(p []byte) (int, error) {
	g.arm()
	defer g.disarm()
	return g.ResponseWriter.Write(p)
}

func (g *stallGuard) FlushError() error {
	g.arm()
	defer g.disarm()
	return http.NewResponseController(g.ResponseWriter).Flush()
}

func (g *stallGuard) Unwrap() http.ResponseWriter { return g.ResponseWriter }

func (g *stallGuard) arm()    { g.setDeadline(time.Now().Add(g.timeout)) }
func (g *stallGuard) disarm() { g.setDeadline(time.Time{}) }

func (g *stallGuard) setDeadline(deadline time.Time) {
	// It fails only once the connection has gone, and then so does the write.
	_ = http.NewResponseController(g.ResponseWriter).SetWriteDeadline(deadline)
}
