package main

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

// schemas collects the named types of the OpenAPI document.
type schemas jsonschema.Definitions

// of returns the schema of a Go type's JSON, and collects the named types within it.
func (s schemas) of(t reflect.Type) *jsonschema.Schema {
	reflector := jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true, Mapper: specialSchema, Namer: typeName}
	schema := reflector.ReflectFromType(t)
	if holdsDocument(t) {
		schema.Definitions[typeName(t)].Properties.Set("config", freeObject())
	}
	maps.Copy(s, schema.Definitions)
	schema.Version, schema.Definitions = "", nil
	return schema
}

// ofBody is of for a request's body, where the manage package holds documents as raw JSON.
func (s schemas) ofBody(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[manage.ServiceFile]():
		return anyOf(s.of(reflect.TypeFor[capsulesForm]()), s.of(reflect.TypeFor[blueprintForm]()), s.of(reflect.TypeFor[executionForm]()))
	case reflect.TypeFor[manage.ConfigurationFile]():
		return s.of(reflect.TypeFor[configurationFile]())
	case reflect.TypeFor[manage.MergePatch]():
		return freeObject()
	case reflect.TypeFor[manage.Signals](), reflect.TypeFor[manage.StateValue]():
		return anyValue()
	default:
		return s.of(t)
	}
}

func typeName(t reflect.Type) string {
	if t.Name() == "" {
		return ""
	}
	return strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
}

// specialSchema describes the types whose JSON reflection cannot tell. It returns nil for the rest.
func specialSchema(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[value.Value](), reflect.TypeFor[json.RawMessage](), reflect.TypeFor[any]():
		return anyValue()
	case reflect.TypeFor[object]():
		return freeObject()
	case reflect.TypeFor[manage.State]():
		return &jsonschema.Schema{Type: "string", Enum: []any{manage.Running, manage.Stopped, manage.Failed, manage.Restarting}}
	case reflect.TypeFor[int](), reflect.TypeFor[int64](), reflect.TypeFor[uint64]():
		return &jsonschema.Schema{Type: "integer", Format: "int64"}
	default:
		return nil
	}
}

// anyValue has a title because an empty schema is written as true, which not all generators read.
func anyValue() *jsonschema.Schema { return &jsonschema.Schema{Title: "Any JSON value"} }

// freeObject says that any field is allowed. Left unsaid, generators make a type that has no fields.
func freeObject() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", AdditionalProperties: anyValue()}
}

func anyOf(alternatives ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: alternatives}
}
