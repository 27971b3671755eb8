package main

import (
	"path"
	"strconv"
	"strings"

	"github.com/sighost/sighost/plugins/internal/opencmw"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

const routePrefix = "/signals/"

// request is what a URL asks for.
type request struct {
	ref   terminal.Ref
	word  string // empty if an index is asked for
	index int64

	path  string
	query opencmw.Query
}

func parseRequest(urlPath, rawQuery string) (request, error) {
	ref, err := terminal.Parse(strings.TrimPrefix(urlPath, routePrefix))
	if err != nil {
		return request{}, fault.New(fault.NotFound, "no terminal at %.200q; ask for %sSERVICE/INSTANCE/TERMINAL", urlPath, routePrefix)
	}
	query, err := opencmw.ParseQuery(rawQuery)
	if err != nil {
		return request{}, err
	}
	ref.Dir = terminal.Dir(query.Dir)
	if !ref.Dir.Valid() {
		return request{}, fault.New(fault.BadRequest, "dir must be in or out, not %.64q", query.Dir)
	}
	if len(query.Indices) != 1 {
		return request{}, fault.New(fault.BadRequest, "give %s once: an index, Next, Last or State", opencmw.IndexParameter)
	}
	q, index := request{ref: ref, path: urlPath, query: query}, query.Indices[0]
	if index == opencmw.Next || index == opencmw.Last || index == opencmw.State {
		q.word = index
		return q, nil
	}
	number, err := strconv.ParseUint(index, 10, 63)
	if err != nil {
		return request{}, fault.New(fault.BadRequest, "%s must be an index, Next, Last or State, not %.64q", opencmw.IndexParameter, index)
	}
	q.index = int64(number)
	return q, nil
}

// location is the request's URI with another index, which comes last. It is relative to the request's,
// so that it keeps a prefix which a proxy has taken off.
func (q request) location(index int64) string {
	others := q.query.Others
	if others != "" {
		others += "&"
	}
	return path.Base(q.path) + "?" + others + opencmw.IndexParameter + "=" + strconv.FormatInt(index, 10)
}
