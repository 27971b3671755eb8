package state

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sighost/sighost/sdk/x/flow"
)

const (
	// slack is how much more than twice its contents the file may hold before it is written anew.
	slack = 16 << 20
	// maxSpare bounds the buffer that is kept for a later commit, so that a burst leaves no large one behind.
	maxSpare = 512 << 10
	// gatherTime lets the cuts of one beat arrive, so that they share a sync.
	gatherTime = 30 * time.Millisecond
	// syncLimit is how long a commit waits for the disk. After that, services go on without it.
	syncLimit = 5 * time.Second
	// retryPause is how often a disk that has failed is tried again.
	retryPause = 2 * time.Second
	// expiryInterval is how often state that was set aside is looked at.
	expiryInterval = time.Hour
)

// writer is the store's goroutine. While the disk fails, it commits in memory alone: the marker is
// gone, so a start knows that, and a snapshot makes up for it once the disk works again.
type writer struct {
	*Store
	file file
	// unannounced holds the marker back until the services know that their state was stale.
	unannounced atomic.Bool

	unmarked bool // the marker is gone
	rewrite  bool // the next write must be a snapshot
	failing  bool
	// busy gets the result of a call to the disk that nobody waits for, and file is that call's until then.
	busy    chan error
	probing bool // that call is a probe
	spare   []byte
}

// begin takes over a file that has been loaded.
func (w *writer) begin(loaded loaded) {
	w.unannounced.Store(loaded.outage.Stale)
	w.unmarked = loaded.outage.Stale
	if w.file.size > 0 {
		w.record(w.call(w.file.resume))
	}
	w.rewrite = w.file.size == 0 && (loaded.outage.Stale || len(w.contents.services) > 0)
	w.expire()
	if w.contents.find(ProjectFiles) != nil { // The host has left a cluster, and the state is its own now.
		var r Record
		r.Drop(ProjectFiles)
		w.add(&r)
	}
}

func (w *writer) run() {
	defer close(w.closed)
	var beat, retry <-chan time.Time
	expiry := time.Tick(expiryInterval)
	for {
		waiting, urgent, closing := w.demand()
		switch {
		case closing && w.shared != nil:
			w.leave()
			return
		case closing:
			w.finish()
			return
		case urgent:
			w.commit()
			continue
		case waiting && beat == nil:
			beat = time.After((flow.UntilBeat(flow.CutInterval) + gatherTime) % flow.CutInterval)
		}
		if w.failing && w.busy == nil && retry == nil {
			retry = time.After(retryPause)
		}
		select {
		case <-w.wake:
		case <-beat:
			beat = nil
			w.commit()
		case <-retry:
			retry = nil
			w.busy, w.probing = start(w.probe), true
		case err := <-w.busy:
			w.afterProbe(err)
		case <-expiry:
			w.expire()
		}
	}
}

func (w *writer) demand() (waiting, urgent, closing bool) {
	w.pendingMu.Lock()
	defer w.pendingMu.Unlock()
	return w.waiting, w.urgent, w.closing
}

func (w *writer) expire() {
	if w.Follows() {
		return
	}
	w.lock()
	keys := w.contents.expired()
	w.mu.Unlock()
	var r Record
	for _, key := range keys {
		w.folder.logger().Info("state that was set aside has been dropped", "service", key.Service, "instance", key.Instance)
		r.Drop(key)
	}
	if !r.Empty() {
		w.add(&r)
	}
}

// commit makes all records so far durable, and tells their owners.
func (w *writer) commit() {
	w.pendingMu.Lock()
	w.waiting, w.urgent = false, false
	w.pendingMu.Unlock()

	var b batch
	committed := true
	if w.shared == nil {
		b = w.persist()
	} else {
		b, committed = w.replicate()
	}
	if committed {
		b.tell()
	}
	if w.busy == nil && cap(b.frames.data) <= maxSpare {
		w.spare = b.frames.data[:0]
	}
	w.pendingMu.Lock()
	w.pendingBytes -= b.bytes
	w.room.Broadcast()
	w.pendingMu.Unlock()
}

func (b *batch) tell() {
	for q, end := range b.queues {
		q.commit(end)
	}
	for _, committed := range b.committed {
		committed()
	}
}

// persist writes the records so far to the file, if it can. They count either way.
func (w *writer) persist() batch {
	announced := !w.unannounced.Load() // First, so that the records have what was announced.
	b, snapshot := w.take()
	switch {
	case snapshot != nil:
		w.record(w.call(func() error { return w.file.replace(snapshot) }))
		w.rewrite = w.failing
	case len(b.frames.data) > 0 && w.writable():
		w.record(w.call(func() error { return w.file.append(b.frames.data) }))
	}
	if w.unmarked && w.writable() && announced {
		w.unmarked = false
		w.record(w.call(w.file.writeMarker))
	}
	return b
}

func (w *writer) writable() bool { return w.Usable() && !w.failing }

// take returns the records so far, and a snapshot where that is needed or the better use of the disk.
func (w *writer) take() (b batch, snapshot []byte) {
	w.lock()
	defer w.mu.Unlock()
	b = w.takeBatch()
	if !w.writable() || (len(b.frames.data) == 0 && !w.rewrite) {
		return b, nil
	}
	if w.folder.claim() != nil { // The folder has said why.
		w.disabled.Store(true)
		return b, nil
	}
	size := int(w.file.size) + len(b.frames.data)
	if !w.rewrite && w.file.handle != nil && (size <= slack || size <= 2*w.contents.size()+slack) {
		return b, nil
	}
	return b, w.snapshot()
}

// takeBatch and snapshot need the lock.
func (w *writer) takeBatch() (b batch) {
	b, w.next, w.spare = w.next, batch{frames: encoder{data: w.spare}}, nil
	b.frames.endFrame()
	return b
}

// snapshot begins with room for the file's header.
func (w *writer) snapshot() []byte {
	e := encoder{data: make([]byte, headerSize, headerSize+w.contents.size())}
	w.contents.describe(e.addToSnapshot)
	e.endFrame()
	return e.data
}

func start(call func() error) chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

// call gives the disk syncLimit for a call, and then leaves that behind.
func (w *writer) call(call func() error) error {
	result := start(call)
	limit := time.NewTimer(syncLimit)
	defer limit.Stop()
	select {
	case err := <-result:
		return err
	case <-limit.C:
		w.busy, w.probing = result, false
		return errSlow
	}
}

var errSlow = fmt.Errorf("the disk took over %v for a sync", syncLimit)

// record takes in the result of a write. After a failure the marker goes before anybody is told of a commit.
func (w *writer) record(err error) {
	if err == nil {
		w.folder.setProblem(nil)
		return
	}
	w.failing, w.rewrite, w.unmarked = true, true, true
	w.folder.setProblem(fmt.Errorf("the state cannot be written: %w", err))
	select {
	case <-start(w.file.removeMarker): //nolint:errcheck // The folder has a problem already.
	case <-time.After(time.Second):
	}
}

// probe runs beside the writer, so that a disk that still hangs delays no commit.
func (w *writer) probe() error {
	began := time.Now()
	err := w.file.probe()
	if err == nil && time.Since(began) > syncLimit/2 {
		return errSlow
	}
	return err
}

func (w *writer) afterProbe(err error) {
	w.busy = nil
	if w.probing && err == nil {
		w.failing = false
		w.commit()
	}
}

func (w *writer) finish() {
	if w.busy != nil {
		select {
		case <-w.busy: //nolint:errcheck // The last try below tells.
			w.busy = nil
		case <-time.After(time.Second):
		}
	}
	w.failing = w.busy != nil // Or it is worth a last try.
	w.commit()
	if w.writable() && w.file.handle != nil && !w.file.closed {
		w.record(w.call(func() error { return w.file.write(nil, true) }))
	}
	if w.busy == nil {
		w.file.close()
	}
	w.disabled.Store(true)
}
