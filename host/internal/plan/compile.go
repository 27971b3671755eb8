package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/terminal"
)

// Scope is what a document is compiled against.
type Scope struct {
	Types map[string]capsule.Type
	// Pending, if set, says which module is not up yet. An unknown type then makes a plan wait.
	Pending string
	Common
	// Check calls a type's own Check, which may wait for another process. If it is nil, none is called.
	Check func(capsule.Type, capsule.Properties) error
}

// Common is what a project's services have in common. It never changes.
type Common struct {
	Params Params
	// Assignments are each KEY=VALUE, and win over a service's own parameters. Params have them already.
	Assignments []string
	// Forced, unless nil, are all the parameters of a service under test, in place of any others.
	Forced     Params
	Tables     map[string]*expr.Constant
	Blueprints map[string]File
	// Texts are the project's files that all this was read from, by their paths.
	Texts map[string][]byte
}

// Same reports whether every document compiles to the same with either.
func (c Common) Same(other Common) bool {
	sameFile := func(a, b File) bool { return a.ETag == b.ETag }
	return maps.Equal(c.Params, other.Params) && slices.Equal(c.Assignments, other.Assignments) && maps.Equal(c.Forced, other.Forced) &&
		maps.Equal(c.Tables, other.Tables) && maps.EqualFunc(c.Blueprints, other.Blueprints, sameFile)
}

// Compiler compiles one file. If its report then has problems, the result must not be run.
// A warning is a mistake that the execution form has always let pass.
type Compiler struct {
	Scope
	*document.Report
	expressions *expr.Scope
	// spelled holds the numbers and bools that were taken as the strings that they spell.
	spelled map[*document.Node]bool
	// standIns are the types of a converted service's instances, by the instance's name.
	standIns map[string]capsule.Type
}

// NewCompiler returns a compiler for the file of that name.
func NewCompiler(scope Scope, file string) *Compiler {
	if scope.Forced != nil {
		scope.Params = scope.Forced
	}
	return &Compiler{
		Scope: scope, Report: &document.Report{File: file},
		expressions: expr.NewScope(scope.Params, scope.Tables), spelled: map[*document.Node]bool{},
	}
}

// JSON returns the compiled document as the API shows it: YAML's 1.10 is "1.10" where it meant that.
func (c *Compiler) JSON(root *document.Node) []byte {
	return root.AppendJSON(nil, func(n *document.Node) bool { return c.spelled[n] && n.LosesSpelling() })
}

// IsOneFile tells the two forms of a service's document apart: this one lists no configurations.
func IsOneFile(root *document.Node) bool {
	return root.Get("capsules") != nil || root.Get("blueprint") != nil
}

// Service compiles a service. The execution form lists configurations, which are compiled before.
func (c *Compiler) Service(name string, root *document.Node, configurations Configurations) *Plan {
	p := &Plan{Name: name, AutoStart: IsOneFile(root), KeepState: IsOneFile(root), Params: c.Params, Expressions: c.expressions}
	files := c.filesOf(root)
	if files == nil {
		return p
	}
	p.Params = c.readParams(files)
	c.expressions = expr.NewScope(p.Params, c.Tables)
	p.Expressions = c.expressions
	c.inEach(files, func(root *document.Node) {
		p.AutoStart = c.Flag(root.Get("auto_start"), p.AutoStart)
		p.KeepState = c.Flag(root.Get("keep_state"), p.KeepState)
		if description, given := c.text(root.Get("description")); given {
			p.Description = description
		}
	})
	g := &graph{Compiler: c, plan: p, index: map[string]int{}, linked: map[terminal.Link]bool{}}
	c.inEach(files[:1], func(root *document.Node) { g.read(root, configurations) })

	for _, instance := range p.Instances {
		if !instance.known && c.Pending != "" {
			p.Waiting = true
			p.unfit = fmt.Errorf("%s: no capsule type %s yet: %s", instance.Name, instance.Type.Name, c.Pending)
		}
	}
	if len(c.Problems) == 0 && !p.Waiting { // Or not every property has been read.
		c.checkParamsAreRead(files)
	}
	for _, problem := range c.Problems {
		if problem.File != c.File {
			problem.Service = name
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
