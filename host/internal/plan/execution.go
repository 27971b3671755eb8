package plan

import (
	"iter"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/terminal"
)

// This file reads the execution form: a service lists configurations, each in a file of its own.

// Configurations are a project's compiled configurations.
type Configurations interface {
	Get(name string) (Instance, bool)
	Names() iter.Seq[string]
}

// Configuration compiles a configuration, to the instance that each service which lists it gets.
func (c *Compiler) Configuration(name string, root *document.Node) Instance {
	var instance Instance
	if c.IsObject(root, "type", "attr_value") {
		instance = c.typeOf(root)
		attributes := root.Get("attr_value")
		if !c.Is(attributes, document.Object) {
			attributes = root.Absent("attr_value")
		}
		c.newPropertyReader(attributes, false).read(&instance, attributes.Children)
	}
	instance.Name, instance.Configuration = name, name
	return instance
}

// Listed returns the names of the configurations that a service's document lists.
func Listed(root *document.Node) []string {
	var names []string
	for _, entry := range root.Get("execution").Entries() {
		if field := entry.Get("name"); field != nil {
			name, _ := field.AsText()
			names = append(names, name)
		}
	}
	return names
}

// RenameListed renames a configuration in a service's document, which has no problems.
func RenameListed(root *document.Node, from, to string) {
	rename := func(field *document.Node) {
		if name, _ := field.AsText(); name == from {
			field.Kind, field.Text, field.Spelling = document.String, to, ""
		}
	}
	for _, entry := range root.Get("execution").Entries() {
		rename(entry.Get("name"))
		for _, output := range entry.Get("receivers").Entries() {
			for _, receiver := range output.Children {
				rename(receiver.Get("name"))
			}
		}
	}
}

func (g *graph) readExecution(execution *document.Node, configurations Configurations) {
	if !g.Is(execution, document.List) {
		return
	}
	var entries []*document.Node // of each instance
	for _, entry := range execution.Children {
		if !g.IsObject(entry, "name", "receivers") {
			continue
		}
		field := g.Require(entry, "name")
		name, ok := g.text(field)
		if !ok {
			continue
		}
		if _, listed := g.index[name]; listed {
			g.At(field, "%.64q is listed twice; for a second instance make a second configuration", name)
			continue
		}
		instance, found := configurations.Get(name)
		if !found {
			g.At(field, "no configuration %.64q; the configurations are: %s", name, document.SortedChoices(name, configurations.Names()))
		}
		instance.Name = name
		g.add(instance)
		entries = append(entries, entry)
	}
	for i, entry := range entries {
		g.readReceivers(&g.plan.Instances[i], entry.Get("receivers"))
	}
	for i, entry := range entries {
		g.checkInputs(&g.plan.Instances[i], entry)
	}
}

func (g *graph) readReceivers(sender *Instance, outputs *document.Node) {
	if !g.Is(outputs, document.Object) {
		return
	}
	for _, output := range outputs.Children {
		g.useOutput(sender, output.Key, output)
		if !g.Is(output, document.List) {
			continue
		}
		for _, receiver := range output.Children {
			g.readReceiver(terminal.End{Instance: sender.Name, Terminal: output.Key}, receiver)
		}
	}
}

func (g *graph) readReceiver(from terminal.End, receiver *document.Node) {
	if !g.IsObject(receiver, "name", "input") {
		return
	}
	nameField, inputField := g.Require(receiver, "name"), receiver.Get("input")
	name, hasName := g.text(nameField)
	input, hasInput := g.text(inputField)
	if inputField == nil {
		inputField, input, hasInput = receiver.Absent("input"), terminal.Default, true
	}
	if !hasName || !hasInput {
		return
	}
	instance := g.find(name, nameField)
	if instance == nil {
		return
	}
	g.useInput(instance, input, inputField)
	g.link(terminal.Link{From: from, To: terminal.End{Instance: name, Terminal: input}}, receiver, "receiver")
}
