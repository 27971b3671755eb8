package broker

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/plugins/internal/sink"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/flow"
)

type nowhere struct{}

func (nowhere) Emit(value.Value)              {}
func (nowhere) EmitAt(value.Value, time.Time) {}
func (nowhere) EmitBatch(value.Batch)         {}
func (nowhere) EmitGap(value.Gap)             {}

// BenchmarkReadingsWithTopic decodes JSON readings of 120 bytes.
func BenchmarkReadingsWithTopic(b *testing.B) {
	messages := make([]Message, 1000)
	for i := range messages {
		messages[i].Topic = fmt.Appendf(nil, "freezer/%d/telemetry", i)
		messages[i].Payload = fmt.Appendf(nil, `{"id":"freezer-%04d","ts":%d,"temp_c":%.2f,"humidity":%.1f,"door":false,"battery":%d,"site":"north-hall"}`,
			i, 1790000000000+i, -18+float64(i%70)/7, 40+float64(i%90)/9, i%100)
	}
	s := &payloadReader{out: nowhere{}, topicWord: "topic", format: payload.JSON, withTopic: true}
	b.SetBytes(int64(len(messages[0].Payload)))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		s.Read(&messages[i%len(messages)])
	}
}

// BenchmarkPublishing takes ints through a sink to a broker that takes all at once.
func BenchmarkPublishing(b *testing.B) {
	takeAll := func(_ context.Context, items []sink.Item) []error { return make([]error, len(items)) }
	kind := newLink().SinkType("out", anyTopic, expr.EscapeMQTT, func(ctx capsule.Context, _ capsule.Properties, config sink.Config) capsule.Capsule {
		config.Send = takeAll
		return sink.New(ctx, config)
	})
	properties := capsule.Properties{"topic": value.String("t"), "format": value.String("json")}
	g, err := flow.New(flow.Spec{Nodes: []flow.Node{{Name: it.Instance, Type: kind, Properties: properties}}})
	if err == nil {
		err = g.Start(b.Context())
	}
	if err != nil {
		b.Fatal(err)
	}
	defer g.Stop(time.Minute)
	const batchSize = 4000
	batch := value.BatchOf(slices.Repeat([]value.Value{value.Int(1_234_567)}, batchSize)...)
	b.ReportAllocs()
	for sent := 0; sent < b.N && err == nil; sent += batchSize {
		err = g.Inject(b.Context(), it, batch)
	}
	if err != nil {
		b.Fatal(err)
	}
}
