package projecttest

import (
	"context"
	"strings"
	"time"

	"github.com/sighost/sighost/host/internal/alarms"
	"github.com/sighost/sighost/host/internal/capsules"
	"github.com/sighost/sighost/host/internal/plan"
	"github.com/sighost/sighost/host/internal/project"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

// cast is the services of a test. They run as one graph, so that they share one clock and one order.
type cast []*project.Plan

// nodeName is the instance's own name if there is only one service.
func (c cast) nodeName(service, instance string) string {
	if len(c) == 1 {
		return instance
	}
	return service + "/" + instance
}

// member is one instance of a cast.
type member struct {
	project.Instance
	plan *project.Plan
	node string
}

func (c cast) members() (members []member) {
	for _, plan := range c {
		for _, instance := range plan.Instances {
			members = append(members, member{instance, plan, c.nodeName(plan.Name, instance.Name)})
		}
	}
	return members
}

func (c cast) member(node string) (member, bool) {
	for _, m := range c.members() {
		if m.node == node {
			return m, true
		}
	}
	return member{}, false
}

func (c cast) links() (links []terminal.Link, err error) {
	for _, plan := range c {
		spec, err := plan.Spec()
		if err != nil {
			return nil, err
		}
		for _, link := range spec.Links {
			link.From.Instance, link.To.Instance = c.nodeName(plan.Name, link.From.Instance), c.nodeName(plan.Name, link.To.Instance)
			links = append(links, link)
		}
	}
	return links, nil
}

// linkImport, if m is an import, makes it a capsule with an input for each output of the cast that it selects.
func (c cast) linkImport(m *member) (links []terminal.Link) {
	pattern, isImport := capsules.ImportOf(m.Type, m.Properties)
	if !isImport {
		return nil
	}
	m.Type.Resumes, m.Type.New = false, newImport
	for _, from := range c.members() {
		for _, output := range from.Type.Outputs {
			ref := terminal.Ref{Service: from.plan.Name, Instance: from.Name, Terminal: output}
			if (from.plan != m.plan || pattern.Service != "*") && (terminal.Patterns{pattern}).Match(ref) {
				input := strings.TrimSuffix(ref.String(), "/"+terminal.Default)
				m.Type.Inputs = append(m.Type.Inputs, input)
				links = append(links, terminal.Link{From: terminal.End{Instance: from.node, Terminal: output}, To: terminal.End{Instance: m.node, Terminal: input}})
			}
		}
	}
	return links
}

func newImport(ctx capsule.Context, p capsule.Properties) (capsule.Capsule, error) {
	return linkedImport{ctx, p.Bool("with_terminal")}, nil
}

// linkedImport has inputs that are named after the outputs which they come from.
type linkedImport struct {
	ctx          capsule.Context
	withTerminal bool
}

func (im linkedImport) Handle(input string, v value.Value) {
	switch {
	case !im.withTerminal:
	case v.CanNest():
		v = value.MapOf(value.Pair("payload", v), value.Pair("terminal", value.String(input)))
	default:
		im.ctx.Reject(value.ErrTooDeep)
		return
	}
	im.ctx.Output(capsule.Default).Emit(v)
}

func (im linkedImport) HandleGap(_ string, gap value.Gap) {
	im.ctx.Output(capsule.Default).EmitGap(gap)
}

// stage stands in for the host around a cast: it keeps their alarm list. It is the graph's first
// node, and belongs to the graph's goroutine. It keeps nothing, so all is committed at once.
type stage struct {
	cast cast
	ctx  capsule.Context
	list *alarms.List
	// taps are where the list may watch, by node and output.
	taps    map[terminal.End]*tap
	hurried bool
}

func newStage(c cast) *stage {
	s := &stage{cast: c, taps: map[terminal.End]*tap{}}
	for _, m := range c.members() {
		if plan.OnAlarmList(m.Type, m.Properties) {
			s.taps[terminal.End{Instance: m.node, Terminal: capsule.Default}] = &tap{stage: s}
		}
	}
	return s
}

// node has a name that no instance can have.
func (s *stage) node() flow.Node {
	return flow.Node{Name: "@alarms", Type: capsule.Type{New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
		s.ctx = ctx
		s.list = alarms.New(s, alarms.Options{OneGoroutine: true})
		for _, plan := range s.cast {
			s.list.Reshape(plan.Name, plan.Nodes(), nil, noRecord{})
		}
		return nil, nil
	}}}
}

// build makes a member's capsule, with the names that it would have in a host.
func (s *stage) build(m member, ctx capsule.Context, newCapsule func(capsule.Context) (capsule.Capsule, error)) (capsule.Capsule, error) {
	ctx = inService{ctx, m, s}
	c, err := newCapsule(ctx)
	if err != nil {
		return nil, err
	}
	for output, observer := range s.list.Built(ctx, flow.Node{Name: m.Name, Type: m.Type, Properties: m.Properties}, c) {
		if t := s.taps[terminal.End{Instance: m.node, Terminal: output}]; t != nil {
			t.observer = observer
		}
	}
	return c, nil
}

// hurry has every service cut, once all that is due at this instant has happened.
func (s *stage) hurry() {
	if s.hurried {
		return
	}
	s.hurried = true
	s.ctx.After(0, func() {
		s.hurried = false
		for _, plan := range s.cast {
			s.list.Cut(plan.Name, noRecord{})
		}
	})
}

// Now and the methods below make it an [alarms.Host].
func (s *stage) Now() time.Time { return s.ctx.Now() }

func (s *stage) After(delay time.Duration, fn func()) func() { return s.ctx.After(delay, fn) }

func (*stage) Commit(_ context.Context, fn func(alarms.Record)) error {
	fn(noRecord{})
	return nil
}

func (*stage) Visit(_ context.Context, _ string, fn func()) error {
	fn()
	return nil
}

type noRecord struct{}

func (noRecord) Put([]capsule.Part)  {}
func (noRecord) Journal(value.Batch) {}
func (noRecord) OnCommit(fn func())  { fn() }

type inService struct {
	capsule.Context
	member member
	stage  *stage
}

func (c inService) Service() string  { return c.member.plan.Name }
func (c inService) Instance() string { return c.member.Name }
func (c inService) Hurry()           { c.stage.hurry() }

// tap passes an alarm's signals on to the list.
type tap struct {
	stage    *stage
	observer flow.Observer
}

func (t *tap) Observe(v value.Value) {
	t.observer.Observe(v)
	t.stage.hurry()
}

func (t *tap) ObserveBatch(b value.Batch) {
	t.observer.ObserveBatch(b)
	t.stage.hurry()
}
