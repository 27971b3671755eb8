package projecttest

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/alarms"
	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/value"
)

// operator is who acknowledges and shelves in a test.
var operator = access.Caller{Role: access.Operator, Name: "test"}

// choice is the alarms that a step acknowledges or shelves.
type choice struct {
	plan *project.Plan
	manage.Shelve
}

// readChoice reads SERVICE or an instance, with key and note.
func (r *stepReader) readChoice(verb *document.Node) (c choice) {
	name, ok := r.Text(verb)
	if !ok {
		return c
	}
	// With one service, an instance of the same name comes first.
	_, isNode := r.cast.member(name)
	if at := slices.IndexFunc(r.cast, func(p *project.Plan) bool { return p.Name == name }); at >= 0 && !isNode {
		c.plan = r.cast[at]
	} else {
		m, found := r.readInstance(verb, name)
		if !found {
			return c
		}
		c.plan, c.Instance = m.plan, m.Name
	}
	c.Service = c.plan.Name
	c.Note, _ = r.Text(verb.Parent.Get("note"))
	if key := verb.Parent.Get("key"); key != nil {
		v, err := key.Value()
		if err != nil {
			r.Add(err)
		}
		c.Key = &v
	}
	if err := alarms.CheckCover(operator, c.Shelve, c.plan.Nodes()); err != nil && !c.plan.Waiting {
		r.At(verb, "%v", err)
	}
	return c
}

type acknowledgement struct{ choice }

func (a *acknowledgement) do(r *run) error {
	filter := &manage.AlarmFilter{Service: a.Service, Instance: a.Instance, Key: a.Key}
	return r.operate(func(list *alarms.List) error {
		answer, err := list.Acknowledge(r.ctx, operator, manage.Acknowledge{Filter: filter, Through: new(int64(math.MaxInt64)), Note: a.Note})
		if err == nil && len(answer.Acknowledged) == 0 {
			return errors.New(strings.TrimSuffix(a.Service+"/"+a.Instance, "/") + ": there is nothing to acknowledge")
		}
		return err
	})
}

type shelving struct {
	choice
	// from counts from the test's start.
	from time.Duration
}

func (r *stepReader) readShelving(verb *document.Node) *shelving {
	s := &shelving{choice: r.readChoice(verb), from: r.elapsed}
	if span := r.Require(verb.Parent, "for"); span != nil {
		s.For = r.duration(span).String()
	}
	if from := verb.Parent.Get("from"); from != nil {
		s.from = r.duration(from)
	}
	return s
}

func (s *shelving) do(r *run) error {
	request := s.Shelve
	request.From = new(value.Int(r.start.Add(s.from).UnixMilli()))
	return r.operate(func(list *alarms.List) error {
		_, err := list.Shelve(r.ctx, operator, request, s.plan.Nodes())
		return err
	})
}

// operate returns once all that fn causes has happened.
func (r *run) operate(fn func(*alarms.List) error) (err error) {
	r.stage.ctx.Do(func() { err = fn(r.stage.list) }) // If the graph has failed, advance says why.
	return cmp.Or(r.advance(0), err)
}
