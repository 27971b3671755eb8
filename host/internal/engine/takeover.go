package engine

import (
	"bytes"
	"context"
	"maps"

	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/host/internal/state"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// The engine's part in a cluster: the project travels in the log, so the next active host runs the same.

// sharedProject is what the log has of the project. The commit lock guards it.
type sharedProject struct {
	texts map[string][]byte
	// whole is what the texts are all of; nil if some are held back.
	whole *project.Loaded
}

// ShareState is [Engine.KeepState] for a host of a cluster. Start no service before [Engine.TakeOver].
func (e *Engine) ShareState(folder *state.Folder) (err error) {
	e.store.Close()
	e.folder = folder
	e.store, err = state.NewSharedStore(folder)
	return err
}

// TakeOver goes on from what the store has followed. Unless the host founds the cluster, that includes the
// project. The error says why that cannot run here, and the host's own files are in use.
func (e *Engine) TakeOver(founds bool) (err error) {
	texts := map[string][]byte{}
	for _, part := range e.store.Parts(state.ProjectFiles) {
		texts[part.Name], _ = part.Value.AsBytes()
	}
	if len(texts) > 0 && !founds {
		err = e.project.Adopt(texts)
		e.instancesChanged.Announce()
	}
	e.noteInterrupted()
	e.commitMu.Lock()
	defer e.commitMu.Unlock()
	e.shared = &sharedProject{texts: texts}
	return err
}

// ShareProject commits the files that are loaded, but for edits that a running service has yet to be given.
func (e *Engine) ShareProject(ctx context.Context) error {
	return e.Commit(ctx, func(r *state.Record) { e.shareProject("", r) })
}

// shareProject takes the files of the service that is being reshaped for applied. It needs the commit lock.
func (e *Engine) shareProject(reshaped string, r *state.Record) {
	loaded := e.project.Loaded()
	if e.shared == nil || e.shared.whole == loaded {
		return
	}
	before, texts := e.shared.texts, loaded.Texts()
	e.shared.whole = loaded
	for _, stored := range loaded.Services() {
		if stored.Name == reshaped || e.inUse(stored.Name, stored).Same(stored) {
			continue
		}
		e.shared.whole = nil
		for name := range loaded.TextsOf(stored.Name) {
			if applied, known := before[name]; known {
				texts[name] = applied
			}
		}
	}
	maps.Copy(texts, loaded.TextsOf(reshaped))

	var parts []capsule.Part
	for name, text := range texts {
		if old, known := before[name]; !known || !bytes.Equal(old, text) {
			parts = append(parts, capsule.Part{Name: name, Value: value.Bytes(text)})
		}
	}
	for name := range before {
		if _, stays := texts[name]; !stays {
			parts = append(parts, capsule.Part{Name: name, Gone: true})
		}
	}
	r.Put(state.ProjectFiles, parts)
	e.shared.texts = texts
}
