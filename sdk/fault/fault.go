// Package fault is the one error shape of the HTTP API, the management operations and taps.
package fault

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// Code is the "error" field of an answer. It is an error itself, so errors.Is(err, fault.NotFound) works.
type Code string

// The codes.
const (
	BadRequest           Code = "bad_request"
	Unauthorized         Code = "unauthorized"
	Forbidden            Code = "forbidden"
	ForbiddenOrigin      Code = "forbidden_origin"
	ForbiddenHost        Code = "forbidden_host"
	NotFound             Code = "not_found"
	MethodNotAllowed     Code = "method_not_allowed"
	AlreadyRunning       Code = "already_running"
	NotRunning           Code = "not_running"
	ConfigurationInUse   Code = "configuration_in_use"
	NameTaken            Code = "name_taken"
	ReadOnly             Code = "read_only"
	PreconditionFailed   Code = "precondition_failed"
	PayloadTooLarge      Code = "payload_too_large"
	UnsupportedMediaType Code = "unsupported_media_type"
	InvalidConfig        Code = "invalid_config"
	Internal             Code = "internal"
	Unavailable          Code = "unavailable"
	Timeout              Code = "timeout"
)

var statuses = map[Code]int{
	BadRequest:           http.StatusBadRequest,
	Unauthorized:         http.StatusUnauthorized,
	Forbidden:            http.StatusForbidden,
	ForbiddenOrigin:      http.StatusForbidden,
	ForbiddenHost:        http.StatusForbidden,
	NotFound:             http.StatusNotFound,
	MethodNotAllowed:     http.StatusMethodNotAllowed,
	AlreadyRunning:       http.StatusConflict,
	NotRunning:           http.StatusConflict,
	ConfigurationInUse:   http.StatusConflict,
	NameTaken:            http.StatusConflict,
	ReadOnly:             http.StatusConflict,
	PreconditionFailed:   http.StatusPreconditionFailed,
	PayloadTooLarge:      http.StatusRequestEntityTooLarge,
	UnsupportedMediaType: http.StatusUnsupportedMediaType,
	InvalidConfig:        http.StatusUnprocessableEntity,
	Unavailable:          http.StatusServiceUnavailable,
	Timeout:              http.StatusGatewayTimeout,
}

func (c Code) Error() string { return string(c) }

// Status returns the HTTP status that goes with c.
func (c Code) Status() int {
	if status, ok := statuses[c]; ok {
		return status
	}
	return http.StatusInternalServerError
}

// Error is a refusal, with its cause in words.
type Error struct {
	Code    Code   `json:"error"`
	Message string `json:"message"`
	// Field is the part of a document that was refused, such as "attr_value.end".
	Field string `json:"field,omitempty"`
}

// New returns an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// From returns the Error inside err, or makes one of it.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return New(PayloadTooLarge, "the body is over the limit of %d bytes", tooLarge.Limit)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return New(Timeout, "%v", err)
	}
	return New(Internal, "%v", err)
}

// Write answers an HTTP request with err as JSON.
func Write(w http.ResponseWriter, err error) {
	e := From(err)
	WriteJSON(w, e.Code.Status(), e)
}

// WriteJSON answers with a JSON body that no cache may keep.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // The client has gone; there is nobody to tell.
}
