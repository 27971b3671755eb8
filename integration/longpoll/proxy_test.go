package longpoll_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/proxies"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

const viewers = 50

func throughEachProxy(t *testing.T, test func(t *testing.T, proxy string)) {
	t.Parallel()
	for _, name := range proxies.Names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

func TestProxyAsksOnceForAllViewers(t *testing.T) {
	throughEachProxy(t, func(t *testing.T, name string) {
		const messages = 5
		h := start(t)
		direct, epoch := h.open(t, "a")
		p, client := direct.via(proxies.Start(t, name, h.URL)), newClient(t, false)
		for n := range int64(messages) {
			held := p.hold(client, epoch+n, viewers)
			h.awaitMetric(t, "long_poll_held", 1)
			direct.inject("7")
			for range viewers {
				wantValue(t, <-held, 7)
			}
		}
		if got := h.metric("long_poll_messages_total"); got != messages {
			t.Errorf("%d messages for %d viewers took %d requests", messages, viewers, got)
		}

		// All ask for State until it has been renewed twice.
		before, began := h.metric("long_poll_states_total"), time.Now()
		var all sync.WaitGroup
		for range viewers {
			all.Go(func() {
				seen := map[string]bool{}
				for ; len(seen) < 3 && time.Since(began) < moduletest.Patience; time.Sleep(100 * time.Millisecond) {
					seen[fetch(client, p.url("State")).Body] = true
				}
			})
		}
		all.Wait()
		if got, seconds := h.metric("long_poll_states_total")-before, int(time.Since(began).Seconds()); got < 3 || got > seconds+2 {
			t.Errorf("State was asked for %d times in %d s", got, seconds)
		}

		p.wantRedirect("Next", epoch+messages)
		direct.publish(1)
		p.wantRedirect("Next", epoch+messages+1)

		requests := h.metric("http_server_requests_total")
		rig.Do(t, "GET", p.base+"/services", "").Want(t, 404)
		rig.Do(t, "POST", p.base+"/system/shutdown", "").Want(t, 404)
		rig.Do(t, "POST", p.url("Next"), "").Want(t, 403)
		if got := h.metric("http_server_requests_total"); got != requests+1 {
			t.Errorf("%d requests that are not polls reached the host", got-requests-1)
		}
		if got := rig.Do(t, "GET", p.base+"/signals/../services", ""); got.Status < 400 {
			t.Errorf("a dotted path gets %d %s", got.Status, got.Body)
		}
	})
}

func TestProxyDoesNotKeepATimeOut(t *testing.T) {
	throughEachProxy(t, func(t *testing.T, name string) {
		h := start(t, "hold=1s")
		direct, epoch := h.open(t, "a")
		p := direct.via(proxies.Start(t, name, h.URL))
		held := p.hold(newClient(t, false), epoch, viewers)
		first := <-held
		first.WantError(t, fault.Timeout)
		wantHeaders(t, first, indexHeader, epoch)
		direct.publish(1)
		for range viewers - 1 {
			if got := <-held; got.Status != 504 {
				wantValue(t, got, 0)
			}
		}
		wantValue(t, p.get(epoch), 0)
		if got := h.metric("long_poll_timeouts_total") + h.metric("long_poll_messages_total"); got > viewers/5 {
			t.Errorf("%d of %d viewers reached the host", got, viewers)
		}
	})
}

func TestHostRestartsBehindAProxy(t *testing.T) {
	throughEachProxy(t, func(t *testing.T, name string) {
		old := start(t)
		direct, oldEpoch := old.open(t, "a")
		proxy := proxies.Start(t, name, old.URL)
		direct.publish(3)
		for n := range int64(3) {
			wantValue(t, direct.via(proxy).get(oldEpoch+n), n)
		}
		old.Stop()
		wantValue(t, direct.via(proxy).get(oldEpoch), 0) // The cache still holds the old run.

		samePort := options()
		samePort.Args = append(samePort.Args, "-m", strings.TrimPrefix(old.URL, "http://"))
		direct, epoch := host{Host: moduletest.Start(t, samePort)}.open(t, "a")
		direct.inject("100")
		for _, from := range []any{oldEpoch + 3, "Last"} {
			got := fetch(newClient(t, false), direct.via(proxy).url(from))
			wantValue(t, got, 100)
			wantHeaders(t, got, epochHeader, epoch, indexHeader, epoch)
		}
	})
}

func TestProxyKeepsTokensApart(t *testing.T) {
	t.Parallel()
	const admin, other = "admin-0123456789abcdef", "other-0123456789abcdef"
	for setting, want := range map[string]struct {
		audience, vary string
		requests       int
	}{
		"shared_cache=false": {"private", "Origin", 2},
		"shared_cache=true":  {"public", "Authorization, Origin", 1},
	} {
		t.Run(setting, func(t *testing.T) {
			tokens := filepath.Join(t.TempDir(), "tokens")
			if err := os.WriteFile(tokens, []byte(admin+" admin\n"+other+" read main/b/*"), 0o600); err != nil {
				t.Fatal(err)
			}
			o := options(setting)
			o.Args, o.Token = append(o.Args, "--token-file", tokens), admin
			h := host{moduletest.Start(t, o), []string{"Authorization", "Bearer " + admin}}
			direct, epoch := h.open(t, "a")
			direct.publish(1)
			wantHeaders(t, direct.get(epoch), "Cache-Control", want.audience+", max-age=60, immutable", "Vary", want.vary)
			wantHeaders(t, direct.get("State"), "Cache-Control", want.audience+", max-age=1", "Vary", want.vary)

			for _, name := range proxies.Names {
				t.Run(name, func(t *testing.T) {
					url, before := direct.via(proxies.Start(t, name, h.URL)).url(epoch), h.metric("long_poll_messages_total")
					for range 2 {
						wantValue(t, rig.Do(t, "GET", url, "", h.auth...), 0)
					}
					if got := h.metric("long_poll_messages_total") - before; got != want.requests {
						t.Errorf("%d requests reached the host, want %d", got, want.requests)
					}
					rig.Do(t, "GET", url, "").WantError(t, fault.Unauthorized)
					rig.Do(t, "GET", url, "", "Authorization", "Bearer "+other).WantError(t, fault.Forbidden)
				})
			}
		})
	}
}
