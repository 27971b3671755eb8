package alarms

import (
	"slices"

	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// How much waits for an instance of notices that is stopped, held up, or within its group_ms.
const (
	maxChanges     = 250_000
	maxChangeBytes = 128 << 20
)

// reader is the place of an instance of notices among the list's changes.
type reader struct {
	// offset is as of the last cut of its service, and so of the same moment as what it has emitted.
	offset  int64
	notices *notices // nil while it does not run
}

func (e *edit) setOffset(s *service, instance string, offset int64) {
	if s.readers[instance] == nil {
		s.readers[instance] = new(reader)
	}
	s.readers[instance].offset = offset
	e.store(readerTable+s.name+"/"+instance, value.List(value.String(s.name), value.String(instance), value.Int(offset)))
}

func (e *edit) addReaders(s *service, nodes []flow.Node) {
	for _, node := range nodes {
		if node.Type.Name == plan.Notices && s.readers[node.Name] == nil {
			e.setOffset(s, node.Name, e.changes.end())
		}
	}
}

func (e *edit) dropReaders(s *service, nodes []flow.Node) {
	for instance := range s.readers {
		if !slices.ContainsFunc(nodes, func(node flow.Node) bool { return node.Name == instance && node.Type.Name == plan.Notices }) {
			delete(s.readers, instance)
			e.drop(readerTable + s.name + "/" + instance)
		}
	}
}

// trimChanges drops what all have read, and then the oldest beyond the bound.
func (l *List) trimChanges() {
	q := &l.changes
	if len(q.items) == 0 {
		return
	}
	needed := q.end()
	for _, s := range l.services {
		for _, r := range s.readers {
			needed = min(needed, r.offset)
		}
	}
	for q.first < needed || len(q.items) > maxChanges || q.bytes > maxChangeBytes {
		q.pop()
	}
}

func (l *List) wakeReaders() {
	for _, s := range l.services {
		for _, r := range s.readers {
			if r.notices != nil {
				r.notices.wake()
			}
		}
	}
}
