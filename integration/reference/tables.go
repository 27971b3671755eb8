// Package reference writes the docs' tables of capsules and settings from what the binaries declare.
// A page marks a table's place with two lines:
//
//	<!-- generated: capsule alarm -->
//	<!-- end -->
//
// The other subjects are "settings MODULE" and "key properties". `make generate` fills them in.
package reference

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// Tables holds the Markdown of each subject.
type Tables map[string]string

// NewTables returns the tables of the capsule types and of the modules' settings.
func NewTables(types []capsule.Type, modules []*pb.Description) Tables {
	tables := Tables{"key properties": propertyHeading + propertyRows(capsule.KeyProperties())}
	for _, t := range types {
		tables["capsule "+t.Name] = capsuleTable(t)
	}
	for _, m := range modules {
		if len(m.GetSettings()) > 0 {
			tables["settings "+m.GetName()] = settingsTable(m.GetSettings())
		}
	}
	return tables
}

var place = regexp.MustCompile(`(?ms)^<!-- generated: ([^\n]*) -->\n.*?^<!-- end -->$`)

// Fill returns the page with its marked places filled, and their subjects.
func (t Tables) Fill(page string) (filled string, subjects []string, err error) {
	const opening = "<!-- generated: "
	filled = place.ReplaceAllStringFunc(page, func(marked string) string {
		subject := place.FindStringSubmatch(marked)[1]
		subjects = append(subjects, subject)
		if t[subject] == "" {
			err = fmt.Errorf("no binary declares %q", subject)
		}
		return opening + subject + " -->\n" + t[subject] + "\n<!-- end -->"
	})
	if strings.Count("\n"+page, "\n"+opening) != len(subjects) {
		err = fmt.Errorf("a line %s… --> has no line <!-- end -->", opening)
	}
	return filled, subjects, err
}

const propertyHeading = "| Property | Takes | Default | Meaning |\n|---|---|---|---|\n"

func capsuleTable(t capsule.Type) string {
	inputs := terminals(t.Inputs)
	if t.LinkedInputs {
		inputs = "whatever its links name"
	}
	text := fmt.Sprintf("%s\n\nInputs: %s. Outputs: %s.\n", prose(t.Description), inputs, terminals(t.Outputs))
	if len(t.Properties) == 0 {
		return text
	}
	isAboutKeys := func(p capsule.Property) bool {
		return slices.ContainsFunc(capsule.KeyProperties(), func(k capsule.Property) bool { return k.Description == p.Description })
	}
	own := slices.DeleteFunc(slices.Clone(t.Properties), isAboutKeys)
	text += "\n" + propertyHeading + propertyRows(own)
	if len(own) < len(t.Properties) {
		text += row("`key`, `max_keys`, `forget_after_ms`", "", "", "See [Keys](capsules.md#keys)")
	}
	return text
}

func terminals(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.ReplaceAll(codeList(names), code(capsule.Default), "the default one")
}

func propertyRows(properties []capsule.Property) string {
	var rows strings.Builder
	for _, p := range properties {
		fallback := ""
		if p.Default != nil {
			fallback = code(plain(*p.Default))
		}
		rows.WriteString(row(code(p.Name), takes(p), requiredOr(p.Required, fallback), cell(p.Description)))
	}
	return rows.String()
}

func takes(p capsule.Property) string {
	switch {
	case p.Syntax == capsule.SyntaxExpression && p.Result == "bool":
		return "condition"
	case p.Syntax != "" && p.Type != value.KindString.String():
		return p.Type + " of " + p.Syntax + "s"
	case p.Syntax != "":
		return p.Syntax
	case len(p.Choices) > 0:
		return codeList(p.Choices)
	case strings.HasSuffix(p.Name, "_ms"):
		return "duration"
	case p.Min != nil && p.Max != nil:
		return fmt.Sprintf("%s, %s to %s", p.Type, plain(*p.Min), plain(*p.Max))
	case p.Min != nil:
		return fmt.Sprintf("%s, from %s", p.Type, plain(*p.Min))
	default:
		return p.Type
	}
}

func settingsTable(settings []*pb.Setting) string {
	text := "| Setting | Takes | Default | Meaning |\n|---|---|---|---|\n"
	for _, s := range settings {
		kind := s.GetType()
		switch {
		case s.GetSecret():
			kind = "secret"
		case s.GetPath():
			kind = "path"
		}
		text += row(code(s.GetName()), kind, requiredOr(s.GetRequired(), code(s.GetDefaultText())), cell(s.GetDescription()))
	}
	return text
}

func requiredOr(required bool, fallback string) string {
	if required {
		return "required"
	}
	return fallback
}

func plain(v value.Value) string {
	if text, isString := v.AsString(); isString {
		return text
	}
	if number, isNumber := v.AsNumber(); isNumber && v.Kind() == value.KindDouble {
		return fmt.Sprint(number)
	}
	return v.String()
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func codeList(names []string) string { return code(strings.Join(names, "`, `")) }

// prose keeps Markdown from reading a description's characters as its own.
var prose = strings.NewReplacer("*", `\*`, "<", `\<`, "$", `\$`).Replace

func cell(description string) string {
	if description == "" {
		return ""
	}
	return prose(strings.TrimSuffix(strings.ToUpper(description[:1])+description[1:], "."))
}

func row(cells ...string) string {
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}
