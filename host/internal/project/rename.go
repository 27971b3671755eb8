package project

import (
	"slices"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

// RenameConfiguration renames a configuration, also in the services that use it: all or nothing.
func (p *Project) RenameConfiguration(e Edit) (saved Document, err error) {
	err = p.exclusively(func() error {
		if saved, err = p.current(place{configurationsFolder, e.Name}, e.IfMatch, true); err != nil {
			return err
		}
		name, err := readNewName(e.Body)
		if err != nil || name == e.Name {
			return err
		}
		if p.contents.configurations[name] != nil {
			return fault.New(fault.NameTaken, "there is already a configuration %q", name)
		}
		saved.Name = name
		return p.rename(p.contents.configurations[e.Name], name)
	})
	return saved, err
}

func readNewName(body []byte) (string, error) {
	tree, err := parseBody(body)
	if err != nil {
		return "", err
	}
	var r report
	r.isObject(tree, "name")
	name := r.requireString(tree, "name")
	if name != nil && !terminal.ValidName(name.text) {
		r.at(name, "%.80q is not %s", name.text, terminal.NameRule)
	}
	if err := refusal(r); err != nil {
		return "", err
	}
	return name.text, nil
}

func (p *Project) rename(old *Configuration, name string) error {
	changes, services := p.contents.renaming(old, name)
	if err := p.disk.save(changes...); err != nil {
		return err
	}
	next := *old
	next.Name = name
	p.publish(func() {
		delete(p.contents.configurations, old.Name)
		p.contents.configurations[name] = &next
		for _, s := range services {
			p.contents.putService(s)
		}
	})
	return nil
}

// renaming returns a rename's changes, and the services as it leaves them.
func (c contents) renaming(old *Configuration, name string) (changes []change, services []*Service) {
	changes = []change{{place: place{configurationsFolder, name}, data: old.JSON, model: old.place}}
	for _, user := range c.usersOf(old.Name) {
		s := c.services[user].withInstanceRenamed(old.Name, name)
		services, changes = append(services, s), append(changes, replace(c.services[user].Document, s.Document))
	}
	return append(changes, remove(old.Document)), services
}

func (s *Service) withInstanceRenamed(from, to string) *Service {
	rename := func(name *string) {
		if *name == from {
			*name = to
		}
	}
	tree := s.tree()
	for _, entry := range tree.get("execution").entries() {
		rename(&entry.get("name").text)
		for _, output := range entry.get("receivers").entries() {
			for _, receiver := range output.children {
				rename(&receiver.get("name").text)
			}
		}
	}
	next := &Service{documentOf(s.place, tree), s.AutoStart, slices.Clone(s.Instances), slices.Clone(s.Links)}
	for i := range next.Instances {
		rename(&next.Instances[i])
	}
	for i := range next.Links {
		rename(&next.Links[i].From.Instance)
		rename(&next.Links[i].To.Instance)
	}
	return next
}
