package state

import (
	"slices"
	"sync"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/x/breather"
	"github.com/sighost/sighost/sdk/x/flow"
)

// slack is how much more than twice the state the file may hold before it is written anew.
const slack = 1 << 20

// Store keeps the state of services: in memory, and from each [Store.Flush] on in the folder.
// Any goroutine may use it.
type Store struct {
	// pendingMu is all that a service's goroutine waits for while it runs.
	pendingMu sync.Mutex
	pending   []record

	mu        sync.Mutex
	contents  contents
	unwritten []record // what the file lacks, unless it is to be written anew

	flushMu sync.Mutex
	file    file
}

// NewStore reads what the folder holds. A file that is damaged is set aside, and what can be read of
// it is used. After an error, or without a folder, the store is not [Store.Usable].
func NewStore(folder *Folder) (*Store, error) {
	s := &Store{file: file{folder: folder}}
	s.file.disabled.Store(folder == nil || folder.Problem() != nil)
	if folder == nil || !folder.held() {
		return s, nil
	}
	err := s.file.load(func(r record) { s.contents.apply(r) })
	return s, err
}

// Usable reports whether what is put will reach the disk, if need be once there is room again.
func (s *Store) Usable() bool { return !s.file.disabled.Load() }

// Put takes a change of an instance's state, and keeps its parts. It does not wait for the disk.
func (s *Store) Put(service string, snapshot flow.Snapshot) {
	r := record{service: service, instance: snapshot.Node.Name, lineage: snapshot.Node.Lineage(), parts: snapshot.Parts}
	if snapshot.Whole {
		r.kind = replaceInstance
	}
	s.add(r)
}

// Drop forgets a service's state.
func (s *Store) Drop(service string) { s.add(record{kind: dropService, service: service}) }

func (s *Store) add(r record) {
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	s.pending = append(s.pending, r)
}

// catchUp takes in what is pending. It needs mu.
func (s *Store) catchUp() {
	s.pendingMu.Lock()
	pending := s.pending
	s.pending = nil
	s.pendingMu.Unlock()
	var pace breather.Breather
	for _, r := range pending {
		s.apply(r)
		pace.Step()
	}
}

func (s *Store) apply(r record) {
	effect, changed := s.contents.apply(r)
	if changed {
		s.unwritten = append(s.unwritten, effect)
	}
}

// Services lists those that have state.
func (s *Store) Services() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	names := make([]string, 0, len(s.contents.services))
	for name := range s.contents.services {
		names = append(names, name)
	}
	return names
}

// Parts returns an instance's state, in no order.
func (s *Store) Parts(service, instance string) []capsule.Part {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	if in := s.contents.services[service][instance]; in != nil {
		return in.list()
	}
	return nil
}

// Restore returns, by instance, the state that these nodes of a service take over. It forgets any other.
func (s *Store) Restore(service string, nodes []flow.Node) map[string][]capsule.Part {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	restored := map[string][]capsule.Part{}
	for name, in := range s.contents.services[service] {
		isHeir := func(node flow.Node) bool { return node.Name == name && node.Lineage() == in.lineage }
		if slices.ContainsFunc(nodes, isHeir) {
			restored[name] = in.list()
		} else {
			s.apply(record{kind: replaceInstance, service: service, instance: name})
		}
	}
	return restored
}

// Flush writes what has changed, if anything has, and returns once that is on disk. A failure shows
// in [Folder.Problem], and the next call tries again.
func (s *Store) Flush() {
	s.flushMu.Lock()
	defer s.flushMu.Unlock()
	data, whole := s.nextWrite()
	switch {
	case data == nil:
	case whole:
		s.file.replace(data)
	default:
		s.file.append(data)
	}
}

// nextWrite returns the records to append, or a whole file once that is the better use of the disk.
func (s *Store) nextWrite() (data []byte, whole bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	unwritten := s.unwritten
	s.unwritten = nil
	if s.file.disabled.Load() {
		return nil, false
	}
	if s.file.behind {
		if !s.file.retryIsDue() {
			return nil, false
		}
		return s.contents.encode(), true
	}
	if len(unwritten) == 0 {
		return nil, false
	}
	size := 0
	for _, r := range unwritten {
		for _, part := range r.parts {
			size += partSize(part.Name, part.Value)
		}
	}
	if s.file.handle == nil || s.file.size+size > 2*s.contents.size+slack {
		return s.contents.encode(), true
	}
	e := encoder{data: make([]byte, 0, size)}
	for _, r := range unwritten {
		e.add(r)
	}
	return e.data, false
}

// Close writes what is left.
func (s *Store) Close() {
	s.flushMu.Lock()
	s.file.retryNow()
	s.flushMu.Unlock()
	s.Flush()
	s.flushMu.Lock()
	defer s.flushMu.Unlock()
	s.file.close()
	s.file.disabled.Store(true)
}
