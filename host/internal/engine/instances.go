package engine

import (
	"sync"
)

// news tells any number of goroutines that something has changed.
type news struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits
}

// await returns a channel that the next announce closes.
func (n *news) await() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == nil {
		n.next = make(chan struct{})
	}
	return n.next
}

func (n *news) announce() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil {
		close(n.next)
		n.next = nil
	}
}

// Instances visits those of each service: the ones that it runs or is being changed to, or else the ones of
// its file. The channel is closed when a start, stop, apply or deletion may have changed them.
func (e *Engine) Instances(visit func(service, name, typeName string)) (changed <-chan struct{}) {
	changed = e.instancesChanged.await()
	for _, plan := range e.project.Services() {
		if r := e.running(plan.Name); r != nil {
			if arriving := r.arriving.Load(); arriving != nil {
				for _, node := range *arriving {
					visit(plan.Name, node.Name, node.Type.Name)
				}
				continue
			}
			plan = r.plan.Load()
		}
		for _, in := range plan.Instances {
			visit(plan.Name, in.Name, in.Type.Name)
		}
	}
	return changed
}
