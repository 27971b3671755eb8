package main

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

const (
	routePrefix    = "/signals/"
	indexParameter = "LongPollingIdx"
)

// The words that may stand in place of an index.
const (
	wordNext  = "Next"
	wordLast  = "Last"
	wordState = "State"
)

// request is what a URL asks for.
type request struct {
	ref   terminal.Ref
	word  string // empty if an index is asked for
	index int64

	path  string
	query string // the parameters other than the index, in their order
}

func parseRequest(path, rawQuery string) (request, error) {
	ref, err := terminal.Parse(strings.TrimPrefix(path, routePrefix))
	if err != nil {
		return request{}, fault.New(fault.NotFound, "no terminal at %.200q; ask for %sSERVICE/INSTANCE/TERMINAL", path, routePrefix)
	}
	q := request{ref: ref, path: path}
	var index string
	var indices int
	var others []string
	for parameter := range strings.SplitSeq(rawQuery, "&") {
		rawName, rawValue, hasValue := strings.Cut(parameter, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		switch {
		case nameErr != nil || valueErr != nil:
			return request{}, fault.New(fault.BadRequest, "the query has a %% that is not followed by two hexadecimal digits")
		case name == indexParameter:
			index, indices = value, indices+1
		case hasValue:
			others = append(others, escape(name)+"="+escape(value))
		case name != "":
			others = append(others, escape(name))
		}
		if name == "dir" {
			if q.ref.Dir = terminal.Dir(value); !q.ref.Dir.Valid() {
				return request{}, fault.New(fault.BadRequest, "dir must be in or out, not %.64q", value)
			}
		}
	}
	q.query = strings.Join(others, "&")
	if indices != 1 {
		return request{}, fault.New(fault.BadRequest, "give %s once: an index, Next, Last or State", indexParameter)
	}
	if index == wordNext || index == wordLast || index == wordState {
		q.word = index
		return q, nil
	}
	number, err := strconv.ParseUint(index, 10, 63)
	if err != nil {
		return request{}, fault.New(fault.BadRequest, "%s must be an index, Next, Last or State, not %.64q", indexParameter, index)
	}
	q.index = int64(number)
	return q, nil
}

// escape writes a space as %20: OpenCMW's clients do not read a + as one.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// topicURI is the request's URI without its index.
func (q request) topicURI() string {
	if q.query == "" {
		return q.path
	}
	return q.path + "?" + q.query
}

// location is the request's URI with another index, which comes last.
func (q request) location(index int64) string {
	separator := "&"
	if q.query == "" {
		separator = "?"
	}
	return q.topicURI() + separator + indexParameter + "=" + strconv.FormatInt(index, 10)
}
