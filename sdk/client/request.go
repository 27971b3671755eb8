package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/sighost/sighost/sdk/fault"
)

const maxAnswerSize = 32 << 20

// answer is a response, read to its end.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// request makes one request, and follows no redirect. headers are names and values in turn; one
// without a value is left out.
func (c *Client) request(ctx context.Context, method, path string, body io.Reader, headers ...string) (answer, error) {
	r, err := http.NewRequestWithContext(ctx, method, c.base+path, body)
	if err != nil {
		return answer{}, err
	}
	r.Header = c.header.Clone()
	for ; len(headers) > 0; headers = headers[2:] {
		if headers[1] != "" {
			r.Header.Set(headers[0], headers[1])
		}
	}
	response, err := c.transport.RoundTrip(r)
	if err != nil {
		return answer{}, c.unreachable(err)
	}
	a, err := readAnswer(response)
	if err != nil {
		return answer{}, c.unreachable(err)
	}
	return a, nil
}

func readAnswer(response *http.Response) (answer, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerSize+1))
	if len(body) > maxAnswerSize {
		err = fmt.Errorf("the answer is over %d bytes", maxAnswerSize)
	}
	return answer{response.StatusCode, response.Header, body}, err
}

// ErrUnreachable marks a failure to connect to the server or to get its answer.
var ErrUnreachable = errors.New("no answer")

func (c *Client) unreachable(cause error) error {
	return fmt.Errorf("%w from %s: %w", ErrUnreachable, c.base, cause)
}

// refusal returns the error in an answer. One from a proxy or another program gets a code by its status.
func (a answer) refusal() *fault.Error {
	refusal := new(fault.Error)
	err := json.Unmarshal(a.body, refusal)
	if err == nil && refusal.Code != "" && refusal.Message != "" {
		return refusal
	}
	code := fault.Unavailable
	for _, known := range []fault.Code{fault.BadRequest, fault.Unauthorized, fault.Forbidden, fault.NotFound, fault.PayloadTooLarge, fault.Timeout} {
		if known.Status() == a.status {
			code = known
		}
	}
	return fault.New(code, "the server answered %d %s: %.100q", a.status, http.StatusText(a.status), a.body)
}
