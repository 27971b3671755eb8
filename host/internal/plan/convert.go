package plan

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/terminal"
)

// Convert returns a service of the execution form as the text of one YAML file. It compiles both, and
// fails unless their plans are the same. configurations holds the documents that the service lists.
//
// It needs no capsule types: each instance gets one that has just what the service uses of it.
func Convert(name string, service *document.Node, configurations map[string]*document.Node) ([]byte, error) {
	before, err := compileExecution(name, service, configurations)
	if err != nil {
		return nil, err
	}
	order, err := deliveryOrder(before)
	if err != nil {
		return nil, err
	}
	text := spacedOut(document.YAML.Write(oneFileOf(before, order, configurations)))

	root, err := document.YAML.Parse(text)
	if err != nil {
		return nil, err
	}
	c := NewCompiler(Scope{}, "the new file")
	c.standIns = standInsOf(before)
	after := c.Service(name, root, nil)
	if err := document.Refusal(c.Report); err != nil {
		return nil, err
	}
	if !before.normalized().Same(after.normalized()) {
		return nil, errors.New("the new file would not mean the same")
	}
	return text, nil
}

// instances are compiled configurations, by name.
type instances map[string]Instance

func (m instances) Names() iter.Seq[string] { return maps.Keys(m) }

func (m instances) Get(name string) (Instance, bool) {
	instance, found := m[name]
	return instance, found
}

// compileExecution leaves every type unknown, so that its terminals are those that links name.
func compileExecution(name string, service *document.Node, configurations map[string]*document.Node) (*Plan, error) {
	scope := Scope{Pending: "no types are known"}
	compiled := instances{}
	var reports []*document.Report
	for _, listed := range slices.Sorted(maps.Keys(configurations)) {
		c := NewCompiler(scope, "configurations/"+listed+".cfg")
		instance := c.Configuration(listed, configurations[listed])
		instance.given = capsule.Properties{}
		for _, property := range configurations[listed].Get("attr_value").Entries() {
			v, err := property.Value()
			if err != nil {
				c.Add(err)
			}
			instance.given[property.Key] = v
		}
		compiled[listed] = instance
		reports = append(reports, c.Report)
	}
	c := NewCompiler(scope, "")
	p := c.Service(name, service, compiled)
	return p, document.Refusal(append(reports, c.Report)...)
}

// standInsOf gives each instance a type with the properties and terminals that it uses. Each has the
// default terminals too, so that a name alone never stands for another.
func standInsOf(p *Plan) map[string]capsule.Type {
	standIns := map[string]capsule.Type{}
	for _, instance := range p.Instances {
		t := instance.Type
		t.Inputs = append(slices.Clone(t.Inputs), terminal.Default)
		t.Outputs = append(slices.Clone(t.Outputs), terminal.Default)
		for name, v := range instance.given {
			t.Properties = append(t.Properties, capsule.Property{Name: name, Type: v.Kind().String()})
		}
		standIns[instance.Name] = t
	}
	return standIns
}

// normalized returns p without the orders that mean nothing: only that of each output's receivers stays.
func (p *Plan) normalized() *Plan {
	sorted := *p
	sorted.Instances = slices.SortedFunc(slices.Values(p.Instances), func(a, b Instance) int { return strings.Compare(a.Name, b.Name) })
	sorted.Links = slices.SortedStableFunc(slices.Values(p.Links), func(a, b terminal.Link) int {
		return cmp.Or(strings.Compare(a.From.Instance, b.From.Instance), strings.Compare(a.From.Terminal, b.From.Terminal))
	})
	return &sorted
}

// deliveryOrder returns the instances so that each output's receivers are in the order in which they get
// its signals, and otherwise as they are. In one file, that order is the only one there is.
func deliveryOrder(p *Plan) ([]Instance, error) {
	after := map[string][]string{} // the instances that each must follow
	previous := map[terminal.End]string{}
	for _, link := range p.Links {
		if earlier := previous[link.From]; earlier != "" && earlier != link.To.Instance {
			after[link.To.Instance] = append(after[link.To.Instance], earlier)
		}
		previous[link.From] = link.To.Instance
	}
	byName := instances{}
	for _, instance := range p.Instances {
		byName[instance.Name] = instance
	}
	var order []Instance
	begun, placed := map[string]bool{}, map[string]bool{}
	var place func(name string) error
	place = func(name string) error {
		if placed[name] {
			return nil
		}
		if begun[name] {
			return fmt.Errorf("%s gets one output's signals before another receiver and another's after it, which one file cannot say; list the receivers in one order", name)
		}
		begun[name] = true
		for _, earlier := range after[name] {
			if err := place(earlier); err != nil {
				return err
			}
		}
		placed[name] = true
		order = append(order, byName[name])
		return nil
	}
	for _, instance := range p.Instances {
		if err := place(instance.Name); err != nil {
			return nil, err
		}
	}
	return order, nil
}

func oneFileOf(p *Plan, order []Instance, configurations map[string]*document.Node) *document.Node {
	root := &document.Node{Kind: document.Object}
	if p.Description != "" {
		root.Add("description", document.NewString(p.Description))
	}
	// This form's defaults are the opposite of the execution form's.
	if !p.AutoStart {
		root.Add("auto_start", &document.Node{Kind: document.Bool, Text: "false"})
	}
	if !p.KeepState {
		root.Add("keep_state", &document.Node{Kind: document.Bool, Text: "false"})
	}
	incoming := map[string][]terminal.Link{}
	for _, link := range p.Links {
		incoming[link.To.Instance] = append(incoming[link.To.Instance], link)
	}
	capsules := root.Add("capsules", &document.Node{Kind: document.Object})
	for _, instance := range order {
		entry := capsules.Add(instance.Name, &document.Node{Kind: document.Object})
		entry.Add("type", document.NewString(instance.Type.Name))
		if links := incoming[instance.Name]; links != nil {
			entry.Add("from", fromOf(links))
		}
		addProperties(entry, configurations[instance.Name].Get("attr_value"))
	}
	return root
}

// fromOf returns the shortest from that has these links to one instance.
func fromOf(links []terminal.Link) *document.Node {
	hasInputIn := slices.ContainsFunc(links, func(link terminal.Link) bool { return link.To.Terminal == defaultInput })
	inputs := &document.Node{Kind: document.Object}
	for _, link := range links {
		input, source := link.To.Terminal, link.From.Instance
		if input == terminal.Default && !hasInputIn {
			input = defaultInput
		}
		if link.From.Terminal != terminal.Default {
			source += "/" + link.From.Terminal
		}
		if inputs.Get(input) == nil {
			inputs.Add(input, &document.Node{Kind: document.List})
		}
		inputs.Get(input).Add("", document.NewString(source))
	}
	from := &document.Node{Kind: document.Object}
	for _, sources := range inputs.Children {
		input := sources.Key
		if len(sources.Children) == 1 {
			sources = sources.Children[0]
		}
		from.Add(input, sources)
	}
	if len(from.Children) == 1 && links[0].To.Terminal == terminal.Default {
		return from.Children[0]
	}
	return from
}

func addProperties(entry, properties *document.Node) {
	reserved := &document.Node{Kind: document.Object}
	for _, property := range properties.Entries() {
		holder := entry
		if slices.Contains(instanceKeys, property.Key) {
			holder = reserved
		}
		keepLiteral(holder.Add(property.Key, property.Clone()))
	}
	if len(reserved.Children) > 0 {
		entry.Add("attr_value", reserved)
	}
}

// keepLiteral keeps ${ in n's strings from being filled in.
func keepLiteral(n *document.Node) {
	n.Text = expr.QuoteTemplate(n.Text)
	for _, child := range n.Children {
		keepLiteral(child)
	}
}

// spacedOut puts a blank line between instances.
func spacedOut(text []byte) []byte {
	var spaced strings.Builder
	previous := ""
	for line := range strings.Lines(string(text)) {
		beginsInstance := strings.HasPrefix(line, "  ") && line[2] != ' '
		if beginsInstance && strings.HasPrefix(previous, "    ") {
			spaced.WriteByte('\n')
		}
		spaced.WriteString(line)
		previous = line
	}
	return []byte(spaced.String())
}
