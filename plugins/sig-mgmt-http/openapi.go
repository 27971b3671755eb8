package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/journal"
	"github.com/sighost/sighost/sdk/x/version"
)

// object is a piece of the OpenAPI document.
type object = map[string]any

// getOpenAPI is the one operation that this module answers itself.
var getOpenAPI = manage.Operation{
	Name: "getOpenAPI", Method: http.MethodGet, Path: "/openapi.json", Role: access.Read,
	Summary: "Get this document",
	Answer:  reflect.TypeFor[object](),
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	document, err := json.Marshal(openAPI())
	if err != nil {
		fault.Write(w, err)
		return
	}
	// OpenAPI keeps named schemas in another place than JSON Schema does.
	document = bytes.ReplaceAll(document, []byte(`"#/$defs/`), []byte(`"#/components/schemas/`))
	writeJSON(w, http.StatusOK, document)
}

func openAPI() object {
	paths, types := map[string]object{}, schemas{}
	for _, op := range append([]manage.Operation{getOpenAPI}, manage.Operations...) {
		if paths[op.Path] == nil {
			paths[op.Path] = object{}
		}
		paths[op.Path][strings.ToLower(op.Method)] = describe(op, types)
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "sighost management API", "version": version.Version},
		"paths":    paths,
		"security": []object{{}, {"token": []string{}}},
		"components": object{
			"schemas":         types,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
		},
	}
}

func describe(op manage.Operation, types schemas) object {
	described := object{
		"operationId": op.Name,
		"summary":     op.Summary,
		"description": "Needs the role " + string(op.Role) + ".",
		"x-role":      op.Role,
		"parameters":  parameters(op),
		"responses":   responses(op, types),
	}
	if op.Body != nil {
		described["requestBody"] = object{"required": true, "content": content(types.ofBody(op.Body), mediaTypes(op)...)}
	}
	return described
}

var stringSchema = object{"type": "string"}

func parameters(op manage.Operation) []object {
	list := []object{}
	for _, parameter := range op.Parameters() {
		list = append(list, object{"name": parameter, "in": "path", "required": true, "schema": name("").JSONSchema()})
	}
	for _, query := range op.QueryParameters() {
		schema := stringSchema
		if query.Flag {
			schema = object{"type": "boolean"}
		}
		list = append(list, object{"name": query.Name, "in": "query", "description": query.Description, "schema": schema})
	}
	if op.Conditional {
		list = append(list,
			object{"name": "If-Match", "in": "header", "description": "The ETag that the document must have", "schema": stringSchema},
			object{"name": "If-None-Match", "in": "header", "description": "* if the document must not exist", "schema": stringSchema})
	}
	return list
}

func responses(op manage.Operation, types schemas) object {
	success := object{"description": "Done"}
	switch op {
	case manage.GetMetrics:
		success["content"] = content(stringSchema, "text/plain")
	case manage.GetAlarmJournal:
		success["content"] = orCSV(content(types.of(reflect.TypeFor[journal.Event]()), linesType))
	case manage.GetAlarmReport:
		success["content"] = orCSV(content(types.of(reflect.TypeFor[journal.Report]()), jsonType))
	default:
		success["content"] = content(types.of(op.Answer), jsonType)
	}
	if holdsDocument(op.Answer) {
		success["headers"] = object{"ETag": object{"schema": stringSchema}}
	}
	refusal := types.of(reflect.TypeFor[fault.Error]())
	if op == manage.Inject {
		refusal = anyOf(types.of(reflect.TypeFor[streamError]()), refusal)
	}
	all := object{
		strconv.Itoa(successStatus(op)): success,
		"default":                       object{"description": "Refused", "content": content(refusal, jsonType)},
	}
	if op.Method == http.MethodPut {
		all[strconv.Itoa(http.StatusCreated)] = success
	}
	return all
}

func orCSV(byType object) object {
	byType["text/csv"] = object{"schema": stringSchema}
	return byType
}

// holdsDocument reports whether an answer is, or embeds, a [manage.Document].
func holdsDocument(answer reflect.Type) bool {
	if answer.Kind() != reflect.Struct {
		return false
	}
	_, found := answer.FieldByName("ETag")
	return found
}

func content(schema any, mediaTypes ...string) object {
	byType := object{}
	for _, mediaType := range mediaTypes {
		byType[mediaType] = object{"schema": schema}
	}
	return byType
}
