package plan

import (
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
)

// This file reads the one-file form: each instance has its type, properties and sources in place.

// instanceKeys are the keys of an instance that are no properties.
var instanceKeys = []string{"type", "from", "description", "at", "attr_value"}

// defaultInput is what the default input is called in from.
const defaultInput = "in"

// CapsuleTypes returns the type of each instance or configuration that a document declares.
func CapsuleTypes(root *document.Node) []string {
	var types []string
	for _, entry := range append([]*document.Node{root}, root.Get("capsules").Entries()...) {
		if field := entry.Get("type"); field != nil {
			types = append(types, field.Text)
		}
	}
	return types
}

func (g *graph) readCapsules(capsules *document.Node) {
	if !g.Is(capsules, document.Object) {
		return
	}
	for _, entry := range capsules.Children {
		g.add(g.readInstance(entry))
	}
	for i, entry := range capsules.Children {
		instance := &g.plan.Instances[i]
		g.readFrom(instance, entry.Get("from"))
		g.checkInputs(instance, entry)
	}
}

func (g *graph) readInstance(entry *document.Node) Instance {
	if !terminal.ValidName(entry.Key) {
		g.At(entry, "the name of an instance must be %s", terminal.NameRule)
	}
	if !g.Is(entry, document.Object) {
		return Instance{Name: entry.Key}
	}
	instance := g.typeOf(entry)
	instance.Name = entry.Key
	instance.Description, _ = g.text(entry.Get("description"))
	instance.At = g.readPosition(entry.Get("at"))

	var properties []*document.Node
	for _, child := range entry.Children {
		if !slices.Contains(instanceKeys, child.Key) {
			properties = append(properties, child)
		}
	}
	if attributes := entry.Get("attr_value"); g.Is(attributes, document.Object) {
		properties = append(properties, attributes.Children...)
	}
	g.newPropertyReader(entry, true).read(&instance, properties)
	g.checkNotices(&instance, entry)
	return instance
}

func (g *graph) readPosition(at *document.Node) *[2]float64 {
	if at == nil {
		return nil
	}
	position, _ := at.Value() // What is no value is no list of two.
	first, _ := position.Item(0)
	second, _ := position.Item(1)
	x, hasX := first.AsNumber()
	y, hasY := second.AsNumber()
	if at.Kind != document.List || position.Len() != 2 || !hasX || !hasY {
		g.At(at, "must be the position in the editor, such as [120, 40]")
		return nil
	}
	return &[2]float64{x, y}
}

func (g *graph) readFrom(receiver *Instance, from *document.Node) {
	switch {
	case from == nil:
	case receiver.known && len(receiver.Type.Inputs) == 0 && !receiver.Type.LinkedInputs:
		g.At(from, "%s (%s) has no inputs", receiver.Name, receiver.Type.Name)
	case from.Kind == document.Object:
		for _, sources := range from.Children {
			input := InputNamed(receiver.Type, sources.Key)
			g.useInput(receiver, input, sources)
			g.readSources(receiver, sources, input)
		}
	case receiver.Type.LinkedInputs:
		g.readSources(receiver, from, "")
	default:
		input := InputNamed(receiver.Type, defaultInput)
		if receiver.known && !slices.Contains(receiver.Type.Inputs, input) {
			g.At(from, "%s (%s) has no default input; write from: {INPUT: SOURCE}, with one of: %s", receiver.Name, receiver.Type.Name, hint.List(receiver.Type.Inputs))
			return
		}
		g.useInput(receiver, input, from)
		g.readSources(receiver, from, input)
	}
}

// InputNamed returns the input that a project means by name: "in" is the default input, or the only one.
func InputNamed(t capsule.Type, name string) string {
	switch {
	case name != defaultInput || t.LinkedInputs || slices.Contains(t.Inputs, defaultInput):
		return name
	case len(t.Inputs) == 1:
		return t.Inputs[0]
	default:
		return terminal.Default
	}
}

// readSources links each source to the input. With none, each gets an input of its instance's name.
func (g *graph) readSources(receiver *Instance, sources *document.Node, input string) {
	for _, source := range sources.Items() {
		from, ok := g.readSource(source)
		if !ok {
			continue
		}
		to := terminal.End{Instance: receiver.Name, Terminal: input}
		if input == "" {
			to.Terminal = from.Instance
			g.useInput(receiver, to.Terminal, source)
		}
		g.link(terminal.Link{From: from, To: to}, source, "source")
	}
}

// readSource reads INSTANCE or INSTANCE/OUTPUT.
func (g *graph) readSource(source *document.Node) (terminal.End, bool) {
	text, ok := g.text(source)
	if !ok {
		return terminal.End{}, false
	}
	if strings.Contains(text, ",") {
		g.At(source, "several sources are a list: [%.200s]", text)
		return terminal.End{}, false
	}
	name, output, named := strings.Cut(text, "/")
	sender := g.find(name, source)
	if sender == nil {
		return terminal.End{}, false
	}
	if !named {
		output, ok = DefaultOutput(sender.Type)
		if !ok && sender.known {
			g.At(source, "%s (%s) has no default output; its outputs are: %s", name, sender.Type.Name, hint.List(sender.Type.Outputs))
			return terminal.End{}, false
		}
		if !sender.known {
			output = terminal.Default
		}
	}
	g.useOutput(sender, output, source)
	return terminal.End{Instance: name, Terminal: output}, true
}

// DefaultOutput returns the output that an instance's name alone stands for: the default, or the only one.
func DefaultOutput(t capsule.Type) (string, bool) {
	if len(t.Outputs) == 1 {
		return t.Outputs[0], true
	}
	return terminal.Default, slices.Contains(t.Outputs, terminal.Default)
}
