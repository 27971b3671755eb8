package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sighost/sighost/sdk/base/durable"
	"github.com/sighost/sighost/sdk/fault"
)

// change is what an edit does to one file.
type change struct {
	fileName
	// Before is the file's ETag, or "" for a new file.
	Before string `json:"before"`
	Delete bool   `json:"delete"`
	data   []byte
	model  fileName // whose permissions a new file takes, if any
}

// replace takes nil for old if next is a new file.
func replace(old, next *file) change {
	return change{fileName: next.fileName, Before: old.tag(), data: next.data}
}

func remove(old *file) change { return change{fileName: old.fileName, Before: old.etag, Delete: true} }

// target is the file that a save replaces: a symbolic link stays, and what it leads to changes.
func (d *disk) target(at fileName) string {
	if path, err := filepath.EvalSymlinks(d.path(at)); err == nil {
		return path
	}
	return d.path(at)
}

// save makes all the changes durable, or none. Every new text is on the disk before any file is
// replaced, so a full disk stops it while nothing has changed. The caller holds the lock.
func (d *disk) save(changes ...change) error {
	if err := d.finishJournal(); err != nil {
		return fault.New(fault.Internal, "cannot finish an earlier edit: %v; nothing was changed", err)
	}
	for _, c := range changes {
		if !d.holds(c.place, c.Before) {
			return fault.New(fault.PreconditionFailed,
				"%s was changed on disk since it was loaded; to load it, apply the project (sigctl apply) or restart the runtime", c.fileName)
		}
	}
	for i, c := range changes {
		if err := d.stage(c); err != nil {
			d.unstage(changes[:i+1])
			return saveFailure(c.fileName, err)
		}
	}
	commit := d.applyDirectly
	if len(changes) > 1 {
		commit = d.applyThroughJournal
	}
	if err := commit(changes); err != nil {
		d.unstage(changes)
		return saveFailure(changes[0].fileName, err)
	}
	return nil
}

func saveFailure(at fileName, err error) error {
	code := fault.Internal
	switch {
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		return fault.New(fault.ReadOnly, "the project is read-only: cannot save %s: %v", at, cause(err))
	case errors.Is(err, errTooLarge):
		code = fault.PayloadTooLarge
	}
	return fault.New(code, "cannot save %s: %v", at, cause(err))
}

func (d *disk) stage(c change) error {
	target, folder := d.target(c.fileName), filepath.Join(d.dir, c.Folder)
	for _, path := range []string{d.dir, folder, target} {
		// A rename would replace a write-protected file, and root would ignore any protection.
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o222 == 0 {
			return fs.ErrPermission
		}
	}
	if c.Delete {
		return nil
	}
	if len(c.data) > maxFileSize {
		return errTooLarge
	}
	mkdirErr := os.Mkdir(folder, 0o777) // It is usually there. If not, the write below says so.
	if mkdirErr == nil {
		if err := d.syncFolder(d.dir); err != nil {
			return err
		}
	}
	model := target
	if c.model != (fileName{}) {
		model = d.path(c.model)
	}
	return durable.Stage(target, c.data, 0o666, model)
}

func (d *disk) unstage(changes []change) {
	for _, c := range changes {
		_ = os.Remove(durable.Staged(d.target(c.fileName))) // The next start sweeps up what is left.
	}
}

func (d *disk) applyDirectly(changes []change) error {
	if err := d.apply(changes); err != nil {
		return err
	}
	// Every reader now sees the edit, so it has happened, whatever the sync says.
	if err := d.syncFolders(changes); err != nil {
		d.log.Error("an edit is saved, but a power cut may undo it: its folder cannot be synced", "file", changes[0].String(), "error", cause(err))
	}
	return nil
}

// apply puts staged files in their places.
func (d *disk) apply(changes []change) error {
	for _, c := range changes {
		var err error
		if c.Delete {
			d.cache.forget(d.path(c.fileName))
			err = os.Remove(d.path(c.fileName))
		} else {
			target := d.target(c.fileName)
			err = os.Rename(durable.Staged(target), target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *disk) syncFolders(changes []change) error {
	synced := map[string]bool{}
	for _, c := range changes {
		folder := filepath.Dir(d.target(c.fileName))
		if synced[folder] {
			continue
		}
		if err := d.syncFolder(folder); err != nil {
			return err
		}
		synced[folder] = true
	}
	return nil
}

// sweep removes what saves that never took effect have left. The caller holds the lock.
func (d *disk) sweep() {
	for _, folder := range append([]string{"."}, folders...) {
		entries, _ := os.ReadDir(filepath.Join(d.dir, folder))
		for _, entry := range entries {
			saved, isStaged := strings.CutSuffix(entry.Name(), durable.StagedSuffix)
			isOurs := saved == journalName || strings.HasPrefix(saved, ".") && slices.Contains(extensions[folder], filepath.Ext(saved))
			if isStaged && isOurs {
				_ = os.Remove(filepath.Join(d.dir, folder, entry.Name())) // Loading ignores it.
			}
		}
	}
}
