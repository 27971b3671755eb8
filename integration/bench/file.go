package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"time"
)

// The file's devices take turns, and each reports every reportMillis by its own clock.
const (
	fileDevices  = 5000
	reportMillis = 10
)

// fileStart is the time of the first reading. It is recent, since `timestamp` refuses an old one.
var fileStart = time.Now().Add(-time.Hour).Truncate(time.Second).UnixMilli()

func timeOfReading(n int64) int64 { return fileStart + n/fileDevices*reportMillis }

// readingsFile holds the readings first, first+stride and so on, of those below end. Files that differ only in first share a folder.
type readingsFile struct {
	layout             layout
	first, stride, end int64
}

func (s *stage) wholeFile(l layout) readingsFile {
	return readingsFile{layout: l, stride: 1, end: s.readings}
}

// provide returns the file's path. It writes the file once for a section, and syncs it, so that no case pays for that.
func (s *stage) provide(f readingsFile) (string, error) {
	folder := s.section.path(fmt.Sprintf("readings-%d-%d-%d", f.layout, f.stride, f.end))
	path := fmt.Sprintf("%s/%d.jsonl", folder, f.first)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriterSize(file, 1<<20)
	for n := f.first; n < f.end; n += f.stride {
		reading := appendReading(buffered.AvailableBuffer(), n, fileDevices, timeOfReading(n), f.layout)
		_, _ = buffered.Write(append(reading, '\n')) // Flush reports a failure.
	}
	return path, errors.Join(buffered.Flush(), file.Sync(), file.Close())
}
