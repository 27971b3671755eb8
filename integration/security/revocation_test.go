package security_test

import (
	"io"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sighost/sighost/integration/internal/proxies"
	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

const notRestarted = "project on disk is invalid"

func TestRevocation(t *testing.T) {
	t.Parallel()
	tokens := tokenFile(t, allTokens)
	h := start(t, "--token-file", tokens)
	c := rawws.Dial(t, h.URL, asBrowser(readToken)...)
	write(t, tokens, adminLine+wrongToken+" read\n")
	h.Signal(syscall.SIGHUP)
	c.ExpectDrop()
	h.WaitForLog("runtime restarted")

	rig.Do(t, "GET", h.URL+"/system", "", bearer(readToken)...).WantError(t, fault.Unauthorized)
	answerOf(rawws.Upgrade(t, h.URL+"/feed", nil, asBrowser(readToken)...)).WantError(t, fault.Unauthorized)
	rawws.Dial(t, h.URL, asBrowser(wrongToken)...).Subscribe("a", "main/open")
}

// With an invalid project the runtime does not restart, so only the revocation ends connections.
func TestRevocationWithAnInvalidProject(t *testing.T) {
	t.Parallel()
	tokens := tokenFile(t, allTokens)
	h := start(t, "--token-file", tokens)
	write(t, filepath.Join(h.Project, "services", "main.cfg"), "{")
	reload := func(content string) {
		before := strings.Count(h.Log(), notRestarted)
		write(t, tokens, content)
		h.Signal(syscall.SIGHUP)
		moduletest.Eventually(t, "the reload", func() bool { return strings.Count(h.Log(), notRestarted) > before })
	}
	kept, removed, narrowed := rawws.Dial(t, h.URL, bearer(adminToken)...), rawws.Dial(t, h.URL, asBrowser(limitedToken)...), rawws.Dial(t, h.URL, bearer(readToken)...)
	kept.Subscribe("a", "main/open")

	// The feed's connections outlive the HTTP server that checked them, and are still revoked by the next.
	h.Restart("http_server")
	removed.Subscribe("a", "main/open")

	next := rig.Do(t, "GET", h.URL+signals+"Next", "", bearer(limitedToken)...).Want(t, 302).Header.Get("Location")
	next = path.Dir(signals) + "/" + next
	held := make(chan rig.Response, 1)
	go func() {
		got, _ := rig.Try("GET", h.URL+next, "", bearer(limitedToken)...)
		held <- got
	}()
	moduletest.Eventually(t, "the poll to be held", func() bool { return h.Metric("sighost_long_poll_held") == 1 })

	reload(adminLine + readToken + " read hidden/*/*\n" + "read " + wrongToken)
	removed.ExpectDrop()
	narrowed.ExpectDrop()
	(<-held).WantError(t, fault.Unauthorized)
	rig.Do(t, "GET", h.URL+"/services/main", "", bearer(readToken)...).WantError(t, fault.Forbidden)
	rig.WantText(t, h.Log(), "line 3", "only the good lines are in force")

	reload("not a token file")
	inject(t, h, "1")
	wantSignal(t, kept, "1")

	reload("")
	kept.ExpectDrop()
	rig.Do(t, "GET", h.URL+"/system", "", bearer(adminToken)...).WantError(t, fault.Unauthorized)
}

// A proxy keeps its connections to the host, and uses each for any caller.
func TestRevocationSparesOtherCallersOfAProxy(t *testing.T) {
	t.Parallel()
	tokens := tokenFile(t, allTokens)
	h := start(t, "--token-file", tokens)
	proxy := proxies.Start(t, "nginx", h.URL)
	write(t, filepath.Join(h.Project, "services", "main.cfg"), "{") // So that the runtime does not restart.
	next := rig.Do(t, "GET", h.URL+signals+"Next", "", bearer(readToken)...).Want(t, 302).Header.Get("Location")

	// One connection to nginx stays with one of its workers, and so with that worker's connection to the host.
	viewer := &http.Client{Transport: &http.Transport{MaxConnsPerHost: 1}, Timeout: moduletest.Patience}
	defer viewer.CloseIdleConnections()
	status := func(target, token string) int {
		request, _ := http.NewRequest(http.MethodGet, proxy+target, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		answer, err := viewer.Do(request)
		if err != nil {
			return 0
		}
		defer answer.Body.Close()
		_, _ = io.Copy(io.Discard, answer.Body)
		return answer.StatusCode
	}
	held := make(chan int, 1)
	go func() { held <- status(path.Dir(signals)+"/"+next, readToken) }()
	moduletest.Eventually(t, "the poll to be held", func() bool { return h.Metric("sighost_long_poll_held") == 1 })
	write(t, tokens, adminLine)
	h.Signal(syscall.SIGHUP)
	if got := <-held; got != http.StatusUnauthorized {
		t.Errorf("the revoked poll got %d", got)
	}
	for range 3 {
		if got := status(signals+"State", adminToken); got != http.StatusOK {
			t.Errorf("another caller got %d", got)
		}
	}
}
