package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

// maxBody limits a JSON body, and a line of JSON Lines.
const maxBody = 1 << 20

const (
	jsonType  = "application/json"
	patchType = "application/merge-patch+json"
	linesType = "application/x-ndjson"
	formType  = "application/x-www-form-urlencoded"
)

type api struct {
	host     manage.Client
	pipeline func(context.Context) (manage.Pipeline, error)
	log      hclog.Logger
}

// pattern is an exact route, so the HTTP server answers 404 and 405 for all the rest.
func pattern(op manage.Operation) string {
	path := op.Path
	for _, name := range op.Parameters() {
		path = strings.Replace(path, "{"+name+"}", "*", 1)
	}
	return op.Method + " " + path + "/{$}"
}

// arguments takes a request that matches the operation's pattern.
func arguments(op manage.Operation, r *http.Request) []string {
	var found []string
	segments := strings.Split(r.URL.Path, "/")
	for i, segment := range strings.Split(op.Path, "/") {
		if strings.HasPrefix(segment, "{") {
			found = append(found, segments[i])
		}
	}
	return found
}

func (a api) forward(op manage.Operation) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply, err := a.call(op, w, r)
		if err != nil {
			fault.Write(w, err)
			return
		}
		status := successStatus(op)
		if reply.Created {
			status = http.StatusCreated
		}
		if reply.ETag != "" {
			w.Header().Set("ETag", reply.ETag)
		}
		writeJSON(w, status, reply.JSON)
	}
}

func (a api) call(op manage.Operation, w http.ResponseWriter, r *http.Request) (manage.Reply, error) {
	query, err := manage.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return manage.Reply{}, err
	}
	request := manage.Request{
		Operation: op, Arguments: arguments(op, r), Query: query,
		IfMatch:     strings.Join(r.Header.Values("If-Match"), ","),
		IfNoneMatch: strings.Join(r.Header.Values("If-None-Match"), ","),
	}
	if len(r.Header["If-Match"]) > 0 && request.IfMatch == "" {
		return manage.Reply{}, fault.New(fault.PreconditionFailed, "If-Match is empty; give the document's ETag, or leave the header out")
	}
	if op.Body != nil {
		_, err = bodyType(r, mediaTypes(op))
		if err != nil {
			return manage.Reply{}, err
		}
		request.Body, err = readBody(w, r)
		if err != nil {
			return manage.Reply{}, err
		}
	}
	return a.host.Call(r.Context(), request)
}

func successStatus(op manage.Operation) int { return cmp.Or(op.Status, http.StatusOK) }

// mediaTypes lists the types that an operation's body may have.
func mediaTypes(op manage.Operation) []string {
	switch op.Body {
	case reflect.TypeFor[manage.Signals]():
		return []string{jsonType, linesType, "application/jsonl"}
	case reflect.TypeFor[manage.MergePatch]():
		return []string{jsonType, patchType}
	default:
		return []string{jsonType}
	}
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	return io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
}

// bodyType reads a body with no type, or with the form type that `curl -d` gives it, as JSON. A web
// page can send those two without a preflight, so a request with an Origin must name its type.
func bodyType(r *http.Request, accepted []string) (string, error) {
	header := r.Header.Get("Content-Type")
	given, _, _ := mime.ParseMediaType(header)
	if slices.Contains(accepted, given) {
		return given, nil
	}
	if (header == "" || given == formType) && r.Header.Get("Origin") == "" {
		return jsonType, nil
	}
	problem := fmt.Sprintf("the body's type is %.100q", cmp.Or(header, "missing"))
	return "", fault.New(fault.UnsupportedMediaType, "%s; send the header Content-Type: %s", problem, strings.Join(accepted, " or "))
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // The client has gone; there is nobody to tell.
}
