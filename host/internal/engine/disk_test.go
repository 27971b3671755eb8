package engine

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sighost/sighost/host/internal/state"
)

// flakyDisk forgets, or tears, what was not synced when its power is cut. It counts its calls that
// change something, and cuts the power in the middle of one of them.
type flakyDisk struct {
	mu      sync.Mutex
	random  *rand.Rand
	names   map[string]*inode
	durable map[string]*inode // the names as of the folder's last sync

	calls, cutAt int
	onCut        func()
	survivor     *flakyDisk // set once the power is cut
	ignoresSyncs bool
	full         bool
	syncTime     time.Duration
	syncs        int
}

type inode struct {
	data, durable []byte
	unsynced      []write
}

type write struct {
	at       int64
	data     []byte
	truncate bool
}

func (w write) onto(data []byte) []byte {
	end := int(w.at) + len(w.data)
	if end > len(data) {
		data = append(data, make([]byte, end-len(data))...)
	}
	if w.truncate {
		return data[:end]
	}
	copy(data[w.at:], w.data)
	return data
}

func newFlakyDisk(random *rand.Rand) *flakyDisk {
	return &flakyDisk{random: random, names: map[string]*inode{}, durable: map[string]*inode{}, cutAt: -1}
}

// change makes a call, before or after which the power may be cut. What is done after that reaches no survivor.
func (d *flakyDisk) change(call func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.step()
	err := call()
	d.step()
	return err
}

func (d *flakyDisk) step() {
	if d.calls == d.cutAt {
		d.cut()
	}
	d.calls++
}

func (d *flakyDisk) cutPower() *flakyDisk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cut()
	return d.survivor
}

func (d *flakyDisk) cut() {
	if d.survivor != nil {
		return
	}
	if d.onCut != nil {
		d.onCut()
	}
	d.survivor = newFlakyDisk(d.random)
	d.survivor.ignoresSyncs = d.ignoresSyncs
	names := d.durable
	if d.random.IntN(2) == 0 {
		names = d.names
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		data := bytes.Clone(names[name].durable)
		for _, w := range names[name].unsynced {
			switch d.random.IntN(4) {
			case 0: // It is forgotten.
				continue
			case 1: // It is cut short.
				w.data = w.data[:d.random.IntN(len(w.data)+1)]
			case 2: // Only its end is there.
				skipped := d.random.IntN(len(w.data) + 1)
				w.at, w.data = w.at+int64(skipped), w.data[skipped:]
			}
			data = w.onto(data)
		}
		d.survivor.names[name] = &inode{data: data, durable: bytes.Clone(data)}
	}
	d.survivor.durable = maps.Clone(d.survivor.names)
}

func (d *flakyDisk) set(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *flakyDisk) ReadFile(name string) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.names[name] == nil {
		return nil, fs.ErrNotExist
	}
	return bytes.Clone(d.names[name].data), nil
}

func (d *flakyDisk) Open(name string) (file state.File, err error) {
	err = d.change(func() error {
		if d.names[name] == nil {
			d.names[name] = &inode{}
		}
		file = flakyFile{d, d.names[name]}
		return nil
	})
	return file, err
}

func (d *flakyDisk) Rename(from, to string) error {
	return d.change(func() error {
		d.names[to] = d.names[from]
		delete(d.names, from)
		return nil
	})
}

func (d *flakyDisk) Remove(name string) error {
	return d.change(func() error {
		delete(d.names, name)
		return nil
	})
}

func (d *flakyDisk) Sync() error {
	return d.change(func() error {
		d.durable = maps.Clone(d.names)
		return nil
	})
}

type flakyFile struct {
	*flakyDisk
	*inode
}

func (f flakyFile) Close() error { return nil }

func (f flakyFile) Truncate(size int64) error { return f.write(write{at: size, truncate: true}) }

func (f flakyFile) WriteAt(data []byte, at int64) (int, error) {
	return len(data), f.write(write{at: at, data: bytes.Clone(data)})
}

func (f flakyFile) write(w write) error {
	return f.change(func() error {
		if f.full && int(w.at)+len(w.data) > len(f.data) {
			return syscall.ENOSPC
		}
		f.data, f.unsynced = w.onto(f.data), append(f.unsynced, w)
		return nil
	})
}

func (f flakyFile) Sync() error {
	var wait time.Duration
	f.set(func() { wait = f.syncTime })
	time.Sleep(wait)
	return f.change(func() error {
		f.syncs++
		if !f.ignoresSyncs {
			f.inode.durable, f.unsynced = bytes.Clone(f.data), nil
		}
		return nil
	})
}
