package state

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/x/flow"
)

// Followers is the Service of the queues that modules follow. In a cluster all hosts get their entries,
// and each trims its own.
const Followers = "@follow"

// ProjectFiles has the project as it was last applied. Only a cluster's state has it.
var ProjectFiles = Key{Service: "@project"}

// SharedLog is where the active host of a cluster commits. Its errors are final: another host may be active.
type SharedLog interface {
	// Append returns once the log has the frames. Without any, it returns once this host is sure to be active.
	Append(frames []byte, snapshot bool) error
	// WantsSnapshot is given the size that one would have.
	WantsSnapshot(size int) bool
	// Release lets another host take over at once.
	Release() error
}

// sharing is a store's part in a cluster. It first follows what the active host commits, and may then lead.
// The file is only a copy of the last snapshot, for a new cluster or a host that leaves this one.
type sharing struct {
	log      atomic.Pointer[SharedLog] // nil while it follows
	caughtUp chan struct{}
	catchUp  func()
	// adopted says that the contents are the cluster's, and no longer those of the file.
	adopted atomic.Bool
	// hadState says that the file has some, and ranAlone that it was last written by a single host.
	hadState, ranAlone bool

	fileMu sync.Mutex // held for as long as the file is being written
}

// NewSharedStore is [NewStore] for a host of a cluster. Until [Store.Lead], it ignores all records but
// those of its own followers.
func NewSharedStore(folder *Folder) (*Store, error) {
	shared := &sharing{caughtUp: make(chan struct{})}
	shared.catchUp = sync.OnceFunc(func() { close(shared.caughtUp) })
	return newStore(folder, shared)
}

// HadState reports whether the host has any to give a new cluster.
func (s *Store) HadState() bool { return s.shared.hadState }

// CaughtUp returns a channel that is closed once the contents are those that the host goes on from.
func (s *Store) CaughtUp() <-chan struct{} {
	if s.shared == nil {
		return alwaysClosed
	}
	return s.shared.caughtUp
}

var alwaysClosed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// SetCaughtUp closes the channel of [Store.CaughtUp].
func (s *Store) SetCaughtUp() { s.shared.catchUp() }

// Lead commits to the log from now on. The outage is the time in which no host was active.
func (s *Store) Lead(log SharedLog, outage flow.Outage) {
	s.outage.Store(&outage)
	s.writer.unannounced.Store(outage.Stale)
	if outage.Stale {
		s.folder.setDamage("the cluster's log has no whole state, so the last copy that this host had is in use")
	}
	s.shared.adopted.Store(true)
	s.shared.log.Store(&log)
	s.shared.catchUp()
}

// isOwn reports whether an op is about what this host's followers want, or how far they have got.
func (o op) isOwn() bool { return o.key.Service == Followers && o.kind != opAppend }

// applyOwn keeps the offsets of a queue that is dropped, since the other hosts do.
func (s *Store) applyOwn(o op) {
	if o.kind == opDrop {
		s.contents.clearParts(s.contents.table(o.key))
		o.kind = opTrim
		_, o.offset, _ = s.contents.queue(o.key).Extent()
	}
	s.contents.apply(o, func(op) {})
}

// Follow takes in a commit of the active host, and returns the keys that it has changed.
func (s *Store) Follow(frames []byte) (changed map[Key]bool, err error) {
	changed = map[Key]bool{}
	s.lock()
	defer s.mu.Unlock()
	_, err = readFrames(frames, 0, decodeOps, func(o op) {
		s.contents.load(o)
		changed[o.key] = true
	})
	return changed, err
}

// FollowSnapshot replaces the contents, and returns their keys. If it comes next after what the store has,
// this host's followers keep what they have yet to read.
func (s *Store) FollowSnapshot(frames []byte, comesNext bool) (changed map[Key]bool, err error) {
	var next contents
	changed = map[Key]bool{}
	_, err = readFrames(frames, 0, decodeOps, func(o op) {
		next.load(o)
		changed[o.key] = true
	})
	if err != nil {
		return nil, err
	}

	s.lock()
	defer s.mu.Unlock()
	wasAdopted := s.shared.adopted.Swap(true)
	if !wasAdopted && s.shared.ranAlone {
		s.setFileAside()
	}
	for key, t := range s.contents.service(Followers).tables {
		if t.queue != nil { // A follower may hold it.
			t.queue.takeOver(next.queue(key), comesNext)
			next.table(key).queue = t.queue
		}
		next.merge(next.table(key), t.list())
	}
	s.contents = next
	s.saveSoon(append(make([]byte, headerSize, headerSize+len(frames)), frames...))
	return changed, nil
}

// takeOver adds the entries of a snapshot's queue that q lacks. Unless keep, it first drops its own.
func (q *Queue) takeOver(from *Queue, keep bool) {
	if !keep {
		q.mu.Lock()
		q.entries, q.head, q.end, q.committed, q.bytes, q.passed, q.unpassed = nil, 0, 0, 0, 0, 0, 0
		q.mu.Unlock()
	}
	head, entries := from.list()
	_, end, _ := q.Extent()
	if head > end {
		q.trim(head)
	}
	for _, e := range entries {
		if e.End > end {
			q.add(e)
		}
	}
	_, end, _ = q.Extent()
	q.commit(end)
}

// setFileAside keeps the state of a single host that has joined a cluster which had its own.
func (s *Store) setFileAside() {
	name := fileName + ".before-cluster-" + time.Now().UTC().Format("20060102T150405Z")
	err := s.folder.disk.Rename(fileName, name)
	if err != nil {
		s.disabled.Store(true)
		s.folder.setProblem(fmt.Errorf("the state from before the cluster cannot be set aside: %w", err))
		return
	}
	s.folder.logger().Warn("the cluster has state of its own, so this host's is set aside", "file", name)
}

// replicate is the writer's commit in a cluster. It never falls back to memory.
func (w *writer) replicate() (b batch, committed bool) {
	w.lock()
	b = w.takeBatch()
	log := w.shared.log.Load()
	var snapshot []byte
	if log != nil && (*log).WantsSnapshot(w.contents.size()) {
		snapshot = w.snapshot()
	}
	w.mu.Unlock()

	switch {
	case log == nil:
		return b, true
	case snapshot == nil:
		return b, (*log).Append(b.frames.data, false) == nil
	}
	err := (*log).Append(snapshot[headerSize:], true)
	if err == nil {
		w.saveSoon(snapshot)
	}
	return b, err == nil
}

// leave hands over to another host, and then writes the file. Only that of the last active host is not stale.
func (w *writer) leave() {
	w.commit()
	log := w.shared.log.Load()
	released := log != nil && (*log).Release() == nil
	var snapshot []byte
	w.mu.Lock()
	if w.shared.adopted.Load() {
		snapshot = w.snapshot()
	}
	w.mu.Unlock()

	err := w.call(func() error {
		w.shared.fileMu.Lock()
		defer w.shared.fileMu.Unlock()
		return w.save(snapshot, released && !w.unannounced.Load())
	})
	w.reportSave(err)
	w.disabled.Store(true)
}

// saveSoon leaves a snapshot out while the disk is still busy with the last. The writer's end waits for it.
func (s *Store) saveSoon(snapshot []byte) {
	idle := s.shared.fileMu.TryLock()
	if idle {
		go func() {
			defer s.shared.fileMu.Unlock()
			s.reportSave(s.save(snapshot, false))
		}()
	}
}

// save needs the file's lock. final says that the snapshot has all that the cluster has committed.
func (s *Store) save(snapshot []byte, final bool) error {
	if snapshot == nil || s.disabled.Load() || s.folder.claim() != nil { // The folder has said why.
		return nil
	}
	f := &s.writer.file
	defer f.close()
	f.exists = true // So that it gets no marker.
	err := f.removeMarker()
	if err == nil {
		err = f.replace(snapshot)
	}
	if err != nil || !final {
		return err
	}
	if err := f.write(nil, true); err != nil {
		return err
	}
	return f.writeMarker()
}

func (s *Store) reportSave(err error) {
	if err != nil {
		s.folder.logger().Warn("this host's copy of the cluster's state cannot be written", "error", err)
	}
}
