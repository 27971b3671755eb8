package main

import "sync"

// flag is a bool whose changes can be waited for.
type flag struct {
	mu      sync.Mutex
	value   bool
	changed chan struct{}
}

func (f *flag) get() (value bool, changed <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.value, f.changed
}

func (f *flag) set(value bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.value == value {
		return
	}
	if f.changed != nil {
		close(f.changed)
	}
	f.value, f.changed = value, make(chan struct{})
}
