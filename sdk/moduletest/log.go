package moduletest

import (
	"strconv"
	"strings"
	"sync"
)

// Log returns what the host and its modules have logged.
func (h *Host) Log() string { return h.log.String() }

// WaitForLog waits until the log holds the text.
func (h *Host) WaitForLog(text string) {
	h.t.Helper()
	Eventually(h.t, "the log to hold "+strconv.Quote(text), func() bool { return strings.Contains(h.Log(), text) })
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) excerpt() string {
	const half = 8 << 10
	text := b.String()
	if len(text) <= 2*half {
		return text
	}
	return text[:half] + "\n[…]\n" + text[len(text)-half:]
}
