package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	progressInterval = 100 * time.Millisecond
	clearLine        = "\r\x1b[K"
)

// progress shows on stderr how much of a file has been read.
type progress struct {
	file io.Reader
	size int64 // 0 for a pipe

	mu      sync.Mutex // The HTTP client may still be reading when the answer has come.
	shown   bool
	read    int64
	shownAt time.Time
}

func (p *progress) Read(buffer []byte) (int, error) {
	n, err := p.file.Read(buffer)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.read += int64(n)
	if p.shown && time.Since(p.shownAt) >= progressInterval {
		p.shownAt = time.Now()
		line := fmt.Sprintf("sending: %.1f MB", float64(p.read)/1e6)
		if p.size >= p.read && p.size > 0 {
			line += fmt.Sprintf(" of %.1f MB (%d%%)", float64(p.size)/1e6, 100*p.read/p.size)
		}
		fmt.Fprint(os.Stderr, clearLine, line)
	}
	return n, err
}

func (p *progress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		fmt.Fprint(os.Stderr, clearLine)
	}
	p.shown = false
}
