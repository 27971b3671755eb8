package gateway

import (
	"bufio"
	"encoding/gob"
	"io"
	"net"
	"net/http"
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
	Header                    []string // names and values in turn
	More, Cancel              bool
}

// leanPart is a piece of an answer. Only the first has a status and headers.
type leanPart struct {
	ID     uint64
	Status int
	Header []string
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

func flattenHeader(header http.Header) []string {
	pairs := make([]string, 0, 2*len(header))
	for name, values := range header {
		for _, value := range values {
			pairs = append(pairs, name, value)
		}
	}
	return pairs
}

// unflattenHeader keeps its values in pairs' memory.
func unflattenHeader(pairs []string) http.Header {
	header := make(http.Header, len(pairs)/2+2)
	for i := 1; i < len(pairs); i += 2 {
		name := pairs[i-1]
		if earlier := header[name]; earlier != nil {
			header[name] = append(earlier, pairs[i])
		} else {
			header[name] = pairs[i : i+1 : i+1]
		}
	}
	return header
}
