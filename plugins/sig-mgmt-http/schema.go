package main

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// object is a piece of the OpenAPI document.
type object = map[string]any

func closedObject(properties object, required ...string) object {
	return object{"type": "object", "properties": properties, "required": append([]string{}, required...), "additionalProperties": false}
}

func listOf(items object) object { return object{"type": "array", "items": items} }
func mapOf(values object) object { return object{"type": "object", "additionalProperties": values} }

var (
	nameSchema   = object{"type": "string", "pattern": "^[A-Za-z0-9_-]+$", "maxLength": terminal.MaxNameLength}
	scalarSchema = object{"type": []string{"number", "boolean", "string"}}
	patchSchema  = object{"type": "object"}
	renameSchema = closedObject(object{"name": nameSchema}, "name")

	configurationSchema = closedObject(object{"type": nameSchema, "attr_value": mapOf(scalarSchema)}, "type")
	serviceSchema       = closedObject(object{
		"auto_start": object{"type": "boolean"},
		"execution": listOf(closedObject(object{
			"name":      nameSchema,
			"receivers": mapOf(listOf(closedObject(object{"name": nameSchema, "input": nameSchema}, "name"))),
		}, "name")),
	})
)

// schemas are the named types of the answers, read from the Go types that the host encodes.
type schemas object

func (s schemas) of(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[value.Value]():
		return scalarSchema
	case reflect.TypeFor[json.RawMessage](), reflect.TypeFor[object]():
		return object{"type": "object"}
	case reflect.TypeFor[manage.State]():
		return object{"type": "string", "enum": []manage.State{manage.Running, manage.Stopped, manage.Failed, manage.Restarting}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Slice:
		return listOf(s.of(t.Elem()))
	case reflect.Map:
		return mapOf(s.of(t.Elem()))
	case reflect.Struct:
		properties, required := s.fields(t)
		name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
		s[name] = object{"type": "object", "properties": properties, "required": required}
		return object{"$ref": "#/components/schemas/" + name}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	default:
		return object{"type": "integer", "format": "int64"}
	}
}

func (s schemas) fields(t reflect.Type) (properties object, required []string) {
	properties = object{}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous:
			inner, innerRequired := s.fields(field.Type)
			maps.Copy(properties, inner)
			required = append(required, innerRequired...)
		case name != "-":
			if properties[name] = s.of(field.Type); options == "" {
				required = append(required, name)
			}
		}
	}
	return properties, required
}
