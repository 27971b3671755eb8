package wire

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/gateway"
)

// Text makes s fit for a protobuf string, which must be UTF-8 or the whole stream ends, and for
// a message of bounded size.
func Text(s string) string {
	const most = 64 << 10
	if len(s) > most {
		s = s[:most] + "…"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// EncodeError returns nil for nil.
func EncodeError(err error) *pb.Error {
	if err == nil {
		return nil
	}
	e := fault.From(err)
	return &pb.Error{Code: string(e.Code), Message: Text(e.Message), Field: Text(e.Field)}
}

// DecodeError returns nil for nil, and otherwise a [*fault.Error].
func DecodeError(e *pb.Error) error {
	if e == nil {
		return nil
	}
	return &fault.Error{Code: fault.Code(e.GetCode()), Message: e.GetMessage(), Field: e.GetField()}
}

// DecodeCaller reads a caller field.
func DecodeCaller(text string) (access.Caller, error) {
	if text == "" {
		return access.Caller{Role: access.Admin}, nil
	}
	caller, err := access.ParseCaller(text)
	if err != nil {
		return caller, fault.New(fault.BadRequest, "%v", err)
	}
	return caller, nil
}

// EncodeRoute is the reverse of [DecodeRoute].
func EncodeRoute(r gateway.Route) *pb.Route {
	return &pb.Route{Method: r.Method, Prefix: r.Prefix, Exact: r.Exact, Role: string(r.Role), Upgrade: r.Upgrade, Streaming: r.Streaming}
}

// DecodeRoute checks a route.
func DecodeRoute(r *pb.Route) (gateway.Route, error) {
	pattern := gateway.Route{Method: r.GetMethod(), Prefix: r.GetPrefix(), Exact: r.GetExact()}.String()
	route, err := gateway.ParseRoute(pattern, access.Role(r.GetRole()))
	route.Upgrade, route.Streaming = r.GetUpgrade(), r.GetStreaming()
	return route, err
}

// EncodeType is the reverse of [DecodeType].
func EncodeType(t capsule.Type) *pb.CapsuleType {
	text := func(v *value.Value) string {
		if v == nil {
			return ""
		}
		return v.String()
	}
	encoded := &pb.CapsuleType{
		Name: t.Name, Category: t.Category, Description: t.Description, Inputs: t.Inputs, Outputs: t.Outputs,
		FailureOutput: t.FailureOutput, ConnectedOutput: t.ConnectedOutput, LinkedInputs: t.LinkedInputs,
		Sink: t.Sink, Resumes: t.Resumes, Alarm: t.Alarm,
	}
	for _, p := range t.Properties {
		encoded.Properties = append(encoded.Properties, &pb.Property{
			Name: p.Name, Type: p.Type, Required: p.Required, Choices: p.Choices, Description: p.Description,
			DefaultJson: text(p.Default), MinJson: text(p.Min), MaxJson: text(p.Max),
			Syntax: p.Syntax, Result: p.Result, Variables: p.Variables,
		})
	}
	return encoded
}

// DecodeType returns a type without its functions.
func DecodeType(t *pb.CapsuleType) (capsule.Type, error) {
	var problems []error
	parse := func(property, text string) *value.Value {
		if text == "" {
			return nil
		}
		v, err := value.ParseJSON([]byte(text))
		if err != nil {
			problems = append(problems, fmt.Errorf("capsule %q, property %q: %w", t.GetName(), property, err))
		}
		return &v
	}
	decoded := capsule.Type{
		Name: t.GetName(), Category: t.GetCategory(), Description: t.GetDescription(), Inputs: t.GetInputs(), Outputs: t.GetOutputs(),
		FailureOutput: t.GetFailureOutput(), ConnectedOutput: t.GetConnectedOutput(), LinkedInputs: t.GetLinkedInputs(),
		Sink: t.GetSink(), Resumes: t.GetResumes(), Alarm: t.GetAlarm(),
	}
	for _, p := range t.GetProperties() {
		name := p.GetName()
		decoded.Properties = append(decoded.Properties, capsule.Property{
			Name: name, Type: p.GetType(), Required: p.GetRequired(), Choices: p.GetChoices(), Description: p.GetDescription(),
			Default: parse(name, p.GetDefaultJson()), Min: parse(name, p.GetMinJson()), Max: parse(name, p.GetMaxJson()),
			Syntax: p.GetSyntax(), Result: p.GetResult(), Variables: p.GetVariables(),
		})
	}
	return decoded, errors.Join(problems...)
}

// EncodeProperties is the reverse of [DecodeProperties].
func EncodeProperties(p capsule.Properties) string { return value.Map(p).String() }

// DecodeProperties reads a properties_json field.
func DecodeProperties(text string) (capsule.Properties, error) {
	v, err := value.ParseJSON([]byte(text))
	return maps.Collect(v.Fields()), err
}

// NameRule describes [ValidName] for error messages.
const NameRule = "1 to 63 lower-case letters, digits or _"

// ValidName reports whether name may name a module, a setting or a metric.
func ValidName(name string) bool {
	return terminal.ValidName(name) && name == strings.ToLower(name) && !strings.Contains(name, "-")
}
