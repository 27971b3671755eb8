package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"

	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

// streamError says how far a stream of JSON Lines got.
type streamError struct {
	fault.Error
	// Line is the first that was not delivered, counted from 1.
	Line     int `json:"line"`
	Accepted int `json:"accepted"`
}

func (a api) inject(w http.ResponseWriter, r *http.Request) {
	given, err := bodyType(r, mediaTypes(manage.Inject))
	switch {
	case err != nil:
		fault.Write(w, err)
	case r.URL.Query().Has(manage.DryRun.Name):
		fault.Write(w, fault.New(fault.BadRequest, "an injection has no parameter %q", manage.DryRun.Name))
	case given == jsonType:
		a.injectValue(w, r)
	default:
		a.injectLines(w, r)
	}
}

func (a api) injectValue(w http.ResponseWriter, r *http.Request) {
	signal, err := readSignal(w, r)
	if err == nil {
		_, err = a.host.Call(r.Context(), manage.Request{Operation: manage.Inject, Arguments: arguments(manage.Inject, r), Body: signal.Packed()})
	}
	if err != nil {
		fault.Write(w, err)
		return
	}
	fault.WriteJSON(w, successStatus(manage.Inject), manage.Injected{Accepted: signal.Len()})
}

func (a api) injectLines(w http.ResponseWriter, r *http.Request) {
	accepted, line, err := a.upload(r)
	if err != nil {
		failed := streamError{*fault.From(err), line, accepted}
		failed.Message = fmt.Sprintf("line %d: %s; signals accepted before it: %d", line, failed.Message, accepted)
		fault.WriteJSON(w, failed.Code.Status(), failed)
		return
	}
	fault.WriteJSON(w, successStatus(manage.Inject), manage.Injected{Accepted: accepted})
}

// readSignal reads a body that is one JSON value.
func readSignal(w http.ResponseWriter, r *http.Request) (signal value.Batch, err error) {
	body, err := readBody(w, r)
	if err != nil {
		return signal, err
	}
	body, err = text.Decode(body)
	if err != nil {
		return signal, err
	}
	err = signal.AddSignal(body)
	switch {
	case err == nil:
		return signal, nil
	case looksLikeLines(body):
		return signal, fault.New(fault.BadRequest, "%v; for one value a line, send the header Content-Type: %s", err, linesType)
	default:
		return signal, refusalOf(err)
	}
}

func looksLikeLines(body []byte) bool {
	first, _, several := bytes.Cut(bytes.TrimSpace(body), []byte("\n"))
	_, err := value.ParseSignal(first)
	return several && err == nil
}

// refusalOf gives the parser's error its code.
func refusalOf(err error) error {
	if _, tooLarge := errors.AsType[*value.SizeError](err); tooLarge {
		return fault.New(fault.PayloadTooLarge, "%v", err)
	}
	return fault.New(fault.BadRequest, "%v", err)
}
