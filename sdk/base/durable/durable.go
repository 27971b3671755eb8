// Package durable replaces files so that a crash or a power cut leaves the old contents or the new.
package durable

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// StagedSuffix ends the name of the dot file in which a file's next contents wait.
const StagedSuffix = ".saving"

// WriteFile is [os.WriteFile] that replaces the file in one step, and returns once that is on the
// disk. Only one caller at a time may write to a path.
func WriteFile(path string, data []byte, permissions fs.FileMode) error {
	err := Stage(path, data, permissions, "")
	if err == nil {
		err = os.Rename(Staged(path), path)
	}
	if err != nil {
		_ = os.Remove(Staged(path))
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// Staged returns where the next contents of path wait.
func Staged(path string) string {
	return filepath.Join(filepath.Dir(path), "."+strings.TrimPrefix(filepath.Base(path), ".")+StagedSuffix)
}

// Stage is the first step of [WriteFile], for a caller who replaces several files together: it writes
// and syncs the file at [Staged]. If the file model exists, the new one takes its permissions and, if
// it may, its owner.
func Stage(path string, data []byte, permissions fs.FileMode, model string) error {
	_ = os.Remove(Staged(path)) // If something stays there, the next line says so.
	file, err := os.OpenFile(Staged(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := os.Stat(model); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), int(owner.Gid))
		if err := file.Chmod(info.Mode().Perm()); err != nil {
			return err
		}
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Sync()
}

// SyncFolder puts on the disk which files a folder has, after one was made, renamed or removed.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
