package longpoll_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/moduletest"
)

func TestOnePublicationAnswers5000Polls(t *testing.T) {
	const polls = 5000
	h := start(t, "hold=2m")
	p, epoch := h.open(t, "a")
	held := p.hold(newClient(t, true), epoch, polls)
	h.awaitMetric(t, "long_poll_held", polls)
	p.inject("7")
	for range polls {
		wantValue(t, <-held, 7)
	}
}

func TestAbandonedPollsLeaveNothing(t *testing.T) {
	const polls, slack = 1000, 50 // A module keeps up to 32 idle workers.
	h := start(t, "hold=2m")
	p, epoch := h.open(t, "a")
	usage := func() (figures []int) {
		for _, module := range []string{"http_server", "long_poll"} {
			descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", h.Module(module).PID)) // Linux only.
			figures = append(figures, len(descriptors), h.metric(module+"_goroutines"))
		}
		return figures
	}
	before := usage()

	var clients []net.Conn
	for n := range int64(polls) {
		client, err := net.Dial("tcp", strings.TrimPrefix(h.URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		clients = append(clients, client)
		fmt.Fprintf(client, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", p.via("").url(epoch+n%10))
	}
	h.awaitMetric(t, "long_poll_held", polls)
	for _, client := range clients {
		client.Close()
	}

	h.awaitMetric(t, "long_poll_held", 0)
	moduletest.Eventually(t, fmt.Sprint("descriptors and goroutines to return to ", before), func() bool {
		for i, figure := range usage() {
			if figure > before[i]+slack {
				return false
			}
		}
		return true
	})
}

func TestClientsThatNeverReadShareOneMessageAndAreLetGo(t *testing.T) {
	t.Parallel()
	const clients, size = 20, 1_000_000
	o := options()
	o.Args = append(o.Args, "--set", "http_server.write_timeout=2s")
	h := host{Host: moduletest.Start(t, o)}
	p, epoch := h.open(t, "a")
	p.inject(`"` + strings.Repeat("x", size) + `"`)
	if got := p.get(epoch).Want(t, 200); len(got.Body) < size {
		t.Fatalf("got %d bytes", len(got.Body))
	}
	for range clients {
		client, err := net.Dial("tcp", strings.TrimPrefix(h.URL, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		// Several, since the kernel may take the whole of one.
		fmt.Fprint(client, strings.Repeat(fmt.Sprintf("GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", p.via("").url(epoch)), 20))
	}
	moduletest.Eventually(t, "the stalled clients to be let go", func() bool {
		if used := h.metric("long_poll_buffer_bytes"); used > 4*size {
			t.Fatalf("%d bytes are buffered for one message", used)
		}
		return h.metric("long_poll_messages_total") > clients && h.metric("http_server_connections") < clients/4
	})
}

func TestAllTopicsShareOneBudget(t *testing.T) {
	t.Parallel()
	const limit = 500_000
	h := start(t, fmt.Sprint("max_buffer_bytes=", limit))
	for _, instance := range []string{"a", "b", "c", "d"} {
		p, epoch := h.open(t, instance)
		p.inject(strings.Repeat(`"`+strings.Repeat("x", 50_000)+"\"\n", 8))
		p.get(epoch+7).Want(t, 200)
	}
	if used := h.metric("long_poll_buffer_bytes"); used > limit || used < limit/2 {
		t.Errorf("%d bytes are buffered", used)
	}
}
