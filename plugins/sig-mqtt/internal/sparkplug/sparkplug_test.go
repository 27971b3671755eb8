package sparkplug

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sighost/sighost/plugins/internal/broker"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/flow"
	"github.com/sighost/sighost/sdk/value"
)

// plant runs a Group on the virtual clock. Its capsule takes a signal as the order to call next.
type plant struct {
	*flow.Harness
	*Group
	t              testing.TB
	next           func()
	asked, refused []string
}

func newPlant(t testing.TB) *plant {
	p := &plant{t: t}
	p.Harness = flow.Run(t, capsule.Type{
		Name: "group", Inputs: []string{capsule.Default}, Outputs: []string{capsule.Default, OnlineOutput},
		New: func(ctx capsule.Context, _ capsule.Properties) (capsule.Capsule, error) {
			p.Group = NewGroup(ctx, "g")
			p.Publish = func(topic string, _ []byte) { p.asked = append(p.asked, topic) }
			p.Refuse = func(_ string, _ []byte, reason error) { p.refused = append(p.refused, reason.Error()) }
			return capsule.HandlerFunc(func(string, value.Value) { p.next() }), nil
		},
	}, nil)
	return p
}

func (p *plant) do(fn func()) {
	p.next = func() {
		fn()
		p.Flush()
	}
	p.Send(capsule.Default, value.Int(0))
}

func (p *plant) readBytes(topic string, packed []byte) {
	p.do(func() { p.Read(&broker.Message{Topic: []byte(Namespace + "/g/" + topic), Payload: packed}) })
}

func pack(p *Payload) []byte {
	packed, _ := proto.Marshal(p)
	return packed
}

func (p *plant) publish(topic string, seq uint64, metrics ...*Metric) {
	p.readBytes(topic, pack(&Payload{Seq: &seq, Metrics: metrics}))
}

// want checks what an output has emitted since the last call, each as "gap" or as the values of its fields.
func (p *plant) want(output string, want ...string) {
	p.t.Helper()
	var got []string
	for _, s := range p.Take(output) {
		var fields []string
		for _, v := range s.Value.Fields() {
			fields = append(fields, strings.Trim(v.String(), `"`))
		}
		if s.Lost > 0 {
			fields = []string{"gap"}
		}
		got = append(got, strings.Join(fields, " "))
	}
	if !slices.Equal(got, want) {
		p.t.Fatalf("%s emitted %q, want %q; refused: %q", output, got, want, p.refused)
	}
}

func (p *plant) wantRefused(texts ...string) {
	p.t.Helper()
	if !slices.EqualFunc(p.refused, texts, strings.Contains) {
		p.t.Fatalf("refused %q, want %q", p.refused, texts)
	}
	p.refused = nil
}

func (p *plant) wantAsked(count int) {
	p.t.Helper()
	if !slices.Equal(p.asked, slices.Repeat([]string{"spBv1.0/g/NCMD/n"}, count)) {
		p.t.Fatalf("asked %q, want %d requests", p.asked, count)
	}
}

func declared(name string, alias uint64, n int32) *Metric {
	return &Metric{Name: &name, Alias: &alias, Datatype: new(uint32(typeInt32)), IntValue: new(uint32(n))}
}

func aliased(alias uint64, n int32) *Metric { return &Metric{Alias: &alias, IntValue: new(uint32(n))} }

func bdSeq(n uint64) *Metric {
	return &Metric{Name: new("bdSeq"), Datatype: new(uint32(typeInt64)), LongValue: &n}
}

func TestValuesOfEachType(t *testing.T) {
	table := &DataSet{Columns: []string{"a", "b"}, Types: []uint32{typeInt8, typeString}, Rows: []*DataSet_Row{
		{Cells: []*DataSet_Cell{{IntValue: new(uint32(0xff))}, {StringValue: new("x")}}}, {Cells: []*DataSet_Cell{{IntValue: new(uint32(0))}, {}}},
	}}
	const arrayOf = typeInt8Array - typeInt8
	for _, c := range []struct {
		datatype uint32
		metric   *Metric
		want     string
	}{
		{typeInt8, &Metric{IntValue: new(uint32(0xe9))}, "-23"},
		{typeInt8, &Metric{IntValue: new(uint32(0xffffffe9))}, "-23"},
		{typeInt16, &Metric{IntValue: new(uint32(0x8000))}, "-32768"},
		{typeInt32, &Metric{LongValue: new(uint64(math.MaxUint64))}, "-1"},
		{typeInt64, &Metric{LongValue: new(uint64(1 << 63))}, "-9223372036854775808"},
		{typeUInt8, &Metric{IntValue: new(uint32(0xe9))}, "233"},
		{typeUInt32, &Metric{IntValue: new(uint32(math.MaxUint32))}, "4294967295"},
		{typeUInt64, &Metric{LongValue: new(uint64(1 << 63))}, value.Double(1 << 63).String()},
		{typeFloat, &Metric{FloatValue: new(float32(-0.1))}, "-0.1"},
		{typeBoolean, &Metric{BooleanValue: new(false)}, "false"},
		{typeDateTime, &Metric{LongValue: new(uint64(1790000000000))}, "1790000000000"},
		{typeText, &Metric{StringValue: new("")}, `""`},
		{typeDataSet, &Metric{DatasetValue: table}, `[{"a":-1,"b":"x"},{"a":0}]`},
		{arrayOf + typeInt16, &Metric{BytesValue: []byte{0xd0, 0x8a, 0x30, 0x75}}, "[-30000,30000]"},
		{arrayOf + typeFloat, &Metric{BytesValue: []byte{0, 0, 0xc0, 0x3f}}, "[1.5]"},
		{arrayOf + typeBoolean, &Metric{BytesValue: []byte{3, 0, 0, 0, 0b0110_0000}}, "[false,true,true]"},
		{arrayOf + typeString, &Metric{BytesValue: []byte("ab\x00\x00c\x00")}, `["ab","","c"]`},
		{arrayOf + typeInt16, &Metric{BytesValue: []byte{1, 2, 3}}, "its array is cut short"},
		{arrayOf + typeBoolean, &Metric{BytesValue: []byte{9, 0, 0, 0, 0}}, "its array is cut short"},
		{typeDouble, &Metric{IntValue: new(uint32(1))}, "it has no value of its data type, which is 10"},
		{99, &Metric{IntValue: new(uint32(1))}, "it has no value of its data type, which is 99"},
	} {
		v, err := c.metric.value(c.datatype)
		got := v.String()
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("type %d, %v: got %s, want %s", c.datatype, c.metric, got, c.want)
		}
	}
}

func TestABadMetricDoesNotCostTheOthers(t *testing.T) {
	p := newPlant(t)
	motor := &Metric{Name: new("motor"), Alias: new(uint64(2)), TemplateValue: &Template{Metrics: []*Metric{declared("rpm", 3, 5)}}}
	definition := &Metric{Name: new("Motor"), TemplateValue: &Template{IsDefinition: new(true), Metrics: []*Metric{declared("rpm", 9, 0)}}}
	p.publish("NBIRTH/n", 0, bdSeq(0), definition, declared("a", 1, 1), motor, declared("twin", 4, 1), declared("other", 4, 2))
	p.want(capsule.Default, "n a 1", "n motor/rpm 5", "n twin 1", "n other 2")

	stale, early := aliased(1, 2), aliased(1, 3)
	stale.Properties = &PropertySet{Keys: []string{"Quality"}, Values: []*PropertySet_Value{{IntValue: new(uint32(500))}}}
	early.Timestamp = new(uint64(math.MaxUint64))
	member := &Metric{Alias: new(uint64(2)), TemplateValue: &Template{Metrics: []*Metric{{Name: new("rpm"), IntValue: new(uint32(6))}}}}
	p.publish("NDATA/n", 1, stale, aliased(7, 0), aliased(4, 0), early, member, &Metric{Alias: new(uint64(1)), IsNull: new(true)})
	p.want(capsule.Default, "n a 3", "n motor/rpm 6")
	p.wantRefused("its quality is 500", `"alias 7": its birth has no such metric`, `"alias 4"`, "see to the node's clock")
	p.wantAsked(1)
}

func TestAliasesAreNotTrustedAfterAHoleThatMayHideABirth(t *testing.T) {
	p := newPlant(t)
	p.publish("NBIRTH/n", 0, declared("a", 1, 0))
	for seq := uint64(1); seq < 300; seq++ {
		p.publish("NDATA/n", seq%256)
	}
	p.publish("NDATA/n", 46, aliased(1, 1))
	p.want(capsule.Default, "n a 0", "gap", "n a 1")
	p.wantAsked(1)

	p.publish("NDATA/n", 1, aliased(1, 2))
	p.publish("NDATA/n", 2, aliased(1, 3))
	p.want(capsule.Default, "gap", "gap")
	p.wantAsked(1)
	p.Advance(rebirthPause)
	p.wantAsked(2)
	p.publish("NBIRTH/n", 0, declared("b", 1, 4))
	p.publish("DDATA/n/unborn", 1, aliased(1, 5))
	p.want(capsule.Default, "n b 4", "gap")
}

func TestADeathCountsOnlyWithItsBirthsBdSeq(t *testing.T) {
	p := newPlant(t)
	p.publish("NBIRTH/n", 0, bdSeq(3))
	p.publish("DBIRTH/n/d", 1)
	p.publish("NDEATH/n", 0, bdSeq(2))
	p.publish("NDEATH/stranger", 0, bdSeq(2))
	p.want(OnlineOutput, "n true", "n/d true")
	p.publish("NDEATH/n", 0, bdSeq(3))
	p.want(OnlineOutput, "n false", "n/d false")
}

func TestWhatDiedUnseenIsOfflineOnceItsBirthIsOverdue(t *testing.T) {
	before := newPlant(t)
	before.publish("NBIRTH/n", 0)
	before.publish("DBIRTH/n/kept", 1)
	before.publish("DBIRTH/n/removed", 2)

	p := newPlant(t)
	p.do(func() {
		if err := p.Restore(before.State()); err != nil {
			t.Error(err)
		}
		p.Renew("")
	})
	p.wantAsked(1)
	p.publish("NBIRTH/n", 0)
	p.publish("DBIRTH/n/kept", 1)
	p.Advance(birthLimit)
	p.want(OnlineOutput, "n true", "n/kept true", "n/removed false")

	p.do(func() { p.Renew("") })
	p.do(p.Disconnected)
	p.Advance(time.Hour)
	p.want(OnlineOutput)
	p.do(func() { p.Renew("") })
	p.Advance(birthLimit)
	p.want(OnlineOutput, "n false", "n/kept false")
	if want := len("n") + entrySize; p.memory != want {
		t.Errorf("%d bytes are booked, want %d", p.memory, want)
	}
}

func compressed(inner []byte) []byte {
	var body bytes.Buffer
	w := zlib.NewWriter(&body)
	_, _ = w.Write(inner)
	_ = w.Close()
	return pack(&Payload{Uuid: new(compressedUUID), Body: body.Bytes()})
}

func TestAPayloadThatUnpacksToTooMuchIsRefused(t *testing.T) {
	p := newPlant(t)
	p.readBytes("NBIRTH/n", compressed(make([]byte, 2*value.MaxWireSize)))
	p.wantRefused(fmt.Sprint("over the limit of ", value.MaxWireSize))
}

// FuzzMessages checks that any birth, and any data after it, give only signals of the usual shape.
func FuzzMessages(f *testing.F) {
	rows := &DataSet{Columns: []string{"a"}, Types: []uint32{typeInt8}, Rows: []*DataSet_Row{{Cells: []*DataSet_Cell{{IntValue: new(uint32(1))}}}}}
	birth := pack(&Payload{Timestamp: new(uint64(1)), Metrics: []*Metric{
		declared("a", 1, -1),
		{Name: new("t"), TemplateValue: &Template{Metrics: []*Metric{declared("b", 2, 0)}}},
		{Name: new("rows"), Datatype: new(uint32(typeDataSet)), DatasetValue: rows},
		{Name: new("bits"), Datatype: new(uint32(32)), BytesValue: []byte{1, 0, 0, 0, 0x80}},
	}})
	data := pack(&Payload{Seq: new(uint64(1)), Metrics: []*Metric{aliased(1, 2)}})
	f.Add(birth, data)
	f.Add(compressed(birth), compressed(data))
	f.Fuzz(func(t *testing.T, birth, data []byte) {
		p := newPlant(t)
		p.readBytes("NBIRTH/n", birth)
		p.readBytes("NDATA/n", data)
		for _, s := range p.Take(capsule.Default) {
			_, hasValue := s.Value.Field("value")
			if s.Lost == 0 && (!hasValue || s.Value.Len() != 3 || s.At < 0) {
				t.Errorf("got %+v", s)
			}
		}
		if p.memory < 0 {
			t.Errorf("%d bytes are booked", p.memory)
		}
	})
}
