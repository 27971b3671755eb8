package project

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sighost/sighost/sdk/fault"
)

// stagedSuffix ends the name of the dot file in which a file's next text waits.
const stagedSuffix = ".saving"

// change is what an edit does to one file.
type change struct {
	place
	// Before is the file's ETag, or "" for a new file.
	Before string `json:"before"`
	Delete bool   `json:"delete"`
	data   []byte
	model  place // whose permissions a new file takes, if any
}

func replace(old, next Document) change {
	return change{place: next.place, Before: old.ETag, data: next.JSON}
}

func remove(old Document) change { return change{place: old.place, Before: old.ETag, Delete: true} }

// target is the file that a save replaces: a symbolic link stays, and what it leads to changes.
func (d disk) target(at place) string {
	if path, err := filepath.EvalSymlinks(d.path(at)); err == nil {
		return path
	}
	return d.path(at)
}

func staged(target string) string {
	return filepath.Join(filepath.Dir(target), "."+strings.TrimPrefix(filepath.Base(target), ".")+stagedSuffix)
}

// save makes all the changes durable, or none. Every new text is on the disk before any file is
// replaced, so a full disk stops it while nothing has changed. The caller holds the lock.
func (d disk) save(changes ...change) error {
	if err := d.finishJournal(); err != nil {
		return fault.New(fault.Internal, "cannot finish an earlier edit: %v; nothing was changed", err)
	}
	for _, c := range changes {
		if !d.holds(c.place, c.Before) {
			return fault.New(fault.PreconditionFailed,
				"%s was changed on disk since it was loaded; restart the runtime (POST /system/restart, or SIGHUP) to load it", c.place)
		}
	}
	for i, c := range changes {
		if err := d.stage(c); err != nil {
			d.unstage(changes[:i+1])
			return saveFailure(c.place, err)
		}
	}
	commit := d.applyDirectly
	if len(changes) > 1 {
		commit = d.applyThroughJournal
	}
	if err := commit(changes); err != nil {
		d.unstage(changes)
		return saveFailure(changes[0].place, err)
	}
	return nil
}

func saveFailure(at place, err error) error {
	code := fault.Internal
	switch {
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		return fault.New(fault.ReadOnly, "the project is read-only: cannot save %s: %v", at, cause(err))
	case errors.Is(err, errTooLarge):
		code = fault.PayloadTooLarge
	}
	return fault.New(code, "cannot save %s: %v", at, cause(err))
}

func (d disk) stage(c change) error {
	target, folder := d.target(c.place), filepath.Join(string(d), c.Folder)
	for _, path := range []string{string(d), folder, target} {
		// A rename would replace a write-protected file, and root would ignore any protection.
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o222 == 0 {
			return fs.ErrPermission
		}
	}
	if c.Delete {
		return nil
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, c.data, "", "  "); err != nil {
		return err
	}
	if indented.WriteByte('\n'); indented.Len() > maxFileSize {
		return errTooLarge
	}
	if os.Mkdir(folder, 0o777) == nil {
		if err := syncFolder(string(d)); err != nil {
			return err
		}
	}
	model := target
	if c.model != (place{}) {
		model = d.path(c.model)
	}
	return writeDurably(staged(target), indented.Bytes(), model)
}

func (d disk) unstage(changes []change) {
	for _, c := range changes {
		_ = os.Remove(staged(d.target(c.place))) // The next start sweeps up what is left.
	}
}

// writeDurably gives the file the permissions and, if it may, the owner of model, if that exists.
func writeDurably(path string, data []byte, model string) error {
	_ = os.Remove(path) // If something stays there, the next line says so.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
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

func (d disk) applyDirectly(changes []change) error {
	if err := d.apply(changes); err != nil {
		return err
	}
	return d.syncFolders(changes)
}

// apply puts staged files in their places.
func (d disk) apply(changes []change) error {
	for _, c := range changes {
		var err error
		if target := d.target(c.place); c.Delete {
			err = os.Remove(d.path(c.place))
		} else {
			err = os.Rename(staged(target), target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d disk) syncFolders(changes []change) error {
	synced := map[string]bool{}
	for _, c := range changes {
		if folder := filepath.Dir(d.target(c.place)); !synced[folder] {
			if err := syncFolder(folder); err != nil {
				return err
			}
			synced[folder] = true
		}
	}
	return nil
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// sweep removes what saves that never took effect have left. The caller holds the lock.
func (d disk) sweep() {
	for _, folder := range append([]string{"."}, folders...) {
		entries, _ := os.ReadDir(filepath.Join(string(d), folder))
		for _, entry := range entries {
			if name := entry.Name(); name[0] == '.' && strings.HasSuffix(name, extension+stagedSuffix) || name == journalName+stagedSuffix {
				_ = os.Remove(filepath.Join(string(d), folder, name)) // Loading ignores it.
			}
		}
	}
}
