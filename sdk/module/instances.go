package module

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const progressPoll = 10 * time.Millisecond

// instances are the capsules that the module is running.
type instances struct {
	mu       sync.Mutex
	running  map[*instance]struct{}
	stopping bool
	streams  sync.WaitGroup
}

func (set *instances) add(in *instance) bool {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.stopping {
		return false
	}
	if set.running == nil {
		set.running = map[*instance]struct{}{}
	}
	set.running[in] = struct{}{}
	set.streams.Add(1)
	return true
}

func (set *instances) remove(in *instance) {
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.running, in)
	set.streams.Done()
}

func (set *instances) list() []*instance {
	set.mu.Lock()
	defer set.mu.Unlock()
	return slices.Collect(maps.Keys(set.running))
}

// check waits until each instance has shown that it is idle, working, or waiting for the host.
func (set *instances) check(ctx context.Context) error {
	unproven := map[*instance]uint64{}
	for _, in := range set.list() {
		unproven[in], _ = in.graph.Progress()
	}
	for {
		for in, before := range unproven {
			progress, idle := in.graph.Progress()
			if idle || progress != before || in.outbox.isBlockedOrClosed() {
				delete(unproven, in)
			}
		}
		if len(unproven) == 0 {
			return nil
		}
		select {
		case <-time.After(progressPoll):
		case <-ctx.Done():
			return fmt.Errorf("%d capsule instances do not return from a call", len(unproven))
		}
	}
}

// stop waits for the host to end the instances, which loses nothing, and then ends those that are left.
func (set *instances) stop() {
	set.mu.Lock()
	set.stopping = true
	set.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		set.streams.Wait()
		close(ended)
	}()
	defer time.AfterFunc(instancesStopLimit, func() {
		for _, in := range set.list() {
			in.graph.KeepState() // The host goes on with it in the next process.
			go in.graph.Stop(instancesStopLimit)
		}
	}).Stop()
	select {
	case <-ended:
	case <-time.After(2 * instancesStopLimit):
	}
}
