package project

import (
	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

// RenameConfiguration renames a configuration, also in the services that use it: all or nothing.
func (p *Project) RenameConfiguration(e Edit) (Document, error) {
	d, err := p.update(true, func(base *Loaded) (draft, error) {
		old, err := base.subjectOf(place{configurationsFolder, e.Name}, e, true)
		if err != nil {
			return draft{}, err
		}
		name, err := readNewName(e.Body)
		switch {
		case err != nil:
			return draft{}, err
		case name == e.Name:
			return draft{next: base, subject: old.place}, nil
		case base.configurations[name] != nil:
			return draft{}, fault.New(fault.NameTaken, "there is already a configuration %q", name)
		}
		return p.draftRename(base, old, name)
	})
	if err != nil {
		return Document{}, err
	}
	return d.next.document(d.subject), nil
}

func readNewName(body []byte) (string, error) {
	root, err := parseBody(body)
	if err != nil {
		return "", err
	}
	r := new(document.Report)
	r.IsObject(root, "name")
	field := r.Require(root, "name")
	name, ok := r.Text(field)
	if ok && !terminal.ValidName(name) {
		r.At(field, "%.80q is not %s", name, terminal.NameRule)
	}
	return name, document.Refusal(r)
}

func (p *Project) draftRename(base *Loaded, old *file, name string) (draft, error) {
	renamed := *old
	renamed.Name, renamed.data = name, document.JSON.Write(old.root)
	created := replace(nil, &renamed)
	created.model = old.fileName

	changes := []change{created}
	files := map[place]*file{old.place: nil, renamed.place: &renamed}
	for _, user := range base.usersOf(old.Name) {
		before := base.services[user].file
		wanted := before.root.Clone()
		plan.RenameListed(wanted, old.Name, name)
		after, err := p.disk.successor(before, before.place, wanted)
		if err != nil {
			return draft{}, err
		}
		files[after.place] = after
		changes = append(changes, replace(before, after))
	}
	next, _ := base.with(files, nil) // A new name brings no new problem.
	return draft{next, append(changes, remove(old)), renamed.place}, nil
}
