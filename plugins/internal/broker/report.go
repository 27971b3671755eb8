package broker

import (
	"fmt"

	"github.com/sighost/sighost/plugins/internal/payload"
	"github.com/sighost/sighost/sdk/capsule"
	"github.com/sighost/sighost/sdk/value"
)

// ErrorOutput is where a capsule reports what it cannot use.
const ErrorOutput = "error"

// failure is why a message could not be used. Its text is made only when somebody looks.
type failure struct {
	topicWord, topic string
	reason           error
}

func (f *failure) Error() string { return fmt.Sprintf("%s %.200q: %v", f.topicWord, f.topic, f.reason) }

// Report counts a failure, and emits {payload, reason, topic} at the error output. topicWord is the
// protocol's word for a topic.
func (l *Link) Report(ctx capsule.Context, topicWord, topic string, body []byte, reason error) {
	l.Unusable.Add(1)
	ctx.Reject(&failure{topicWord: topicWord, topic: topic, reason: reason})
	ctx.Output(ErrorOutput).Emit(value.MapOf(
		value.Pair("payload", payload.Excerpt(body)),
		value.Pair("reason", value.String(reason.Error())),
		value.Pair(topicWord, value.String(topic)),
	))
}
