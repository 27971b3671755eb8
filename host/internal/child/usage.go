package child

import (
	"fmt"
	"time"
)

// Usage is what a process group takes of the machine.
type Usage struct {
	// Memory is in bytes, resident or swapped out, without the pages of programs and mapped files.
	Memory uint64
	// CPU is user and system time, with that of children that have ended.
	CPU time.Duration
}

// A process can fill memory at about fillRate bytes a second. So it is measured more often as it
// nears its limit, and an idle one far below it wakes the host less.
const (
	fillRate         = 1 << 30
	minCheckInterval = 20 * time.Millisecond
	maxCheckInterval = time.Second
)

// limitMemory kills the group once it is past its limit. It returns when the process has ended.
func (c *Child) limitMemory() {
	limit := c.command.MaxMemory
	for {
		used := UsageOf(c.pid)[c.pid].Memory
		if used > limit {
			c.mu.Lock()
			c.overrun = fmt.Sprintf("killed at %d MiB of memory, past its max_memory of %d MiB", used>>20, limit>>20)
			c.mu.Unlock()
			c.Kill()
			return
		}
		seconds := min(float64(limit-used)/fillRate, maxCheckInterval.Seconds())
		select {
		case <-time.After(max(time.Duration(seconds*float64(time.Second)), minCheckInterval)):
		case <-c.exited:
			return
		}
	}
}
