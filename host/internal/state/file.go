package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

const (
	fileName = "services.log"
	// retryPause follows a failed write, since the next is of the whole state.
	retryPause = 5 * time.Second
)

// file is the services' state on disk. The store's flushMu guards it.
type file struct {
	folder   *Folder
	handle   *os.File // open for appending; nil until there is a good file
	size     int
	disabled atomic.Bool // it is not ours to write
	behind   bool        // a write has failed, so the next must be whole
	retryAt  time.Time
}

func (f *file) path() string { return filepath.Join(f.folder.dir, fileName) }

func (f *file) retryIsDue() bool { return !time.Now().Before(f.retryAt) }
func (f *file) retryNow()        { f.retryAt = time.Time{} }

// load passes on the records that can be read, and makes the file ready for more.
func (f *file) load(use func(record)) error {
	data, err := os.ReadFile(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return f.disable(err)
	}
	good, err := readRecords(data, use)
	switch {
	case errors.Is(err, errNewer):
		return f.disable(err)
	case err != nil && !errors.Is(err, errTorn):
		return f.setAside(err)
	}
	err = f.open(good)
	if err == nil && good < len(data) {
		err = f.handle.Truncate(int64(good))
	}
	if err != nil {
		return f.disable(err)
	}
	return nil
}

func (f *file) disable(cause error) error {
	err := fmt.Errorf("the state file %s cannot be used: %w", f.path(), cause)
	f.disabled.Store(true)
	f.folder.setProblem(err)
	return err
}

func (f *file) setAside(damage error) error {
	aside, err := os.CreateTemp(f.folder.dir, fileName+".damaged-"+time.Now().UTC().Format("20060102T150405Z-"))
	if err == nil {
		aside.Close()
		err = os.Rename(f.path(), aside.Name())
	}
	if err != nil {
		return f.disable(fmt.Errorf("%w, and it cannot be set aside: %w", damage, err))
	}
	f.behind = true
	f.folder.setDamage(fmt.Sprintf("the state file was damaged (%v), and is now %s; what it held before that point is in use", damage, aside.Name()))
	return nil
}

func (f *file) open(size int) (err error) {
	f.size = size
	f.handle, err = os.OpenFile(f.path(), os.O_WRONLY|os.O_APPEND, 0)
	return err
}

func (f *file) close() {
	if f.handle != nil {
		f.handle.Close()
		f.handle = nil
	}
}

func (f *file) append(records []byte) {
	_, err := f.handle.Write(records)
	if err == nil {
		err = f.handle.Sync()
	}
	f.size += len(records)
	f.written(err)
}

// replace leaves either the old file or the new one, whenever the host dies.
func (f *file) replace(data []byte) {
	err := f.folder.claim()
	if err != nil {
		f.disabled.Store(true) // The folder has said why.
		return
	}
	f.close()
	temporary := f.path() + ".new"
	err = writeSynced(temporary, data)
	if err == nil {
		err = os.Rename(temporary, f.path())
	}
	if err == nil {
		err = syncFolder(f.folder.dir)
	}
	if err == nil {
		err = f.open(len(data))
	}
	if err != nil {
		_ = os.Remove(temporary) // It may be what fills the disk.
	}
	f.written(err)
}

func (f *file) written(err error) {
	f.behind = err != nil
	if err != nil {
		f.retryAt = time.Now().Add(retryPause)
		err = fmt.Errorf("the state cannot be written: %w", err)
	}
	f.folder.setProblem(err)
}

func writeSynced(path string, data []byte) error {
	handle, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = handle.Write(data)
	return errors.Join(err, handle.Sync(), handle.Close())
}

func syncFolder(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}
