package state

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Disk is the folder that the log is in. A test gives one that forgets what was not synced.
type Disk interface {
	ReadFile(name string) ([]byte, error)
	// Open opens a file for writing, and makes it if there is none.
	Open(name string) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes the names in the folder durable.
	Sync() error
}

// File is an open file of a [Disk].
type File interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// directory is the real [Disk].
type directory string

func (d directory) path(name string) string              { return filepath.Join(string(d), name) }
func (d directory) ReadFile(name string) ([]byte, error) { return os.ReadFile(d.path(name)) }
func (d directory) Rename(from, to string) error         { return os.Rename(d.path(from), d.path(to)) }
func (d directory) Remove(name string) error             { return os.Remove(d.path(name)) }

func (d directory) Open(name string) (File, error) {
	return os.OpenFile(d.path(name), os.O_WRONLY|os.O_CREATE, 0o600)
}

func (d directory) Sync() error {
	handle, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// writeFile syncs the file, but not its name. It leaves nothing after an error, since that may be what
// fills the disk.
func writeFile(disk Disk, name string, data []byte) error {
	file, err := disk.Open(name)
	if err != nil {
		return err
	}
	err = file.Truncate(0)
	if err == nil {
		_, err = file.WriteAt(data, 0)
	}
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err != nil {
		_ = disk.Remove(name)
	}
	return err
}
