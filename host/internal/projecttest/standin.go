package projecttest

import (
	"slices"

	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// newStandIn returns a capsule that takes the place of a module's. It emits only that its link is up.
// It fills its templates for each signal, so that one which does not fit them is a failure here too.
func newStandIn(ctx capsule.Context, t capsule.Type, properties capsule.Properties) capsule.Capsule {
	if t.ConnectedOutput != "" {
		ctx.After(0, func() { ctx.Output(t.ConnectedOutput).Emit(value.Bool(true)) })
	}
	f := newFiller(t, properties)
	return capsule.HandlerFunc(func(_ string, v value.Value) {
		_, err := f.fill(&expr.Env{Input: v, Now: ctx.Now, Time: ctx.Time})
		if err != nil {
			ctx.Reject(err)
		}
	})
}

// templatesOf returns, by name, the properties that are worked out from each signal: templates, and expressions over it alone.
func templatesOf(t capsule.Type) map[string]capsule.Property {
	templates := map[string]capsule.Property{}
	for _, p := range t.Properties {
		isExpression := p.Syntax == capsule.SyntaxExpression && p.Type == value.KindString.String() && slices.Equal(p.Variables, []string{"input"})
		if p.Syntax == capsule.SyntaxTemplate || isExpression {
			templates[p.Name] = p
		}
	}
	return templates
}

// filler fills one instance's templates. Secrets stay as they are written.
type filler map[string]fillFunc

type fillFunc func(*expr.Env) (value.Value, error)

func newFiller(t capsule.Type, properties capsule.Properties) filler {
	f := filler{}
	for name, p := range templatesOf(t) {
		switch {
		case !properties.Has(name):
		case p.Syntax == capsule.SyntaxExpression:
			f[name] = compileExpression(properties, name)
		default:
			f[name] = compileTemplates(properties[name], p.Variables, escapeOf(t.Name, name, properties))
		}
	}
	return f
}

func compileExpression(properties capsule.Properties, name string) fillFunc {
	compiled, err := properties.Expression(name, expr.ResultAny)
	if err != nil {
		return func(*expr.Env) (value.Value, error) { return value.Value{}, err }
	}
	return func(env *expr.Env) (value.Value, error) {
		v, err := compiled.Value(env)
		return v.Clone(), err
	}
}

// fill returns a map with each template's text.
func (f filler) fill(env *expr.Env) (value.Value, error) {
	fields := make(map[string]value.Value, len(f))
	for name, fill := range f {
		v, err := fill(env)
		if err != nil {
			return v, err
		}
		fields[name] = v
	}
	return value.Map(fields), nil
}

// compileTemplates takes a template, or a list or a map of them.
func compileTemplates(v value.Value, variables []string, escape expr.Escape) fillFunc {
	switch v.Kind() {
	case value.KindMap:
		fields := filler{}
		for name, field := range v.Fields() {
			fields[name] = compileTemplates(field, variables, escape)
		}
		return fields.fill
	case value.KindList:
		var items []fillFunc
		for item := range v.Items() {
			items = append(items, compileTemplates(item, variables, escape))
		}
		return func(env *expr.Env) (value.Value, error) { return fillList(items, env) }
	}
	text, isText := v.AsString()
	template, err := expr.ParseTemplate(text, variables)
	if !isText || err != nil {
		return func(*expr.Env) (value.Value, error) { return v, err }
	}
	return func(env *expr.Env) (value.Value, error) {
		filled, err := template.Fill(nil, env, escape)
		return value.String(string(filled)), err
	}
}

func fillList(items []fillFunc, env *expr.Env) (value.Value, error) {
	filled := make([]value.Value, len(items))
	for i, fill := range items {
		var err error
		filled[i], err = fill(env)
		if err != nil {
			return value.Value{}, err
		}
	}
	return value.List(filled...), nil
}

// escapeOf returns how a bundled capsule writes values into a template. A declaration does not tell.
func escapeOf(capsuleType, property string, properties capsule.Properties) expr.Escape {
	switch capsuleType + "." + property {
	case "mqtt_out.topic":
		return expr.EscapeMQTT
	case "nats_out.subject":
		return expr.EscapeNATS
	case "http_out.url":
		return expr.EscapeURL
	case "http_out.headers":
		return expr.EscapeHeader
	case "http_out.body":
		return bodyEscape(properties.String("body_format"))
	}
	return expr.EscapeNone
}

func bodyEscape(format string) expr.Escape {
	switch format {
	case "json":
		return expr.EscapeJSON
	case "form":
		return expr.EscapeForm
	case "line_protocol":
		return expr.EscapeLineProtocol
	}
	return expr.EscapeNone
}
