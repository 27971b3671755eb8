package project

import (
	"slices"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/x/hint"
)

// Service is a graph of configurations.
type Service struct {
	Document
	AutoStart bool
	// Instances and Links are in the file's order. An instance has its configuration's name.
	Instances []string
	Links     []terminal.Link
}

// catalog is what a service is checked against.
type catalog struct {
	types          map[string]capsule.Type
	configurations map[string]*Configuration
	// edited, if set, stands in for the configuration of its name.
	edited *Configuration
}

// typeOf finds nothing for a configuration that is missing or broken, which is reported elsewhere.
func (c catalog) typeOf(instance string) (capsule.Type, bool) {
	configuration := c.configurations[instance]
	if c.edited != nil && c.edited.Name == instance {
		configuration = c.edited
	}
	if configuration == nil {
		return capsule.Type{}, false
	}
	t, known := c.types[configuration.Type]
	return t, known
}

type serviceReader struct {
	*report
	catalog
	service *Service
	listed  map[string]bool
	linked  map[terminal.Link]bool
}

func readService(name string, data []byte, c catalog, r *report) *Service {
	document, tree := readDocument(place{servicesFolder, name}, data, r)
	s := &Service{Document: document}
	if !r.isObject(tree, "auto_start", "execution") {
		return s
	}
	if autoStart := tree.get("auto_start"); r.is(autoStart, boolean) {
		s.AutoStart = autoStart.text == "true"
	}
	if execution := tree.get("execution"); r.is(execution, list) {
		reader := serviceReader{r, c, s, map[string]bool{}, map[terminal.Link]bool{}}
		for _, name := range reader.readInstances(execution) {
			reader.readOutputs(name.text, name.parent.get("receivers"))
		}
	}
	return s
}

func (r serviceReader) readInstances(execution *node) (names []*node) {
	for _, entry := range execution.children {
		if !r.isObject(entry, "name", "receivers") {
			continue
		}
		name := r.requireString(entry, "name")
		switch {
		case name == nil:
			continue
		case r.listed[name.text]:
			r.at(name, "%.64q is listed twice; for a second instance make a second configuration", name.text)
			continue
		case r.configurations[name.text] == nil:
			r.at(name, "no configuration %.64q; the configurations are: %s", name.text, choices[*Configuration](r.configurations))
		}
		r.listed[name.text] = true
		names, r.service.Instances = append(names, name), append(r.service.Instances, name.text)
	}
	return names
}

func (r serviceReader) readOutputs(instance string, outputs *node) {
	if !r.is(outputs, object) {
		return
	}
	t, known := r.typeOf(instance)
	for _, output := range outputs.children {
		if known && !slices.Contains(t.Outputs, output.key) {
			r.at(output, "%s (%s) has no such output; it has: %s", instance, t.Name, hint.List(t.Outputs))
		}
		if r.is(output, list) {
			for _, receiver := range output.children {
				r.readReceiver(terminal.End{Instance: instance, Terminal: output.key}, receiver)
			}
		}
	}
}

func (r serviceReader) readReceiver(from terminal.End, receiver *node) {
	if !r.isObject(receiver, "name", "input") {
		return
	}
	name, input := r.requireString(receiver, "name"), receiver.get("input")
	if name == nil || (input != nil && !r.is(input, str)) {
		return
	}
	if input == nil {
		input = &node{parent: receiver, key: "input", text: terminal.Default}
	}
	link := terminal.Link{From: from, To: terminal.End{Instance: name.text, Terminal: input.text}}
	switch t, known := r.typeOf(name.text); {
	case !r.listed[name.text]:
		r.at(name, "no instance %.64q in this service; it has: %s", name.text, choices[bool](r.listed))
	case known && !slices.Contains(t.Inputs, input.text):
		r.at(input, "%s (%s) has no input %.64q; it has: %s", name.text, t.Name, input.text, hint.List(t.Inputs))
	case r.linked[link]:
		r.at(receiver, "this receiver is listed twice, and would get each signal twice")
	}
	r.linked[link] = true
	r.service.Links = append(r.service.Links, link)
}
