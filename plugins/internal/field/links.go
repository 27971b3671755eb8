package field

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/base/backoff"
	"github.com/sighost/sighost/sdk/module"
)

// Links holds how each device was last found, for the log and the module's status. Any goroutine may use it.
type Links struct {
	log hclog.Logger

	mu     sync.Mutex
	causes map[string]error // by the device's name; nil while it is connected
}

// DeclareLinks gives a module its status.
func DeclareLinks(m *module.Module) *Links {
	l := &Links{log: m.Log(), causes: map[string]error{}}
	m.Status(l.status)
	return l
}

// Set records a connection, or why there is none. Only a change between the two is logged.
func (l *Links) Set(name string, cause error) {
	l.mu.Lock()
	before, known := l.causes[name]
	l.causes[name] = cause
	l.mu.Unlock()
	switch {
	case known && (before == nil) == (cause == nil):
	case cause == nil:
		l.log.Info("connected", "to", name)
	default:
		l.log.Warn("not connected; retrying", "to", name, "error", cause)
	}
}

func (l *Links) status() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(l.causes)) {
		state := "connected"
		if cause := l.causes[name]; cause != nil {
			state = cause.Error()
		}
		parts = append(parts, name+": "+state)
	}
	return strings.Join(parts, "; ")
}

// Backoff is the wait after that many failures in a row: from about 0.1 s up to 5 s, with jitter.
func Backoff(failures int) time.Duration {
	return backoff.Wait(100*time.Millisecond, 5*time.Second, failures)
}
