package project

import (
	"errors"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/hint"
	"github.com/sighost/sighost/sdk/x/text"
)

// Edit is a request to change one document.
type Edit struct {
	Name string
	// Body is the whole document, a JSON merge patch if Patch is set, or {"name":…} for a rename.
	Body  []byte
	Patch bool
	// IfMatch is an If-Match header's value, or empty.
	IfMatch string
}

// exclusively runs an edit, if edits are allowed.
func (p *Project) exclusively(edit func() error) error {
	p.editing.Lock()
	defer p.editing.Unlock()
	if p.suspended.Load() {
		return ErrSuspended
	}
	if p.lock.refusal != nil {
		return p.lock.refusal
	}
	return edit()
}

// current returns the document that an edit is about, if it meets the edit's condition.
func (p *Project) current(at place, ifMatch string, mustExist bool) (Document, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	old := p.contents.document(at)
	if old.ETag == "" && mustExist {
		return old, p.contents.missing(at)
	}
	if !terminal.ValidName(at.Name) {
		return old, fault.New(fault.BadRequest, "%.80q: %v", at.Name, errBadName)
	}
	return old, old.require(ifMatch)
}

func parseBody(body []byte) (*node, error) {
	body, err := text.Decode(body)
	var tree *node
	if err == nil {
		tree, err = parseTree(body)
	}
	if placed, ok := errors.AsType[*problem](err); ok {
		return nil, refusal(report{problems: []*problem{placed}})
	}
	if err != nil {
		return nil, fault.New(fault.BadRequest, "the body: %v", err)
	}
	return tree, nil
}

// draft returns the document that an edit replaces, and the text that it asks for.
func (p *Project) draft(folder string, e Edit) (old Document, data []byte, err error) {
	if old, err = p.current(place{folder, e.Name}, e.IfMatch, e.Patch); err != nil {
		return old, nil, err
	}
	tree, err := parseBody(e.Body)
	if err != nil {
		return old, nil, err
	}
	if patch := tree; e.Patch {
		tree = old.tree()
		tree.merge(patch)
	}
	return old, tree.appendJSON(nil), nil
}

func (p *Project) catalog(edited *Configuration) catalog {
	return catalog{*p.types.Load(), p.contents.configurations, edited}
}

// PutService creates, replaces or patches a service.
func (p *Project) PutService(e Edit) (saved Document, created bool, err error) {
	err = p.exclusively(func() error {
		old, data, err := p.draft(servicesFolder, e)
		if err != nil {
			return err
		}
		r := report{file: old.String()}
		s := readService(e.Name, data, p.catalog(nil), &r)
		if err := refusal(r); err != nil {
			return err
		}
		if err := p.disk.save(replace(old, s.Document)); err != nil {
			return err
		}
		p.publish(func() { p.contents.putService(s) })
		saved, created = s.Document, old.ETag == ""
		return nil
	})
	return saved, created, err
}

// DeleteService deletes a service's file.
func (p *Project) DeleteService(e Edit) error {
	return p.exclusively(func() error {
		old, err := p.current(place{servicesFolder, e.Name}, e.IfMatch, true)
		if err != nil {
			return err
		}
		if err := p.disk.save(remove(old)); err != nil {
			return err
		}
		p.publish(func() { p.contents.removeService(e.Name) })
		return nil
	})
}

var errOvertaken = errors.New("another edit came first")

// PutConfiguration creates, replaces or patches a configuration.
func (p *Project) PutConfiguration(e Edit) (saved Document, created bool, err error) {
	// The type's Check may wait for another process, so it runs while other edits go on.
	for {
		old, data, err := p.draft(configurationsFolder, e)
		if err != nil {
			return Document{}, false, err
		}
		r := report{file: old.String()}
		c := readConfiguration(e.Name, data, *p.types.Load(), &r)
		if err := refusal(r); err != nil {
			return Document{}, false, err
		}
		if err := p.exclusively(func() error { return p.replaceConfiguration(old, c) }); !errors.Is(err, errOvertaken) {
			return c.Document, old.ETag == "", err
		}
	}
}

func (p *Project) replaceConfiguration(old Document, c *Configuration) error {
	if p.contents.document(old.place).ETag != old.ETag {
		return errOvertaken
	}
	if was := p.contents.configurations[c.Name]; was != nil && was.Type != c.Type {
		for _, user := range p.contents.usersOf(c.Name) {
			s := p.contents.services[user]
			r := report{file: s.String()}
			readService(user, s.JSON, p.catalog(c), &r)
			if err := refusal(r); err != nil {
				return &fault.Error{Code: fault.InvalidConfig, Field: "type", Message: "the type " + c.Type + " does not fit " + err.Error()}
			}
		}
	}
	if err := p.disk.save(replace(old, c.Document)); err != nil {
		return err
	}
	p.publish(func() { p.contents.configurations[c.Name] = c })
	return nil
}

// DeleteConfiguration deletes a configuration that no service uses.
func (p *Project) DeleteConfiguration(e Edit) error {
	return p.exclusively(func() error {
		old, err := p.current(place{configurationsFolder, e.Name}, e.IfMatch, true)
		if err != nil {
			return err
		}
		if users := p.contents.usersOf(e.Name); len(users) > 0 {
			return fault.New(fault.ConfigurationInUse, "the configuration %q is used by: %s", e.Name, hint.List(users))
		}
		if err := p.disk.save(remove(old)); err != nil {
			return err
		}
		p.publish(func() { delete(p.contents.configurations, e.Name) })
		return nil
	})
}
