package broker

import (
	"fmt"
	"testing"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/sdk/value"
)

type nowhere struct{}

func (nowhere) Emit(value.Value)      {}
func (nowhere) EmitBatch(value.Batch) {}
func (nowhere) EmitGap(value.Gap)     {}

// BenchmarkReadingsWithTopic decodes JSON readings of 120 bytes.
func BenchmarkReadingsWithTopic(b *testing.B) {
	messages := make([]Message, 1000)
	for i := range messages {
		messages[i].Topic = fmt.Appendf(nil, "freezer/%d/telemetry", i)
		messages[i].Payload = fmt.Appendf(nil, `{"id":"freezer-%04d","ts":%d,"temp_c":%.2f,"humidity":%.1f,"door":false,"battery":%d,"site":"north-hall"}`,
			i, 1790000000000+i, -18+float64(i%70)/7, 40+float64(i%90)/9, i%100)
	}
	s := &source{out: nowhere{}, topicWord: "topic", format: payload.JSON, withTopic: true}
	b.SetBytes(int64(len(messages[0].Payload)))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		s.Read(&messages[i%len(messages)])
	}
}
