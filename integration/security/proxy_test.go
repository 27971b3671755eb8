package security_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/sighost/sighost/integration/internal/proxies"
	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
)

func TestBehindAProxyWithAPrefix(t *testing.T) {
	t.Parallel()
	h := start(t)
	origin := proxies.StartExample(t, "console.conf", h.URL)
	base := origin + "/sig"

	rig.Do(t, "GET", base+"/ui/app.js", "", "Origin", origin).Want(t, http.StatusOK)
	rig.Do(t, "POST", base+"/services/main/stop", "", "Origin", origin).WantError(t, fault.Forbidden, "through a proxy")

	feed := rawws.Dial(t, base, "Origin", origin)
	feed.Subscribe("a", "main/open")
	asked, _ := url.Parse(base + signals + "Next")
	next, err := asked.Parse(rig.Do(t, "GET", asked.String(), "").Want(t, http.StatusFound).Header.Get("Location"))
	if err != nil {
		t.Fatal(err)
	}
	inject(t, h, "7")
	wantSignal(t, feed, "7")
	rig.WantText(t, rig.Do(t, "GET", next.String(), "").Want(t, http.StatusOK).Body, `"value":7`)
}

func TestBehindAProxyThatHidesTheHostName(t *testing.T) {
	t.Parallel()
	h := start(t)
	origin := proxies.StartExample(t, "console.conf", h.URL, "Host $http_host", "Host 127.0.0.1")
	base := origin + "/sig"

	rig.Do(t, "GET", base+"/ui/app.js", "", "Origin", origin).Want(t, http.StatusOK)
	rig.Do(t, "POST", base+"/ui/session", "", "Origin", origin).WantError(t, fault.ForbiddenOrigin, origin, "-o ORIGIN", "Host header")
	answerOf(rawws.Upgrade(t, base+"/feed", nil, "Origin", origin)).WantError(t, fault.ForbiddenOrigin)
}

func TestCallersOfABareProxyMayOnlyRead(t *testing.T) {
	t.Parallel()
	h := start(t)
	origin := proxies.StartExample(t, "console.conf", h.URL, "proxy_http_version", "#", "proxy_set_header", "#", "http://sighost/", h.URL+"/")
	rig.Do(t, "GET", origin+"/sig/services/main", "").Want(t, http.StatusOK)
	rig.Do(t, "DELETE", origin+"/sig/services/main", "").WantError(t, fault.Forbidden, "through a proxy")
}
