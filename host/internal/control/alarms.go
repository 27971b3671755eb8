package control

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// maxAlarmWait is below the time-outs that proxies usually have.
	maxAlarmWait = 25 * time.Second
	// problemsEvery is how often a wait looks at the host's health, which has no version.
	problemsEvery = time.Second
)

func init() {
	handle(manage.ListAlarms, (*call).listAlarms)
	handle(manage.ListAlarmKeys, (*call).listAlarmKeys)
	handle(manage.AcknowledgeAlarms, (*call).acknowledgeAlarms)
	handle(manage.CreateShelf, (*call).createShelf)
	handle(manage.DeleteShelf, (*call).deleteShelf)
	handle(manage.GetAlarmJournal, (*call).recentAlarmEvents)
	handle(manage.GetAlarmReport, (*call).recentAlarmEvents)
}

// numbers reads those of the query's parameters that are given.
func (c *call) numbers(names ...string) (map[string]int64, error) {
	numbers := map[string]int64{}
	for _, name := range names {
		if !c.Query.Has(name) {
			continue
		}
		n, err := strconv.ParseInt(c.Query.Get(name), 10, 64)
		if err != nil || n < 0 {
			return nil, fault.New(fault.BadRequest, "the parameter %s is %.64q; use a whole number from 0", name, c.Query.Get(name))
		}
		numbers[name] = n
	}
	return numbers, nil
}

func limitOf(numbers map[string]int64) *int {
	limit, given := numbers["limit"]
	if !given {
		return nil
	}
	return new(int(limit))
}

func (c *call) listAlarms(ctx context.Context) (any, error) {
	numbers, err := c.numbers("id", "limit", "offset", "after")
	if err != nil {
		return nil, err
	}
	q := manage.AlarmQuery{ID: numbers["id"], Limit: limitOf(numbers), Offset: int(numbers["offset"]), AlarmFilter: manage.AlarmFilter{
		Service: c.Query.Get("service"), Instance: c.Query.Get("instance"),
		Severity: manage.Severity(c.Query.Get("severity")), State: manage.AlarmState(c.Query.Get("state")),
	}}
	if c.Query.Has("key") {
		q.Key = new(value.String(c.Query.Get("key")))
	}
	if c.Query.Has("after") {
		c.awaitAlarms(ctx, numbers["after"])
	}
	page, err := c.runtime.Alarms().Page(ctx, c.caller, q)
	page.Problems, page.Notes = orEmpty(c.problems()), c.notes()
	return page, err
}

// awaitAlarms returns once the list has another version, or other things have problems.
func (c *call) awaitAlarms(ctx context.Context, known int64) {
	ctx, cancel := context.WithTimeout(ctx, maxAlarmWait)
	defer cancel()
	ticks := time.Tick(problemsEvery)
	problems := c.problems()
	// A reason may hold a count or an age, which is no news.
	samePlace := func(a, b manage.HealthProblem) bool {
		a.Reason = b.Reason
		return a == b
	}
	for {
		version, changed := c.runtime.Alarms().Version(c.caller)
		if version != known {
			return
		}
		select {
		case <-changed:
		case <-ticks:
			if !slices.EqualFunc(problems, c.problems(), samePlace) {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (c *call) listAlarmKeys(ctx context.Context) (any, error) {
	numbers, err := c.numbers("limit")
	if err != nil {
		return nil, err
	}
	q := manage.AlarmKeyQuery{Service: c.Query.Get("service"), Instance: c.Query.Get("instance"), Search: c.Query.Get("search"), Limit: limitOf(numbers)}
	return c.runtime.Alarms().Keys(ctx, c.caller, q)
}

// decodeBody refuses a field that the request does not have, or a misspelt key would widen it.
func decodeBody(body []byte, request any, example string) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(request)
	switch {
	case err != nil:
		return fault.New(fault.BadRequest, "the body is not such as %s: %.200v", example, err)
	case !json.Valid(body):
		return fault.New(fault.BadRequest, "more follows the body's JSON")
	default:
		return nil
	}
}

func (c *call) acknowledgeAlarms(ctx context.Context) (any, error) {
	var request manage.Acknowledge
	if err := decodeBody(c.Body, &request, `{"ids": [7]} or {"filter": {"service": "cold"}, "through": 7}`); err != nil {
		return nil, err
	}
	return c.runtime.Alarms().Acknowledge(ctx, c.caller, request)
}

func (c *call) createShelf(ctx context.Context) (any, error) {
	var request manage.Shelve
	if err := decodeBody(c.Body, &request, `{"service": "cold", "key": "freezer-7", "for": "2h"}`); err != nil {
		return nil, err
	}
	if request.Service == "" {
		return nil, fault.New(fault.BadRequest, "a shelf needs a service")
	}
	if err := c.caller.RequireService(request.Service); err != nil {
		return nil, err
	}
	s, err := c.engine.Status(request.Service)
	if err != nil {
		return nil, err
	}
	return c.runtime.Alarms().Shelve(ctx, c.caller, request, s.Plan.Nodes())
}

func (c *call) deleteShelf(ctx context.Context) (any, error) {
	id, err := strconv.ParseInt(c.Arguments[0], 10, 64)
	if err != nil {
		return nil, fault.New(fault.NotFound, "there is no shelf %.64q", c.Arguments[0])
	}
	return c.runtime.Alarms().Unshelve(ctx, c.caller, id)
}

func (c *call) recentAlarmEvents(context.Context) (any, error) {
	return c.runtime.Alarms().Recent(c.caller, c.Operation == manage.GetAlarmReport), nil
}
