package sparkplug

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/sdk/value"
)

const (
	// Further from our clock than this, a metric's time is wrong.
	maxAhead  = 5 * time.Minute
	maxBehind = 30 * 24 * time.Hour
	// maxName bounds a metric's name, with those of the templates that it is in.
	maxName = 1024
	// emitBytes is about the largest batch that is emitted at once.
	emitBytes = 32 << 10
)

var errUnknown = errors.New("its birth has no such metric")

// member is a node or a device that is online.
type member struct {
	// These are nil while its birth is not known.
	types   map[string]uint32 // by the metric's name
	aliases map[uint64]string
	memory  int
}

func (m *member) born() bool { return m != nil && m.types != nil }

// forget returns the memory that its birth took.
func (m *member) forget() (memory int) {
	memory = m.memory
	*m = member{}
	return memory
}

// message is a birth or data, while its metrics are read.
type message struct {
	*Group
	node    *node
	member  *member
	key     value.Value
	topic   string
	isBirth bool
}

func (g *Group) readBirth(n *node, key, topic string, p *Payload) error {
	if g.memory >= maxMemory {
		return errFull
	}
	m := g.setOnline(n, key)
	g.memory -= m.forget()
	m.types, m.aliases = map[string]uint32{}, map[uint64]string{}
	g.emitOnline(key, true)
	(&message{Group: g, node: n, member: m, key: text(key), topic: topic, isBirth: true}).readAll(p.GetMetrics(), "", p.GetTimestamp())
	return nil
}

func (g *Group) readData(n *node, key, topic string, p *Payload) {
	m := n.members[key]
	if !m.born() {
		g.missed(n)
		return
	}
	(&message{Group: g, node: n, member: m, key: text(key), topic: topic}).readAll(p.GetMetrics(), "", p.GetTimestamp())
}

// readAll lets no bad metric cost the others. Those of a template have its name and a / before their own.
func (m *message) readAll(metrics []*Metric, prefix string, unixMilli uint64) {
	for _, metric := range metrics {
		name := m.nameOf(metric, prefix)
		err := m.readOne(metric, name, cmp.Or(metric.GetTimestamp(), unixMilli))
		if errors.Is(err, errUnknown) {
			m.askForRebirth(m.node)
		}
		if err != nil {
			m.Flush()
			m.Refuse(m.topic, nil, fmt.Errorf("the metric %.200q: %w", cmp.Or(name, fmt.Sprint("alias ", metric.GetAlias())), err))
		}
		if len(m.batch.Packed()) >= emitBytes {
			m.Flush()
		}
	}
}

func (m *message) nameOf(metric *Metric, prefix string) string {
	switch {
	case metric.GetName() != "":
		return prefix + metric.GetName()
	case metric.Alias != nil && !m.isBirth:
		return m.member.aliases[metric.GetAlias()]
	default:
		return ""
	}
}

func (m *message) readOne(metric *Metric, name string, unixMilli uint64) error {
	isControl := name == "bdSeq" || strings.HasPrefix(name, "Node Control/") || strings.HasPrefix(name, "Device Control/")
	if metric.GetTemplateValue().GetIsDefinition() {
		return nil
	}
	if m.isBirth {
		err := m.declare(metric, name)
		if err != nil {
			return err
		}
	}
	datatype, known := m.member.types[name]
	switch {
	case isControl:
		return nil
	case !known:
		return errUnknown
	case metric.checkQuality() != nil:
		return metric.checkQuality()
	case metric.GetIsNull():
		return nil
	case metric.TemplateValue != nil:
		m.readAll(metric.GetTemplateValue().GetMetrics(), name+"/", unixMilli)
		return nil
	}
	v, err := metric.value(cmp.Or(metric.GetDatatype(), datatype))
	if err != nil {
		return err
	}
	signal := value.MapOf(value.Pair("key", m.key), value.Pair("metric", text(name)), value.Pair("value", v))
	if signal.Size() > value.MaxWireSize {
		return payload.TooLarge(signal.Size())
	}
	at, err := m.ownTime(unixMilli)
	m.batch.AddAt(signal, at)
	return err
}

func (m *message) declare(metric *Metric, name string) error {
	if name == "" || len(name) > maxName {
		return fmt.Errorf("a birth must give it a name of 1 to %d bytes", maxName)
	}
	if m.memory >= maxMemory {
		return errFull
	}
	m.member.types[name] = metric.GetDatatype()
	m.member.memory += len(name) + entrySize
	m.memory += len(name) + entrySize
	if metric.Alias == nil {
		return nil
	}
	other, taken := m.member.aliases[metric.GetAlias()]
	if taken && other != name { // Data with it could be of either.
		name = ""
	}
	m.member.aliases[metric.GetAlias()] = name
	return nil
}

// ownTime gives Unix nanoseconds, or 0 for none. A birth may have values that have not changed for long.
func (m *message) ownTime(unixMilli uint64) (int64, error) {
	now := m.ctx.Now()
	old := unixMilli < uint64(max(now.Add(-maxBehind).UnixMilli(), 0))
	switch {
	case unixMilli == 0 || (old && m.isBirth):
		return 0, nil
	case old || unixMilli > uint64(now.Add(maxAhead).UnixMilli()):
		return 0, fmt.Errorf("its timestamp %d is far from now, so it goes on without; see to the node's clock", unixMilli)
	default:
		return time.UnixMilli(int64(unixMilli)).UnixNano(), nil
	}
}
