package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// patience is how long a start or an answer is waited for.
const patience = 30 * time.Second

// stage owns the files, processes and connections of one case.
type stage struct {
	options
	ctx context.Context
	dir string
	// section outlasts the cases of one section, and holds what they share.
	section *stage
	// trust is a client's TLS configuration, once there is a certificate.
	trust *tls.Config
	// tally is what has arrived at the far end of the system.
	tally *tally
	// earlier is the signal rate that the case reached in the round before, or 0.
	earlier float64
	// counted are the processes whose cost, with their descendants', is the system's.
	counted  []*process
	cleanups []func()
}

// open ends all that is on the stage, and begins with an empty one.
func (s *stage) open() error {
	s.close()
	dir, err := os.MkdirTemp("", "bench")
	s.dir = dir
	s.onClose(func() { os.RemoveAll(dir) })
	return err
}

func (s *stage) onClose(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *stage) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups, s.counted, s.trust = nil, nil, nil
}

func (s *stage) path(name string) string { return filepath.Join(s.dir, name) }

// write puts files on the stage: the text of each by its path.
func (s *stage) write(files map[string]string) error {
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// spawn starts a process of the system that is being measured.
func (s *stage) spawn(program string, args ...string) *process {
	p := s.launch(exec.Command(program, args...))
	s.counted = append(s.counted, p)
	return p
}

func asJSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (s *stage) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.ctx.Done():
	}
}

// eventually reports whether the condition came to hold in time.
func (s *stage) eventually(limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(time.Millisecond) {
		if s.ctx.Err() != nil || time.Now().After(deadline) {
			return condition()
		}
	}
	return true
}

// skipped is the error of a case that lacks an outside program.
type skipped string

func (s skipped) Error() string { return string(s) + " is not installed" }

// findTool returns the path of an outside program.
func findTool(name string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", skipped(name)
}
