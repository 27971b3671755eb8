package main

import (
	"github.com/invopop/jsonschema"

	"github.com/sighost/sighost/sdk/terminal"
)

// These types only describe the project's documents for /openapi.json. The host reads and checks them.

// anyService is what a service has in each of its forms.
type anyService struct {
	closed
	Description string `json:"description,omitempty"`
	AutoStart   bool   `json:"auto_start,omitempty"`
	KeepState   bool   `json:"keep_state,omitempty"`
	Params      object `json:"params,omitempty"`
}

// capsulesForm is a service that holds its instances.
type capsulesForm struct {
	anyService
	Capsules map[string]capsuleInstance `json:"capsules"`
}

// blueprintForm is a service whose instances are those of a blueprint.
type blueprintForm struct {
	anyService
	Blueprint name `json:"blueprint"`
}

type capsuleInstance struct {
	Type        name       `json:"type"`
	From        sources    `json:"from,omitempty"`
	Description string     `json:"description,omitempty"`
	At          [2]float64 `json:"at,omitzero"`
	AttrValue   object     `json:"attr_value,omitempty"`
}

// JSONSchemaExtend allows the properties, which stand beside the named fields.
func (capsuleInstance) JSONSchemaExtend(s *jsonschema.Schema) { s.AdditionalProperties = anyValue() }

// sources is an output, a list of outputs, or a map from inputs to either.
type sources string

func (sources) JSONSchema() *jsonschema.Schema {
	output := &jsonschema.Schema{Type: "string", Description: "INSTANCE or INSTANCE/OUTPUT"}
	list := &jsonschema.Schema{Type: "array", Items: output}
	return anyOf(output, list, &jsonschema.Schema{Type: "object", AdditionalProperties: anyOf(output, list)})
}

// executionForm is a service that links configurations.
type executionForm struct {
	anyService
	Execution []executionEntry `json:"execution,omitempty"`
}

type executionEntry struct {
	closed
	Name      name                  `json:"name"`
	Receivers map[string][]receiver `json:"receivers,omitempty"`
}

type receiver struct {
	closed
	Name  name `json:"name"`
	Input name `json:"input,omitempty"`
}

type configurationFile struct {
	closed
	Type      name   `json:"type"`
	AttrValue object `json:"attr_value,omitempty"`
}

// closed forbids all other fields in the struct that embeds it.
type closed struct{}

func (closed) JSONSchemaExtend(s *jsonschema.Schema) { s.AdditionalProperties = jsonschema.FalseSchema }

type name string

func (name) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Pattern: "^[A-Za-z0-9_-]+$", MaxLength: new(uint64(terminal.MaxNameLength))}
}
