package gateway

import (
	"bufio"
	"encoding/binary"
	"encoding/gob"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
)

// The lean hop carries requests without a body from the gateway to a module, at a fraction of
// HTTP/2's cost. It has no trailers, no 1xx answers and no deadlines of a handler's own.
//
// The gateway opens one connection to the module's HTTP socket, and sends leanPreface. From then on
// it sends leanRequests and the module sends leanParts, both as gob. An answer is one or more parts.
// The module sends the next part only when the gateway asks for it, so a slow client holds up no other.

const leanPreface = "GET / HTTP/1.1\r\nHost: module\r\nUpgrade: sig-lean\r\n\r\n"

const (
	maxPartBody = 32 << 10
	// maxLeanMessage leaves room for headers.
	maxLeanMessage = 1 << 20
)

// Lean is a route's option for the lean hop.
func Lean(r *Route) { r.Lean = true }

// leanRequest begins a request, or else asks for more of its answer or cancels it.
type leanRequest struct {
	ID                        uint64
	Method, Host, Path, Query string
	Header                    packedHeader
	More, Cancel              bool
}

// leanPart is a piece of an answer. Only the first has a status and headers.
type leanPart struct {
	ID     uint64
	Status int
	Header packedHeader
	Body   []byte
	Last   bool
	// Broken ends an answer that the handler did not finish.
	Broken bool
}

// leanConn is either end of the hop. Any goroutine may send; one receives.
type leanConn struct {
	net.Conn

	sending sync.Mutex
	encoder *gob.Encoder

	limit   *io.LimitedReader
	decoder *gob.Decoder
}

// newLeanConn writes to conn, and reads conn's bytes from in.
func newLeanConn(conn net.Conn, in io.Reader) *leanConn {
	conn = NewBatchingConn(conn)
	limit := &io.LimitedReader{R: in}
	return &leanConn{
		Conn: conn, encoder: gob.NewEncoder(conn),
		limit: limit, decoder: gob.NewDecoder(bufio.NewReaderSize(limit, maxPartBody)),
	}
}

// send closes the connection if it fails, which the receiving goroutine then reports.
func (c *leanConn) send(message any) {
	c.sending.Lock()
	defer c.sending.Unlock()
	err := c.encoder.Encode(message)
	if err != nil {
		c.Close()
	}
}

func (c *leanConn) receive(message any) error {
	c.limit.N = maxLeanMessage
	return c.decoder.Decode(message)
}

// packedHeader is names and values in turn, each after its length as a uvarint. Decoded as one
// string, it costs one allocation.
type packedHeader string

func packHeader(header http.Header) packedHeader {
	packed := make([]byte, 0, 512)
	for name, values := range header {
		for _, value := range values {
			packed = append(binary.AppendUvarint(packed, uint64(len(name))), name...)
			packed = append(binary.AppendUvarint(packed, uint64(len(value))), value...)
		}
	}
	return packedHeader(packed)
}

// addTo passes over an end that is malformed.
func (p packedHeader) addTo(header http.Header) {
	values := make([]string, 0, 12) // One array for the values of many names.
	for p != "" {
		name, hasName := p.cut()
		value, hasValue := p.cut()
		if !hasName || !hasValue {
			return
		}
		if earlier := header[name]; earlier != nil {
			header[name] = append(earlier, value)
			continue
		}
		values = append(values, value)
		header[name] = slices.Clip(values[len(values)-1:])
	}
}

// cut takes the first text off p.
func (p *packedHeader) cut() (text string, ok bool) {
	length, size := binary.Uvarint([]byte((*p)[:min(len(*p), binary.MaxVarintLen32)]))
	if size <= 0 || length > uint64(len(*p)-size) {
		return "", false
	}
	end := size + int(length)
	text, *p = string((*p)[size:end]), (*p)[end:]
	return text, true
}
