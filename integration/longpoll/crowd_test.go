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
	const polls, slack = 1000, 10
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
