package main

import (
	"runtime"
	"slices"
	"sync"
)

// A write has about this many bytes: fewer when many connections wait, since each whose client is
// slow then holds on to what is left of its write.
const (
	largeWrite = 256 << 10
	smallWrite = 64 << 10
	crowd      = 32
)

// writers write for all connections in turn, one for each processor, and never wait for a client.
// With a goroutine for each of thousands of connections, the one that takes signals from the host would
// run once in a round, and each write would carry only what that one message held.
type writers struct {
	mu      sync.Mutex
	waiting []*connection
	next    int
	running int
}

// schedule gives a connection one turn.
func (p *writers) schedule(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, c)
	if p.running < processors {
		p.running++
		go p.work()
	}
}

var processors = runtime.GOMAXPROCS(0)

func (p *writers) work() {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	for {
		c, maxBytes := p.take()
		if c == nil {
			return
		}
		size := c.writeOnce(w, maxBytes)
		if size >= smallWrite || maxBytes == smallWrite {
			runtime.Gosched() // Let the goroutine that takes signals from the host have its turn.
		}
	}
}

// take returns nil when the writer must end.
func (p *writers) take() (c *connection, maxBytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next*2 >= len(p.waiting) {
		p.waiting = slices.Delete(p.waiting, 0, p.next)
		p.next = 0
	}
	left := len(p.waiting) - p.next
	if left == 0 {
		p.running--
		return nil, 0
	}
	c = p.waiting[p.next]
	p.next++
	if left > crowd {
		return c, smallWrite
	}
	return c, largeWrite
}
