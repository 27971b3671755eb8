package manage_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
)

// openAPI is as much of /openapi.json as can be held against real answers.
type openAPI struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]schema }
	succeeded  map[string]bool
}

type operation struct {
	OperationID string
	Summary     string
	RequestBody *message
	Responses   map[string]message
}

type message struct {
	Headers map[string]any
	Content map[string]struct{ Schema schema }
}

type schema struct {
	Ref                  string `json:"$ref"`
	AnyOf                []schema
	Type                 any
	Enum                 []any
	Required             []string
	Properties           map[string]schema
	AdditionalProperties json.RawMessage
	Items                *schema
}

// open reports whether an object may have fields that are not named.
func (s schema) open() bool { return strings.HasPrefix(string(s.AdditionalProperties), "{") }

func readOpenAPI(a api) *openAPI {
	document := rig.Decode[openAPI](a.t, a.ok("GET /openapi.json", ""))
	document.succeeded = map[string]bool{}
	return &document
}

func (o *openAPI) find(t *testing.T, request string) operation {
	t.Helper()
	method, requested, _ := strings.Cut(request, " ")
	requested, _, _ = strings.Cut(requested, "?")
	for template, operations := range o.Paths {
		matches, _ := path.Match(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(template, "*"), requested)
		if op, ok := operations[strings.ToLower(method)]; ok && matches && op.Summary != "" {
			return op
		}
	}
	t.Fatalf("%s is not described", request)
	return operation{}
}

func (o *openAPI) check(t *testing.T, request, body string, r rig.Response) {
	t.Helper()
	op, status := o.find(t, request), "default"
	if r.Status < 300 {
		o.succeeded[op.OperationID], status = true, strconv.Itoa(r.Status)
		if (body != "") != (op.RequestBody != nil) {
			t.Fatalf("%s: the description is wrong about a body", request)
		} else if body != "" {
			o.checkJSON(t, request, op.RequestBody.Content["application/json"].Schema, body)
		}
	}
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	content, ok := op.Responses[status].Content[mediaType]
	if !ok || (r.Header.Get("ETag") != "") != (op.Responses[status].Headers["ETag"] != nil) {
		t.Fatalf("%s: the answer %d with %v is not described", request, r.Status, r.Header)
	}
	if mediaType == "application/json" {
		o.checkJSON(t, request, content.Schema, r.Body)
	}
}

func (o *openAPI) wantAllVisited(t *testing.T) {
	for _, operations := range o.Paths {
		for _, op := range operations {
			if !o.succeeded[op.OperationID] {
				t.Errorf("%s is described, but never succeeded", op.OperationID)
			}
		}
	}
}

func (o *openAPI) checkJSON(t *testing.T, request string, s schema, text string) {
	t.Helper()
	var decoded any
	must(t, json.Unmarshal([]byte(text), &decoded))
	if err := o.validate(s, decoded); err != nil {
		t.Errorf("%s: %v in %.500s", request, err, text)
	}
}

func (o *openAPI) validate(s schema, v any) error {
	switch {
	case s.Ref != "":
		named, ok := o.Components.Schemas[path.Base(s.Ref)]
		if !ok {
			return fmt.Errorf("%s leads nowhere", s.Ref)
		}
		return o.validate(named, v)
	case s.AnyOf != nil && !slices.ContainsFunc(s.AnyOf, func(one schema) bool { return o.validate(one, v) == nil }):
		return errors.New("no alternative fits")
	case s.Enum != nil && !slices.Contains(s.Enum, v):
		return fmt.Errorf("%v is not one of %v", v, s.Enum)
	}
	kind := "null"
	var errs []error
	switch v := v.(type) {
	case bool:
		kind = "boolean"
	case string:
		kind = "string"
	case float64:
		kind = "number|integer"
	case []any:
		kind = "array"
		for i := 0; s.Items != nil && i < len(v); i++ {
			errs = append(errs, o.validate(*s.Items, v[i]))
		}
	case map[string]any:
		kind, errs = "object", o.validateFields(s, v)
	}
	if s.Type != nil && !regexp.MustCompile(kind).MatchString(fmt.Sprint(s.Type)) {
		return fmt.Errorf("%v is not of type %v", v, s.Type)
	}
	return errors.Join(errs...)
}

func (o *openAPI) validateFields(s schema, fields map[string]any) (errs []error) {
	for _, name := range s.Required {
		if fields[name] == nil {
			errs = append(errs, fmt.Errorf("%s is missing", name))
		}
	}
	for name, field := range fields {
		fieldSchema, described := s.Properties[name]
		if !described && s.Properties != nil && !s.open() {
			errs = append(errs, fmt.Errorf("%s is not one of %v", name, slices.Collect(maps.Keys(s.Properties))))
		} else if !described && s.open() {
			errs = append(errs, json.Unmarshal(s.AdditionalProperties, &fieldSchema))
		}
		errs = append(errs, o.validate(fieldSchema, field))
	}
	return errs
}
