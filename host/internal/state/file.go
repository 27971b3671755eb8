package state

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/sighost/sighost/sdk/x/flow"
)

const (
	fileName = "services.log"
	// markerName is there while the log has all that was committed. Even a full disk lets it be removed.
	markerName = "services.ok"
)

// file is the log on disk. One goroutine at a time uses it.
type file struct {
	disk   Disk
	handle File // nil until there is a good file of this format
	size   int64
	serial uint64 // of the last seal
	exists bool
	closed bool // as the last seal says
}

// loaded is what the file says beside its contents.
type loaded struct {
	outage flow.Outage
	// loss says why the state is stale.
	loss string
}

// load reads what can be read. After an error the file is not ours to write.
func (f *file) load(c *contents) (loaded, error) {
	data, err := f.disk.ReadFile(fileName)
	if errors.Is(err, fs.ErrNotExist) {
		return loaded{}, nil
	}
	if err != nil {
		return loaded{}, err
	}
	f.exists = true
	var last seal
	version, damage := formatOf(data)
	switch {
	case errors.Is(damage, errNewer):
		return loaded{}, damage
	case version == 1:
		damage = readFormat1(data, c)
		last.closed, f.exists = true, damage != nil // It never had a marker.
	case damage == nil:
		last, damage = f.read(data, c)
	}

	result := loaded{outage: flow.Outage{Crashed: !last.closed}}
	if last.time != 0 {
		result.outage.Since = time.Unix(0, last.time)
	}
	_, err = f.disk.ReadFile(markerName)
	switch {
	case damage != nil:
		result.loss, err = f.setAside(data, damage)
	case version > 1 && err != nil:
		result.loss, err = "the kept state is stale: it is from a backup, or the last run could not write all of it", nil
	default:
		err = nil
	}
	result.outage.Stale = result.loss != ""
	return result, err
}

// read takes what follows the sealed length for a commit that a crash has torn, if it is not whole.
func (f *file) read(data []byte, c *contents) (last seal, damage error) {
	last, damage = newestSeal(data)
	good, err := readFrames(data, headerSize, decodeOps, c.load)
	switch {
	case damage != nil:
	case int64(len(data)) < last.length:
		damage = fmt.Errorf("it is cut short, from %d to %d bytes", last.length, len(data))
	case int64(good) < last.length:
		damage = err
	default:
		f.size, f.serial, f.closed = int64(good), last.serial, last.closed && good == len(data)
	}
	return last, damage
}

// setAside copies the file, which stays until a snapshot replaces it: no later start may find none.
func (f *file) setAside(data []byte, damage error) (loss string, err error) {
	name := fileName + ".damaged-" + time.Now().UTC().Format("20060102T150405.000000Z")
	err = errors.Join(f.removeMarker(), writeFile(f.disk, name, data))
	if err != nil {
		return "", fmt.Errorf("%w, and it cannot be set aside: %w", damage, err)
	}
	return fmt.Sprintf("the state file was damaged (%v), and is kept as %s; what it held before that point is in use", damage, name), nil
}

// resume makes a file that has been read ready for more. After a crash, what has been read may not have
// been synced; it is before anybody acts on it.
func (f *file) resume() error {
	handle, err := f.disk.Open(fileName)
	if err != nil {
		return err
	}
	f.handle = handle
	if f.closed {
		return nil
	}
	return errors.Join(handle.Truncate(f.size), handle.Sync(), f.disk.Sync())
}

// append writes frames, and returns once they are durable.
func (f *file) append(frames []byte) error { return f.write(frames, false) }

func (f *file) write(frames []byte, closed bool) error {
	next := f.nextSeal(f.size, closed)
	_, err := f.handle.WriteAt(frames, f.size)
	if err == nil {
		_, err = f.handle.WriteAt(next.encode(), next.place())
	}
	if err == nil {
		err = f.handle.Sync()
	}
	f.size, f.closed = f.size+int64(len(frames)), closed
	return err
}

func (f *file) nextSeal(length int64, closed bool) seal {
	f.serial++
	return seal{serial: f.serial, length: length, time: time.Now().UnixNano(), closed: closed}
}

// replace leaves either the old file or the new one, whenever the host dies. The snapshot begins with
// room for the header.
func (f *file) replace(snapshot []byte) error {
	if !f.exists { // Before the file, which would else be taken for stale.
		if err := f.writeMarker(); err != nil {
			return err
		}
	}
	f.close()
	copy(snapshot, firstLine)
	for range 2 {
		next := f.nextSeal(int64(len(snapshot)), false)
		copy(snapshot[next.place():], next.encode())
	}
	const temporary = fileName + ".new"
	err := writeFile(f.disk, temporary, snapshot)
	if err == nil {
		err = f.disk.Rename(temporary, fileName)
	}
	if err == nil {
		f.exists = true
		err = f.disk.Sync()
	}
	if err != nil {
		return err
	}
	handle, err := f.disk.Open(fileName)
	if err == nil {
		f.handle, f.size, f.closed = handle, int64(len(snapshot)), false
	}
	return err
}

// probe finds out whether the disk takes a write again.
func (f *file) probe() error {
	const name = fileName + ".new"
	err := writeFile(f.disk, name, make([]byte, 4096))
	if err != nil {
		return err
	}
	return f.disk.Remove(name)
}

func (f *file) writeMarker() error {
	return errors.Join(writeFile(f.disk, markerName, nil), f.disk.Sync())
}

// removeMarker uses nothing of f but its disk, so it may run beside a write that hangs.
func (f *file) removeMarker() error {
	err := f.disk.Remove(markerName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.disk.Sync()
}

func (f *file) close() {
	if f.handle != nil {
		f.handle.Close()
		f.handle = nil
	}
}
