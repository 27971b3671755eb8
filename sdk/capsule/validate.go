package capsule

import (
	"fmt"
	"slices"

	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// Validate reports a mistake in the declaration of t itself.
func (t Type) Validate() error {
	properties := make([]string, len(t.Properties))
	for i, p := range t.Properties {
		properties[i] = p.Name
		kind, isKind := value.ParseKind(p.Type)
		if p.Type != typeAny && (!isKind || kind == value.KindBytes) {
			return fmt.Errorf("capsule %q: property %q has the type %q; use int, bool, double, string, list, map or any", t.Name, p.Name, p.Type)
		}
		if p.Syntax != "" && p.Syntax != SyntaxExpression && p.Syntax != SyntaxTemplate {
			return fmt.Errorf("capsule %q: property %q has the syntax %q; use expression or template", t.Name, p.Name, p.Syntax)
		}
		if p.Default != nil {
			if _, err := p.accept(*p.Default); err != nil {
				return fmt.Errorf("capsule %q: the default of %q: %w", t.Name, p.Name, err)
			}
		}
	}
	for _, names := range [][]string{{t.Name}, t.Inputs, t.Outputs, properties} {
		for i, name := range names {
			if !terminal.ValidName(name) {
				return fmt.Errorf("capsule %.80q: the name %.80q is not %s", t.Name, name, terminal.NameRule)
			}
			if slices.Contains(names[:i], name) {
				return fmt.Errorf("capsule %q declares %q twice", t.Name, name)
			}
		}
	}
	for _, output := range []string{t.FailureOutput, t.ConnectedOutput} {
		if output != "" && !slices.Contains(t.Outputs, output) {
			return fmt.Errorf("capsule %q: %.80q is not one of its outputs", t.Name, output)
		}
	}
	if t.New == nil {
		return fmt.Errorf("capsule %q has no New function", t.Name)
	}
	return nil
}
