package project

import (
	"bytes"
	"maps"
	"path"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
)

// This file lets a project travel between the hosts of a cluster, as the texts of its files by their paths.

// Loaded returns what is loaded now.
func (p *Project) Loaded() *Loaded { return p.loaded.Load() }

// Texts returns the project's own files, without the host's overrides.
func (l *Loaded) Texts() map[string][]byte {
	texts := textsOf(l.files())
	maps.Copy(texts, l.scope.Texts)
	return texts
}

// TextsOf returns the file of a service, and those of its configurations.
func (l *Loaded) TextsOf(service string) map[string][]byte {
	if l.services[service] == nil {
		return nil
	}
	return textsOf(l.filesOf(l.services[service]))
}

func textsOf(files map[place]*file) map[string][]byte {
	texts := make(map[string][]byte, len(files))
	for _, f := range files {
		texts[f.String()] = f.data
	}
	return texts
}

// Adopt loads these files in place of those on disk, which stay as they are. If they are invalid, nothing changes.
func (p *Project) Adopt(texts map[string][]byte) error {
	base := p.loaded.Load()
	if maps.EqualFunc(texts, base.Texts(), bytes.Equal) {
		return nil
	}
	var params *file
	own, shared := map[place]*file{}, map[place]*file{}
	for name, text := range texts {
		folder, entry := path.Split(name)
		extension := path.Ext(entry)
		at := fileName{place{strings.TrimSuffix(folder, "/"), strings.TrimSuffix(entry, extension)}, extension}
		switch {
		case at.Folder == "":
			params = p.disk.parse(&p.disk.cache, at, text)
		case commonExtensions[at.Folder] != nil:
			shared[at.place] = p.disk.parse(&p.disk.commonCache, at, text)
		case extensions[at.Folder] != nil:
			own[at.place] = p.disk.parse(&p.disk.cache, at, text)
		}
	}
	c := p.disk.commonOf(params, shared, base.overrides)
	if err := document.Refusal(append(c.paramReports, c.broken...)...); err != nil {
		return err
	}
	scope := base.scope
	scope.Common = c.Common
	next := base.rebuilt(own, scope, p.checks.check)
	if err := document.Refusal(next.reports()...); err != nil {
		return err
	}
	next.base = base
	p.Commit(next)
	return nil
}

// parse returns the file on disk if that has the same text, so that it does not count as changed.
func (d *disk) parse(cache *fileCache, name fileName, text []byte) *file {
	if f := cache.read(d.path(name), name); f != nil && f.err == nil && bytes.Equal(f.data, text) {
		return f
	}
	return parseFile(name, text)
}
