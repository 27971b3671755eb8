package project

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// settleTime is the coarsest step of a file system's times. A file that is younger than that can
// change again without its times showing it.
const settleTime = 2 * time.Second

// stamp differs whenever a settled file has changed. The change time is in it because a copy can keep
// the modification time.
type stamp struct {
	inode             uint64
	size              int64
	modified, changed int64 // in Unix nanoseconds
}

// fileCache reads a file only if it may have changed, and parses it only if it has.
type fileCache struct {
	mu      sync.Mutex
	entries map[string]cacheEntry // by path
}

func newFileCache() fileCache { return fileCache{entries: map[string]cacheEntry{}} }

type cacheEntry struct {
	file    *file
	stamp   stamp
	settled bool
}

// read returns nil if there is no such file. Any other failure is in the file's err.
func (c *fileCache) read(path string, name fileName) *file {
	c.mu.Lock()
	cached := c.entries[path]
	c.mu.Unlock()

	now := time.Now()
	current, err := stampOf(path)
	if err == nil && cached.settled && cached.stamp == current {
		return cached.file
	}
	var data []byte
	if err == nil {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		c.forget(path)
		return unreadable(path, name, err)
	}
	if cached.file == nil || !bytes.Equal(cached.file.data, data) {
		cached.file = parseFile(name, data)
	}
	cached.stamp, cached.settled = current, now.Sub(time.Unix(0, current.changed)) > settleTime

	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries[path] = cached
	return cached.file
}

func unreadable(path string, name fileName, err error) *file {
	if !errors.Is(err, fs.ErrNotExist) {
		return &file{fileName: name, err: cause(err)}
	}
	if _, err := os.Lstat(path); err == nil {
		return &file{fileName: name, err: errors.New("is a link to a file that does not exist")}
	}
	return nil
}

func (c *fileCache) forget(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, path)
}

// keepOnly forgets the files of the folders that are not among these.
func (c *fileCache) keepOnly(files map[place]*file) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for path, entry := range c.entries {
		if entry.file.Folder != "" && files[entry.file.place] != entry.file {
			delete(c.entries, path)
		}
	}
}

// stampOf refuses what must not be read.
func stampOf(path string) (stamp, error) {
	var info unix.Stat_t
	err := unix.Stat(path, &info)
	for errors.Is(err, unix.EINTR) {
		err = unix.Stat(path, &info)
	}
	switch {
	case err != nil:
		return stamp{}, err
	case info.Mode&unix.S_IFMT != unix.S_IFREG: // Opening a pipe would block.
		return stamp{}, errors.New("is not a regular file")
	case info.Size > maxFileSize:
		return stamp{}, errTooLarge
	}
	return stamp{info.Ino, info.Size, info.Mtim.Nano(), info.Ctim.Nano()}, nil
}
