package state

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/x/flow"
)

// maxPendingBytes is how much may wait for the disk before [Store.Commit] does.
const maxPendingBytes = 64 << 20

// Store is the commit log, and in memory what its records add up to. Any goroutine may use it.
//
// Records are taken in the order of their calls of Commit. One goroutine, the writer, writes all that
// have gathered, syncs once, and then tells their owners and the readers of their queues.
type Store struct {
	folder   *Folder  // nil if there is none
	shared   *sharing // nil on a single host
	outage   atomic.Pointer[flow.Outage]
	disabled atomic.Bool // the file is not ours to write

	// pendingMu is all that a service's goroutine waits for while it runs.
	pendingMu    sync.Mutex
	room         sync.Cond
	pending      []*Record
	pendingBytes int
	waiting      bool // a record has come since the last commit began
	urgent       bool
	closing      bool

	mu       sync.Mutex
	contents contents
	next     batch

	wake   wake.Bell
	writer writer
	closed chan struct{}
}

// batch is the records that are in the contents, and not yet committed.
type batch struct {
	frames    encoder
	queues    map[*Queue]uint64 // where each will end
	committed []func()
	bytes     int
}

// NewStore reads what the folder holds. A file that is damaged is set aside, and what can be read of
// it is used. After an error, or without a folder, the store is not [Store.Usable]: it then commits
// in memory. Close it.
func NewStore(folder *Folder) (*Store, error) { return newStore(folder, nil) }

func newStore(folder *Folder, shared *sharing) (s *Store, err error) {
	s = &Store{folder: folder, shared: shared, wake: wake.New(), closed: make(chan struct{})}
	s.outage.Store(new(flow.Outage))
	s.room.L = &s.pendingMu
	s.writer.Store = s
	s.disabled.Store(folder == nil || folder.Problem() != nil)
	if folder != nil {
		s.writer.file.disk = folder.disk
	}
	if folder != nil && folder.held() {
		err = s.load()
	}
	go s.writer.run()
	return s, err
}

func (s *Store) load() error {
	loaded, err := s.writer.file.load(&s.contents)
	if err != nil {
		err = fmt.Errorf("the state file %s cannot be used: %w", directory(s.folder.dir).path(fileName), err)
		s.contents = contents{}
		s.disabled.Store(true)
		s.folder.setProblem(err)
		return err
	}
	s.outage.Store(&loaded.outage)
	if s.shared != nil { // Its file is stale as a rule, and of no use unless the cluster has no state.
		s.shared.hadState = len(s.contents.services) > 0
		s.shared.ranAlone = s.shared.hadState && s.contents.find(ProjectFiles) == nil
		return nil
	}
	if loaded.loss != "" {
		s.folder.setDamage(loaded.loss)
	}
	s.writer.begin(loaded)
	return nil
}

// load takes in an op that has been committed.
func (c *contents) load(o op) {
	c.apply(o, func(op) {})
	c.services[o.key.Service].listed = true
	if o.kind == opAppend {
		c.queue(o.key).commit(o.entry.End)
	}
}

// Usable reports whether records reach the disk, if need be once there is room again, or a cluster's log.
func (s *Store) Usable() bool { return s.shared != nil || !s.disabled.Load() }

// Outage describes the time before this host's start, or before it began to lead.
func (s *Store) Outage() flow.Outage { return *s.outage.Load() }

// Follows reports whether the records are another host's.
func (s *Store) Follows() bool { return s.shared != nil && s.shared.log.Load() == nil }

// Announced says that the services have dealt with a stale state, so the next start need not.
func (s *Store) Announced() {
	s.writer.unannounced.Store(false)
	s.Commit(&Record{Urgent: true})
}

// Commit takes a record, and keeps it. It blocks only while the disk is far behind.
func (s *Store) Commit(r *Record) {
	s.pendingMu.Lock()
	for s.pendingBytes > maxPendingBytes {
		s.room.Wait()
	}
	s.pendingMu.Unlock()
	s.add(r)
}

func (s *Store) add(r *Record) {
	if s.Follows() && slices.ContainsFunc(r.ops, func(o op) bool { return !o.isOwn() }) {
		return
	}
	s.pendingMu.Lock()
	defer s.pendingMu.Unlock()
	if s.closing { // Only a service that its stop has left behind comes so late.
		return
	}
	s.pending = append(s.pending, r)
	s.pendingBytes += r.size
	s.waiting = true
	s.urgent = s.urgent || r.Urgent || s.pendingBytes > maxPendingBytes/4
	s.wake.Ring()
}

// Wait returns once a channel is closed that a record's OnCommit closes, or that can no longer happen.
func (s *Store) Wait(ctx context.Context, committed <-chan struct{}) error {
	select {
	case <-committed:
		return nil
	case <-s.closed:
		return flow.ErrStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// lock brings the contents up to date, so that a reader sees all records, committed or not.
func (s *Store) lock() {
	s.mu.Lock()
	s.pendingMu.Lock()
	pending := s.pending
	s.pending = nil
	s.pendingMu.Unlock()
	for _, r := range pending {
		s.next.frames.data = slices.Grow(s.next.frames.data, r.size+r.size/8) // With room for the framing.
		for _, o := range r.ops {
			s.apply(o)
		}
		s.next.committed = append(s.next.committed, r.committed...)
		s.next.bytes += r.size
	}
}

func (s *Store) apply(o op) {
	if s.shared != nil && o.isOwn() {
		s.applyOwn(o)
		return
	}
	s.contents.apply(o, s.next.frames.add)
	if o.kind != opAppend {
		return
	}
	if s.next.queues == nil {
		s.next.queues = map[*Queue]uint64{}
	}
	q := s.contents.queue(o.key)
	_, s.next.queues[q], _ = q.Extent()
}

// Services lists those that the store knows.
func (s *Store) Services() []string {
	s.lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.contents.services))
}

// Parts returns a key's parts, in no order.
func (s *Store) Parts(key Key) []capsule.Part {
	s.lock()
	defer s.mu.Unlock()
	if t := s.contents.find(key); t != nil {
		return t.list()
	}
	return nil
}

// Queue returns a key's queue. It follows a rename, but not a drop.
func (s *Store) Queue(key Key) *Queue {
	s.lock()
	defer s.mu.Unlock()
	return s.contents.queue(key)
}

// Holdings says what each of a service's keys has.
func (s *Store) Holdings(service string) []Holding {
	s.lock()
	defer s.mu.Unlock()
	if known := s.contents.services[service]; known != nil {
		return known.holdings()
	}
	return nil
}

// Renames returns which of a service's instances, as it last ran, have other names among these nodes.
func (s *Store) Renames(service string, nodes []flow.Node) map[string]string {
	s.lock()
	defer s.mu.Unlock()
	known := s.contents.services[service]
	if known == nil || len(known.roster) == 0 {
		return nil
	}
	before := map[string]string{}
	for _, m := range known.roster {
		before[m.name] = m.identity
	}
	return flow.RenamesByIdentity(before, flow.Identities(nodes, nil))
}

// Close commits what is left, and notes that the host has stopped in good order.
func (s *Store) Close() {
	s.pendingMu.Lock()
	s.closing = true
	s.pendingMu.Unlock()
	s.wake.Ring()
	<-s.closed
}
