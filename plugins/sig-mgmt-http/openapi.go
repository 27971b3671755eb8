package main

import (
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/x/version"
)

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	fault.WriteJSON(w, http.StatusOK, openAPI())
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
	r := routes[op]
	parameters := []object{}
	for _, name := range op.Parameters() {
		parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": nameSchema})
	}
	if r.conditional {
		parameters = append(parameters, object{"name": "If-Match", "in": "header", "schema": object{"type": "string"}})
	}
	described := object{
		"operationId": op.Name,
		"summary":     r.summary,
		"description": "Needs the role " + string(op.Role) + ".",
		"x-role":      op.Role,
		"parameters":  parameters,
		"responses":   responses(op, types),
	}
	if r.bodyTypes != nil {
		described["requestBody"] = object{"required": true, "content": content(r.body, r.bodyTypes...)}
	}
	return described
}

func responses(op manage.Operation, types schemas) object {
	r := routes[op]
	success := object{"description": "Done", "content": content(object{"type": "string"}, "text/plain")}
	if r.answer != nil {
		success["content"] = content(types.of(reflect.TypeOf(r.answer)), jsonType)
	}
	switch r.answer.(type) {
	case manage.Document, manage.ServiceDocument, manage.Configuration:
		success["headers"] = object{"ETag": object{"schema": object{"type": "string"}}}
	}
	refusal := types.of(reflect.TypeFor[fault.Error]())
	if op == manage.Inject {
		refusal = object{"anyOf": []object{types.of(reflect.TypeFor[streamError]()), refusal}}
	}
	all := object{strconv.Itoa(r.success()): success, "default": object{"description": "Refused", "content": content(refusal, jsonType)}}
	if op.Method == http.MethodPut {
		all[strconv.Itoa(http.StatusCreated)] = success
	}
	return all
}

func content(schema object, mediaTypes ...string) object {
	byType := object{}
	for _, mediaType := range mediaTypes {
		byType[mediaType] = object{"schema": schema}
	}
	return byType
}
