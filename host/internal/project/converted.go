package project

import (
	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/fault"
)

// Converted returns a service in one document, with its configurations copied in, and the ETag of the
// one that it would replace. It changes nothing.
func (p *Project) Converted(name string) (Document, error) {
	l := p.loaded.Load()
	s := l.services[name]
	if s == nil {
		return Document{}, l.missing(place{servicesFolder, name})
	}
	if plan.IsOneFile(s.file.root) {
		return s.Document, nil
	}
	configurations := map[string]*document.Node{}
	for at, f := range l.filesOf(s) {
		if at.Folder == configurationsFolder {
			configurations[at.Name] = f.root
		}
	}
	text, err := plan.Convert(name, s.file.root, configurations)
	if err != nil {
		return Document{}, fault.New(fault.InvalidConfig, "%s cannot be converted: %v", s.file, err)
	}
	root, err := document.YAML.Parse(text)
	if err != nil {
		return Document{}, err
	}
	return Document{Name: name, JSON: root.JSON(), ETag: s.ETag}, nil
}
