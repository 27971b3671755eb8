package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sighost/sighost/sdk/fault"
)

// sites is which web pages may call the server, and by which names it may be called.
type sites struct {
	origins []string
	hosts   []string
}

var (
	originForm = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?$`)
	hostForm   = regexp.MustCompile(`^[\w.-]+(:\d+)?$`)
)

func parseSites(origins, hosts []string) (sites, error) {
	var s sites
	for _, given := range origins {
		origin := canonicalOrigin(strings.TrimSuffix(given, "/"))
		if origin != "*" && !originForm.MatchString(origin) {
			return sites{}, fmt.Errorf("-o %.200q is not an origin: give SCHEME://HOST[:PORT], such as https://example.com, or * for all", given)
		}
		s.origins = append(s.origins, origin)
	}
	for _, given := range hosts {
		if _, err := netip.ParseAddr(strings.Trim(given, "[]")); err != nil && !hostForm.MatchString(given) {
			return sites{}, fmt.Errorf("--allow-host %.200q is not a host name, such as plant.example.com", given)
		}
		s.hosts = append(s.hosts, hostName(given))
	}
	return s, nil
}

// canonicalOrigin writes an origin as browsers do.
func canonicalOrigin(origin string) string {
	origin = strings.ToLower(origin)
	if strings.HasPrefix(origin, "https://") {
		return strings.TrimSuffix(origin, ":443")
	}
	if strings.HasPrefix(origin, "http://") {
		return strings.TrimSuffix(origin, ":80")
	}
	return origin
}

// hostName leaves out the port, brackets and a final dot.
func hostName(hostPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostPort}).Hostname()), ".")
}

// isForeign reports whether r comes from a web page that is not allowed.
func (s sites) isForeign(r *http.Request) bool {
	return r.Header["Origin"] != nil && s.allowedOrigin(r) == ""
}

func (s sites) checkOrigin(r *http.Request) error {
	if !s.isForeign(r) {
		return nil
	}
	return fault.New(fault.ForbiddenOrigin, "the origin %.200q is not allowed; start sighost with -o ORIGIN to allow it. "+
		"The request was for the host %.200q: a proxy should pass on the browser's Host header", strings.Join(r.Header["Origin"], ", "), r.Host)
}

func (s sites) checkHost(r *http.Request) error {
	name := hostName(r.Host)
	if name == "localhost" || slices.Contains(s.hosts, name) {
		return nil
	}
	if _, err := netip.ParseAddr(name); err != nil {
		return fault.New(fault.ForbiddenHost, "the host name %.200q is not allowed; start sighost with --allow-host NAME or --token-file", name)
	}
	return nil
}

// allowedOrigin returns r's origin, or "" if it has none or one that is not allowed.
func (s sites) allowedOrigin(r *http.Request) string {
	given := r.Header["Origin"]
	if len(given) != 1 {
		return ""
	}
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	origin := canonicalOrigin(given[0])
	if slices.Contains(s.origins, origin) || slices.Contains(s.origins, "*") || origin == canonicalOrigin(scheme+r.Host) {
		return given[0]
	}
	return ""
}

// decorate completes the headers of any answer to r. What a module says about CORS does not count.
func (s sites) decorate(answer http.Header, r *http.Request) {
	for name := range answer {
		if strings.HasPrefix(name, "Access-Control-") {
			delete(answer, name)
		}
	}
	if origin := s.allowedOrigin(r); origin != "" {
		if len(answer) > 0 {
			answer.Set("Access-Control-Expose-Headers", strings.ToLower(strings.Join(slices.Sorted(maps.Keys(answer)), ", ")))
		}
		answer.Set("Access-Control-Allow-Origin", origin)
	}
	// On one line: nginx before 1.23 heeds only the last.
	answer["Vary"] = []string{strings.Join(append(answer["Vary"], "Origin"), ", ")}
	answer["X-Content-Type-Options"] = []string{"nosniff"}
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header["Origin"] != nil && r.Header["Access-Control-Request-Method"] != nil
}

// answerPreflight allows whatever an allowed origin asks for; the request itself is checked when it comes.
func (s sites) answerPreflight(w http.ResponseWriter, r *http.Request) {
	answer := w.Header()
	s.decorate(answer, r)
	answer["Access-Control-Allow-Methods"] = r.Header["Access-Control-Request-Method"]
	answer["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	answer.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}
