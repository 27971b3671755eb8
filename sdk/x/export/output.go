package export

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/sighost/sighost/sdk/fault"
)

const flushBytes = 64 << 10

// Output gathers the body of an answer, so that an early failure still gets its status.
type Output struct {
	Writer http.ResponseWriter
	// Buffer is what a line is appended to, before [Output.Put] takes it back.
	Buffer []byte
	begun  bool
	lines  bool
}

// SetSpan writes the headers of every answer. A span without an end is given as ending now.
func (o *Output) SetSpan(from, to, now int64) {
	if to == Forever {
		to = now
	}
	header := o.Writer.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("History-From", strconv.FormatInt(from, 10))
	header.Set("History-To", strconv.FormatInt(to, 10))
}

// SetLines says that the body is JSON Lines.
func (o *Output) SetLines() {
	o.lines = true
	o.Writer.Header().Set("Content-Type", "application/x-ndjson")
}

// Put takes the buffer back with a line appended.
func (o *Output) Put(buffer []byte) error {
	o.Buffer = buffer
	if len(buffer) < flushBytes {
		return nil
	}
	return o.flush()
}

func (o *Output) flush() error {
	o.begun = true
	_, err := o.Writer.Write(o.Buffer)
	o.Buffer = o.Buffer[:0]
	return err
}

// End sends the rest, or the failure. An answer that has begun is broken off by that, so that a
// part cannot pass for the whole.
func (o *Output) End(failure error) {
	// Writing fails if the client has gone, and then nobody is left to tell.
	switch {
	case failure == nil:
		_ = o.flush()
	case !o.begun:
		clear(o.Writer.Header())
		fault.Write(o.Writer, failure)
	case o.lines:
		_ = o.flush()
		_ = json.NewEncoder(o.Writer).Encode(fault.From(failure))
		_ = http.NewResponseController(o.Writer).Flush()
		fallthrough
	default:
		panic(http.ErrAbortHandler)
	}
}
