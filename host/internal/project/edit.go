package project

import (
	"errors"
	"slices"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

// Edit is a request to change one document.
type Edit struct {
	Name string
	// Body is the whole document, a JSON merge patch if Patch is set, or {"name":…} for a rename.
	Body  []byte
	Patch bool
	// IfMatch and IfNoneMatch are those headers' values, or empty.
	IfMatch, IfNoneMatch string
}

// draft is what an edit comes to, before it is saved.
type draft struct {
	next    *Loaded
	changes []change
	// subject is where the edited document is in next.
	subject place
}

// update saves a draft and takes it into use. Making one may wait for a module, so that is done while
// other edits go on. If one of those came first it is made again, with the module's answers remembered.
func (p *Project) update(writes bool, makeDraft func(base *Loaded) (draft, error)) (draft, error) {
	base := p.loaded.Load()
	d, err := makeDraft(base)

	p.editing.Lock()
	defer p.editing.Unlock()
	if p.suspended.Load() {
		return draft{}, ErrSuspended
	}
	if writes && p.lock.refusal != nil {
		return draft{}, p.lock.refusal
	}
	if current := p.loaded.Load(); current != base {
		d, err = makeDraft(current)
	}
	if err == nil && len(d.changes) > 0 {
		err = p.disk.save(d.changes...)
	}
	if err != nil {
		return draft{}, err
	}
	p.use(d.next)
	return d, nil
}

// subjectOf returns the file that an edit is about, or nil, if that meets the edit's conditions.
func (l *Loaded) subjectOf(at place, e Edit, mustExist bool) (*file, error) {
	old := l.document(at).file
	if old == nil && mustExist {
		return nil, l.missing(at)
	}
	if !terminal.ValidName(at.Name) {
		return nil, fault.New(fault.BadRequest, "%.80q: %v", at.Name, errBadName)
	}
	return old, old.meets(e)
}

func parseBody(body []byte) (*document.Node, error) {
	decoded, err := text.Decode(body)
	var root *document.Node
	if err == nil {
		root, err = document.JSON.Parse(decoded)
	}
	if problem, ok := errors.AsType[*document.Problem](err); ok && !problem.Syntax {
		return nil, document.Refusal(&document.Report{Problems: []*document.Problem{problem}})
	}
	if err != nil {
		return nil, fault.New(fault.BadRequest, "the body: %v", err)
	}
	return root, nil
}

// successor returns the file that holds wanted in the place of old, which is nil for a new one.
func (d *disk) successor(old *file, at place, wanted *document.Node) (*file, error) {
	name := fileName{at, jsonExtension}
	switch {
	case old == nil && at.Folder == servicesFolder && plan.IsOneFile(wanted):
		name.Extension = yamlExtension
	case old != nil && (old.format() == document.YAML || plan.IsOneFile(old.root)):
		// Comments that were added on disk since the load are kept too.
		if current := d.read(old.fileName); current.tag() == old.etag {
			old = current
		}
		return old.rewritten(wanted)
	}
	return parseFile(name, name.format().Write(wanted)), nil
}

// draftPut compiles what a PUT or a PATCH asks for. The first report is that of the edited document,
// and the others are those of the services that list it.
func (p *Project) draftPut(base *Loaded, folder string, e Edit) (draft, []*document.Report, error) {
	at := place{folder, e.Name}
	old, err := base.subjectOf(at, e, e.Patch)
	if err != nil {
		return draft{}, nil, err
	}
	wanted, err := parseBody(e.Body)
	if err != nil {
		return draft{}, nil, err
	}
	if e.Patch {
		patch := wanted
		wanted = old.root.Clone()
		wanted.Merge(patch)
	}
	edited, err := p.disk.successor(old, at, wanted)
	if err != nil {
		return draft{}, nil, err
	}
	next, reports := base.with(map[place]*file{at: edited}, p.checks.check)
	others := slices.DeleteFunc(reports, func(r *document.Report) bool { return r == next.document(at).report || r == next.importLoop })
	own := strict(next.document(at).report)
	own.Problems = append(own.Problems, next.importLoop.Problems...)
	if folder == servicesFolder {
		own.Problems = append(own.Problems, next.checkPatterns(next.services[e.Name]).Warnings...)
	}
	return draft{next, []change{replace(old, edited)}, at}, append([]*document.Report{own}, others...), nil
}

func (p *Project) put(folder string, e Edit) (saved Document, created bool, err error) {
	d, err := p.update(true, func(base *Loaded) (draft, error) {
		d, reports, err := p.draftPut(base, folder, e)
		if err != nil {
			return d, err
		}
		if err := document.Refusal(reports[0]); err != nil {
			return d, err
		}
		if err := document.Refusal(reports[1:]...); err != nil {
			message := "the type " + d.next.configurations[e.Name].Type + " does not fit " + err.Error()
			return d, &fault.Error{Code: fault.InvalidConfig, Field: "type", Message: message}
		}
		return d, nil
	})
	if err != nil {
		return Document{}, false, err
	}
	return d.next.document(d.subject), d.changes[0].Before == "", nil
}

// PutService creates, replaces or patches a service.
func (p *Project) PutService(e Edit) (saved Document, created bool, err error) {
	return p.put(servicesFolder, e)
}

// PutConfiguration creates, replaces or patches a configuration.
func (p *Project) PutConfiguration(e Edit) (saved Document, created bool, err error) {
	return p.put(configurationsFolder, e)
}

// CheckService returns the plan that [Project.PutService] would lead to, or else every problem.
// It changes nothing.
func (p *Project) CheckService(e Edit) (*Plan, []*document.Problem, error) {
	d, reports, err := p.draftPut(p.loaded.Load(), servicesFolder, e)
	if err != nil {
		return nil, nil, err
	}
	problems := reports[0].Problems
	for i, problem := range problems {
		if problem.Service != "" { // Its line and field are the blueprint's.
			problems[i] = &document.Problem{Field: "blueprint", Message: problem.Error()}
		}
	}
	if len(problems) > 0 {
		return nil, problems, nil
	}
	return d.next.services[e.Name].plan, nil, nil
}

// DeleteService deletes a service's file.
func (p *Project) DeleteService(e Edit) error { return p.delete(place{servicesFolder, e.Name}, e) }

// DeleteConfiguration deletes a configuration that no service uses.
func (p *Project) DeleteConfiguration(e Edit) error {
	return p.delete(place{configurationsFolder, e.Name}, e)
}

func (p *Project) delete(at place, e Edit) error {
	_, err := p.update(true, func(base *Loaded) (draft, error) {
		old, err := base.subjectOf(at, e, true)
		if err != nil {
			return draft{}, err
		}
		if at.Folder == configurationsFolder {
			if users := base.usersOf(at.Name); len(users) > 0 {
				return draft{}, fault.New(fault.ConfigurationInUse, "the configuration %q is used by: %s", at.Name, hint.List(users))
			}
		}
		next, _ := base.with(map[place]*file{at: nil}, nil)
		return draft{next: next, changes: []change{remove(old)}}, nil
	})
	return err
}
