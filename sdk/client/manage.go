package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

// operationTimeout is above the time that the host gives a service or module to stop and start.
const operationTimeout = time.Minute

// Manage returns the management API. Its Inject is [Client.Send]: it may fail part of the way, and
// refuses what JSON cannot carry, which is bytes, non-finite doubles and invalid UTF-8.
func (c *Client) Manage() manage.Client { return manage.Client{Call: c.call} }

func (c *Client) call(ctx context.Context, r manage.Request) (manage.Reply, error) {
	path, err := routeOf(r.Operation, r.Arguments...)
	if err != nil {
		return manage.Reply{}, err
	}
	switch r.Operation {
	case manage.GetMetrics:
		return manage.Reply{}, fault.New(fault.BadRequest, "over HTTP the metrics are Prometheus text: read %s%s", c.base, path)
	case manage.Inject:
		lines, err := jsonLines(r.Body)
		if err != nil {
			return manage.Reply{}, err
		}
		return replyOf(c.request(ctx, r.Operation.Method, path, bytes.NewReader(lines), sendHeaders...))
	}
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	contentType := ""
	if len(r.Body) > 0 {
		contentType = "application/json"
	}
	if len(r.Query) > 0 {
		path += "?" + r.Query.Encode()
	}
	headers := []string{"Content-Type", contentType, "If-Match", r.IfMatch, "If-None-Match", r.IfNoneMatch}
	a, err := c.request(ctx, r.Operation.Method, path, bytes.NewReader(r.Body), headers...)
	if r.Operation == manage.GetHealth && bytes.HasPrefix(a.body, []byte(`{"ready":`)) { // Its 503 is an answer.
		a.status = http.StatusOK
	}
	return replyOf(a, err)
}

func replyOf(a answer, err error) (manage.Reply, error) {
	if err != nil {
		return manage.Reply{}, err
	}
	if a.status >= http.StatusMultipleChoices {
		return manage.Reply{}, a.refusal()
	}
	return manage.Reply{JSON: a.body, ETag: a.header.Get("ETag"), Created: a.status == http.StatusCreated}, nil
}

// routeOf fills an operation's path with names. Anything else could lead to another route.
func routeOf(operation manage.Operation, names ...string) (string, error) {
	if wanted := strings.Count(operation.Path, "{"); wanted != len(names) {
		return "", fault.New(fault.BadRequest, "%s takes %d arguments, not %d", operation.Name, wanted, len(names))
	}
	segments := strings.Split(operation.Path, "/")
	for i, segment := range segments {
		if !strings.HasPrefix(segment, "{") {
			continue
		}
		if !terminal.ValidName(names[0]) {
			return "", fault.New(fault.BadRequest, "the %s %.200q is not a name of %s", strings.Trim(segment, "{}"), names[0], terminal.NameRule)
		}
		segments[i], names = names[0], names[1:]
	}
	return strings.Join(segments, "/"), nil
}

func jsonLines(packed []byte) ([]byte, error) {
	values, err := value.ParseBatch(packed)
	if err != nil {
		return nil, err
	}
	var lines []byte
	for signal := range values.Borrowed() {
		if signal.Lost > 0 {
			continue
		}
		if !survivesJSON(signal.Value) {
			return nil, fault.New(fault.BadRequest, "the %s %.100s cannot be sent as JSON: it holds bytes, a non-finite double or invalid UTF-8", signal.Value.Kind(), signal.Value)
		}
		lines = signal.Value.AppendJSON(lines)
		lines = append(lines, '\n')
	}
	return lines, nil
}

// survivesJSON reports whether v arrives as it is.
func survivesJSON(v value.Value) bool {
	for key, field := range v.Fields() {
		if !utf8.ValidString(key) || !survivesJSON(field) {
			return false
		}
	}
	for item := range v.Items() {
		if !survivesJSON(item) {
			return false
		}
	}
	text, _ := v.AsString()
	number, _ := v.AsNumber()
	return v.Kind() != value.KindBytes && utf8.ValidString(text) && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// sendChunk is the most that Send reads at a time.
const sendChunk = 1 << 20

// With Expect, a refusal arrives before any of a long body is sent.
var sendHeaders = []string{"Content-Type", "application/x-ndjson", "Expect", "100-continue"}

// Send streams JSON Lines of any length to an input, one signal a line, as fast as the service takes
// them; only ctx limits the time, though it cannot interrupt a Read of lines. It returns how many
// the host says it accepted, also with a refusal. An empty input.Terminal is the default one.
func (c *Client) Send(ctx context.Context, input terminal.Ref, lines io.Reader) (accepted int, err error) {
	path, err := routeOf(manage.Inject, input.Service, input.Instance, cmp.Or(input.Terminal, terminal.Default))
	if err != nil {
		return 0, err
	}
	// Each read becomes a chunk, and the host handles large ones at less cost. The struct hides a WriteTo that would make small ones.
	body := bufio.NewReaderSize(struct{ io.Reader }{lines}, sendChunk)
	a, err := c.request(ctx, manage.Inject.Method, path, io.NopCloser(body), sendHeaders...)
	var injected manage.Injected
	malformed := json.Unmarshal(a.body, &injected)
	_, err = replyOf(a, err)
	if err == nil && malformed != nil {
		err = a.refusal()
	}
	return injected.Accepted, err
}
