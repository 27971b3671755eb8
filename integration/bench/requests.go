package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// requester is an HTTP/1.1 connection. It costs less than an http.Client, which shares the cores.
type requester struct {
	conn   net.Conn
	reader *bufio.Reader
}

func (s *stage) dial(address string) (requester, error) {
	conn, err := new(net.Dialer).DialContext(s.ctx, "tcp", address)
	if err != nil {
		return requester{}, err
	}
	s.onClose(func() { conn.Close() })
	return requester{conn, bufio.NewReader(conn)}, conn.SetDeadline(time.Now().Add(patience + requestSteps*s.step))
}

type request struct {
	method, path, body string
	status             int // the one that is expected
}

type answer struct {
	Header http.Header
	Body   []byte
}

func (r requester) do(q request) (answer, error) {
	_, err := fmt.Fprintf(r.conn, "%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		q.method, q.path, len(q.body), q.body)
	if err != nil {
		return answer{}, err
	}
	response, err := http.ReadResponse(r.reader, nil)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != q.status {
		err = fmt.Errorf("%s %s was answered with %s: %.200s", q.method, q.path, response.Status, body)
	}
	return answer{response.Header, body}, err
}

const requestSteps = 3

// repeat has each of so many connections send its nth request as soon as the one before is answered.
func repeat(s *stage, address string, connections int, nth func(n int) request) (figures, error) {
	requesters, times := make([]requester, connections), make([][]time.Duration, connections)
	for i := range requesters {
		var err error
		requesters[i], err = s.dial(address)
		if err == nil {
			_, err = requesters[i].do(nth(0)) // The first one makes the connections behind the port.
		}
		if err != nil {
			return nil, err
		}
	}
	s.nameProcesses()
	group, ctx := errgroup.WithContext(s.ctx)
	began := time.Now()
	for i, r := range requesters {
		group.Go(func() (err error) {
			for n := 1; err == nil && ctx.Err() == nil && (n == 1 || time.Since(began) < requestSteps*s.step); n++ {
				sent := time.Now()
				_, err = r.do(nth(n))
				times[i] = append(times[i], time.Since(sent))
			}
			return err
		})
	}
	if err := cmp.Or(group.Wait(), s.ctx.Err()); err != nil {
		return nil, err
	}
	elapsed, all := time.Since(began), slices.Concat(times...)
	return figures{requestRate: float64(len(all)) / elapsed.Seconds(), p50: percentile(all, 50), p99: percentile(all, 99)}, nil
}
