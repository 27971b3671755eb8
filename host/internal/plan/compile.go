package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/base/hint"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Scope is what a document is compiled against.
type Scope struct {
	Types map[string]capsule.Type
	// Pending, if set, says which module is not up yet. An unknown type then makes a plan wait.
	Pending string
	// Params is a map.
	Params value.Value
	// Check calls a type's own Check, which may wait for another process. If it is nil, none is called.
	Check func(capsule.Type, capsule.Properties) error
}

// Compiler compiles one file. If its report then has problems, the result must not be run.
// A warning is a mistake that the released form of document has always let pass.
type Compiler struct {
	Scope
	*document.Report
	// spelled holds the numbers and bools that were taken as the strings that they spell.
	spelled map[*document.Node]bool
	// standIns are the types of a converted service's instances, by the instance's name.
	standIns map[string]capsule.Type
}

// NewCompiler returns a compiler for the file of that name.
func NewCompiler(scope Scope, file string) *Compiler {
	return &Compiler{Scope: scope, Report: &document.Report{File: file}, spelled: map[*document.Node]bool{}}
}

// JSON returns the compiled document as the API shows it: YAML's 1.10 is "1.10" where it meant that.
func (c *Compiler) JSON(root *document.Node) []byte {
	return root.AppendJSON(nil, func(n *document.Node) bool { return c.spelled[n] && n.LosesSpelling() })
}

// IsOneFile tells the two forms of a service's document apart.
func IsOneFile(root *document.Node) bool { return root.Get("capsules") != nil }

// Service compiles a service. The released form lists configurations, which are compiled before.
func (c *Compiler) Service(name string, root *document.Node, configurations Configurations) *Plan {
	p := &Plan{Name: name, Params: c.Params}
	if !c.IsObject(root, "auto_start", "execution", "capsules", "keep_state", "description") {
		return p
	}
	oneFile := IsOneFile(root)
	p.AutoStart = c.Flag(root.Get("auto_start"), oneFile)
	p.KeepState = c.Flag(root.Get("keep_state"), oneFile)
	p.Description, _ = c.text(root.Get("description"))

	g := &graph{Compiler: c, plan: p, index: map[string]int{}, linked: map[terminal.Link]bool{}}
	switch execution := root.Get("execution"); {
	case oneFile && execution != nil:
		c.At(execution, "a service has capsules or execution, not both")
	case oneFile:
		g.readCapsules(root.Get("capsules"))
	default:
		g.readExecution(execution, configurations)
	}
	for _, instance := range p.Instances {
		if !instance.known && c.Pending != "" {
			p.Waiting = true
			p.unfit = fmt.Errorf("%s: no capsule type %s yet: %s", instance.Name, instance.Type.Name, c.Pending)
		}
	}
	return p
}

// text is [document.Report.Text], and remembers a number or bool that stood for a string.
func (c *Compiler) text(n *document.Node) (string, bool) {
	text, ok := c.Text(n)
	if !ok {
		return "", false
	}
	if n.Kind != document.String {
		c.spelled[n] = true
	}
	if err := cutShort(n); err != nil {
		c.Add(err)
	}
	return text, true
}

// typeOf returns an instance of the type that entry names, without properties.
func (c *Compiler) typeOf(entry *document.Node) Instance {
	field := c.Require(entry, "type")
	name, ok := c.text(field)
	if !ok {
		return Instance{}
	}
	t, known := c.Types[name]
	if c.standIns != nil {
		t, known = c.standIns[entry.Key]
	}
	if !known && c.Pending == "" {
		c.At(field, "no capsule type %.64q; %s", name, typeHint{name, c.Types})
	}
	t.Name = name
	return Instance{Type: t, known: known}
}

// bundledModules names the module of each capsule type that comes with the host but is not built in.
var bundledModules = map[string]string{
	"mqtt_in": "mqtt", "mqtt_out": "mqtt",
	"nats_in": "nats", "nats_out": "nats", "remote": "nats",
	"http_poll": "http_client", "http_out": "http_client",
	"modbus_in": "modbus", "modbus_out": "modbus",
	"opcua_in": "opcua", "exec": "exec",
}

// BundledModule returns the bundled module that provides a capsule type, or "".
func BundledModule(capsuleType string) string { return bundledModules[capsuleType] }

// typeHint prints as the way out of an unknown type.
type typeHint struct {
	wrong string
	types map[string]capsule.Type
}

func (h typeHint) String() string {
	if module := BundledModule(h.wrong); module != "" {
		return fmt.Sprintf("it comes with the module %s: add --module %[1]s", module)
	}
	names := slices.Sorted(maps.Keys(h.types))
	return "the types are: " + hint.List(names) + hint.Near(h.wrong, append(names, slices.Sorted(maps.Keys(bundledModules))...))
}

// resolve fills in the defaults of an instance whose properties have been read, and checks the whole.
func (r *propertyReader) resolve(instance *Instance) {
	t := instance.Type
	t.Check = nil
	if r.Check != nil && instance.Type.Check != nil && len(r.Problems) == r.problemsBefore {
		t.Check = func(p capsule.Properties) error { return r.Check(instance.Type, p) }
	}
	var errs []error
	instance.given = r.given
	instance.Properties, errs = t.Resolve(r.given)
	for _, err := range errs {
		if !capsule.PreventsRunning(err) && len(r.Warnings) > 0 {
			continue // It is among them.
		}
		wrong, ok := errors.AsType[*capsule.PropertyError](err)
		if !ok {
			r.At(r.holder, "%v", err)
			continue
		}
		name, key, inMap := strings.Cut(wrong.Property, ".")
		_, readable := r.given[name]
		switch n := r.nodes[name]; {
		case n == nil:
			r.At(r.holder.Absent(wrong.Property), "%v", wrong.Err)
		case inMap && n.Get(key) != nil:
			r.At(n.Get(key), "%v", wrong.Err)
		case inMap: // The map came from a parameter.
			r.At(n, "%s: %v", key, wrong.Err)
		case readable:
			r.At(n, "%v%s", wrong.Err, typeCure(n, wrong.Property))
		}
	}
}
