package project

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sighost/sighost/sdk/base/durable"
	"github.com/sighost/sighost/sdk/terminal"
)

// journalName is the file that lists the changes of an edit of several files. The edit has happened
// from the moment that it exists, and it is removed once every staged file is in its place.
const journalName = ".journal"

func (d *disk) journalPath() string { return filepath.Join(d.dir, journalName) }

func (d *disk) applyThroughJournal(changes []change) error {
	if err := d.writeJournal(changes); err != nil {
		_ = os.Remove(durable.Staged(d.journalPath()))
		_ = os.Remove(d.journalPath())
		return err
	}
	_ = d.finishJournal() // The edit is safe in the journal. The next one tries again, and reports.
	return nil
}

func (d *disk) writeJournal(changes []change) error {
	data, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	if err := d.syncFolders(changes); err != nil {
		return err
	}
	if err := durable.Stage(d.journalPath(), data, 0o666, ""); err != nil {
		return err
	}
	if err := os.Rename(durable.Staged(d.journalPath()), d.journalPath()); err != nil {
		return err
	}
	return d.syncFolder(d.dir)
}

// readJournal returns the journal's changes, if there is one, and those still to be made. It refuses
// to make one over a file that someone has changed since.
func (d *disk) readJournal() (changes, pending []change, err error) {
	var data []byte
	_, err = stampOf(d.journalPath())
	if err == nil {
		data, err = os.ReadFile(d.journalPath())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &changes)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: cannot read this record of an interrupted edit: %w", journalName, err)
	}
	for i := range changes {
		changes[i].Extension = cmp.Or(changes[i].Extension, jsonExtension) // Format 1 leaves it out.
		c := changes[i]
		if !slices.Contains(extensions[c.Folder], c.Extension) || !terminal.ValidName(c.Name) {
			return nil, nil, fmt.Errorf("%s: %.200q is no file of a project", journalName, c.fileName)
		}
		waiting := durable.Staged(d.target(c.fileName))
		if c.Delete {
			waiting = d.path(c.fileName)
		}
		if _, err := os.Lstat(waiting); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if !d.holds(c.place, c.Before) {
			return nil, nil, fmt.Errorf("%s: was changed after a crash interrupted an edit of it; delete %s to keep the files as they are", c.fileName, journalName)
		}
		pending = append(pending, c)
	}
	return changes, pending, nil
}

// finishJournal completes an interrupted edit, if there is one. The caller holds the lock.
func (d *disk) finishJournal() error {
	changes, pending, err := d.readJournal()
	if err != nil || changes == nil {
		return err
	}
	if err := d.apply(pending); err != nil {
		return err
	}
	if err := d.syncFolders(changes); err != nil {
		return err
	}
	if err := os.Remove(d.journalPath()); err != nil {
		return err
	}
	return d.syncFolder(d.dir)
}

// overlayJournal puts in files what an interrupted edit has staged.
func (d *disk) overlayJournal(files map[place]*file) error {
	_, pending, err := d.readJournal()
	for _, c := range pending {
		if c.Delete {
			files[c.place] = nil
		} else {
			files[c.place] = d.cache.read(durable.Staged(d.target(c.fileName)), c.fileName)
		}
	}
	return err
}
