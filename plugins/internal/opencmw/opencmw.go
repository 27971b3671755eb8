// Package opencmw holds what both long_poll and the HTTP server must know of OpenCMW's long polling,
// since the server answers polls while long_poll is down.
package opencmw

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/base/wake"
	"github.com/sighost/sighost/sdk/fault"
)

// IndexParameter is the query parameter that makes a request a poll.
const IndexParameter = "LongPollingIdx"

// The protocol's headers, in the form that net/http keeps them in.
const (
	IndexHeader     = "X-Opencmw-Long-Polling-Idx"
	LastIndexHeader = "X-Opencmw-Long-Polling-Last-Idx"
	TopicHeader     = "X-Opencmw-Topic"
	ServiceHeader   = "X-Opencmw-Service-Name"
)

// The words that may stand in place of an index.
const (
	Next  = "Next"
	Last  = "Last"
	State = "State"
)

// retryPause paces OpenCMW's native client, which asks again without any delay of its own.
const retryPause = 200 * time.Millisecond

// Query is a poll's query.
type Query struct {
	// Indices holds each value of [IndexParameter].
	Indices []string
	// Dir is the value of dir.
	Dir string
	// Others is the parameters other than the index, in their order, encoded.
	Others string
}

// ParseQuery reads a URL's query. After an error the result holds the parameters that could be read.
func ParseQuery(rawQuery string) (q Query, err error) {
	var others []string
	for parameter := range strings.SplitSeq(rawQuery, "&") {
		rawName, rawValue, hasValue := strings.Cut(parameter, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		switch {
		case nameErr != nil || valueErr != nil:
			err = fault.New(fault.BadRequest, "the query has a %% that is not followed by two hexadecimal digits")
		case name == IndexParameter:
			q.Indices = append(q.Indices, value)
		case hasValue:
			others = append(others, escape(name)+"="+escape(value))
		case name != "":
			others = append(others, escape(name))
		}
		if name == "dir" {
			q.Dir = value
		}
	}
	q.Others = strings.Join(others, "&")
	return q, err
}

// escape writes a space as %20: OpenCMW's clients do not read a + as one.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// NameTopic sets the headers that say what an answer is about. path must be escaped.
func (q Query) NameTopic(answer http.Header, path string) {
	topic := path
	if q.Others != "" {
		topic += "?" + q.Others
	}
	answer[TopicHeader] = []string{topic}
	answer[ServiceHeader] = []string{path}
}

// PrepareError sets the headers of an error that answers the poll at u.
//
// After an error, OpenCMW's native client asks for the index after the one in the answer's header, and
// without that header it gives up. So a 503 names the index before the one that was asked for. It
// first blocks for a moment, or until ctx ends.
func PrepareError(ctx context.Context, answer http.Header, u *url.URL, code fault.Code) {
	q, _ := ParseQuery(u.RawQuery) // The error may be about this very query.
	q.NameTopic(answer, u.EscapedPath())
	if code != fault.Unavailable || len(q.Indices) != 1 || q.Indices[0] == State {
		return
	}
	// Next and Last count as 0. The client then asks for an expired index, and is redirected.
	asked, _ := strconv.ParseInt(q.Indices[0], 10, 64)
	answer[IndexHeader] = []string{strconv.FormatInt(max(asked, 1)-1, 10)}
	wake.Sleep(ctx, retryPause, nil)
}

// IsPoll reports whether u is that of a poll.
func IsPoll(u *url.URL) bool { return u.Query().Has(IndexParameter) }
