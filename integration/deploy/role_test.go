package deploy_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestAModuleMayDoOnlyWhatBothItAndItsCallerMay(t *testing.T) {
	t.Parallel()
	s := newSite(t, map[string]string{
		"sighost.json": `{"token_file": "tokens"}`, "tokens": adminToken + " admin\n" + readToken + " read other/*/*\n",
		"project/services/other.yaml": relayService,
	})
	s.writeJSON("modules.d/acme.json", map[string]any{"path": self})
	h := s.start(moduletest.Options{Token: adminToken})
	setRole := func(role any) {
		s.writeJSON("modules.d/acme.json", map[string]any{"path": self, "role": role})
		wantEqual(t, "changes", apply(t, h, false), "reconfigured module acme: role\n")
	}
	asReader := func(path string) rig.Response {
		return rig.Do(t, http.MethodGet, h.URL+path, "", "Authorization", "Bearer "+readToken).Want(t, http.StatusOK)
	}

	h.WaitForLog("asks for the role admin")
	rig.WantText(t, try(h, "edit", "made"), `the module acme is held to "read" by the key "role"`)
	wantEqual(t, "a reader's tap", try(h, "tap", "other"), allowed)

	setRole([]string{"read", "main/*/*"})
	wantEqual(t, "the role", h.Module("acme").Role, "read main/*/*")
	for _, probe := range []string{"tap", "look"} {
		wantEqual(t, probe, try(h, probe, "main"), allowed)
		rig.WantText(t, try(h, probe, "other"), `"role"`)
		for _, service := range []string{"main", "other"} {
			rig.WantText(t, asReader(probePath(probe, service)).Body, "refused")
		}
	}
	for _, m := range rig.Decode[manage.Modules](t, asReader("/modules")).Modules {
		if m.Path != "" || m.SHA256 != "" || m.Settings != nil || strings.Contains(m.Role, "main") {
			t.Errorf("a reader is shown %+v", m)
		}
	}

	setRole("admin")
	rig.WantText(t, asReader(probePath("edit", "made")).Body, "needs the role admin")
	wantEqual(t, "for an admin", try(h, "edit", "made"), allowed)
	wantEqual(t, "for itself", try(h, "edit as itself", "own"), allowed)
	h.WaitForLog("changed: operation=putService target=own by=acme\n")
	for _, line := range []string{`operation=putService target=made by=acme token=[0-9a-f]{32}\n`, `operation=apply by=mgmt_http token=[0-9a-f]{32}\n`} {
		if !regexp.MustCompile(line).MatchString(h.Log()) {
			t.Errorf("the log lacks %s", line)
		}
	}
	wantEqual(t, "edits in the log", strings.Count(h.Log(), "operation=putService"), 2)
	wantEqual(t, "a token in the log", strings.Contains(h.Log(), adminToken), false)
}

func TestABundledNameGivesNoRole(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.release("vendor/sig-long-poll", "named long_poll")
	h := s.start(moduletest.Options{Modules: []string{"long_poll"}, Args: []string{"--module-dir", s.path("vendor")}})
	wantEqual(t, "the namesake's role", h.Module("long_poll").Role, "read")
	wantEqual(t, "a bundled module's role", h.Module("mgmt_http").Role, "admin")

	s.write("sighost.json", `{"modules": [{"name": "http_server"}, {"name": "mgmt_http", "role": "read"}]}`)
	rig.WantText(t, apply(t, h, false), "reconfigured module mgmt_http: role; after this answer", "removed module console")
	h.WaitForRecovery("mgmt_http")
	rig.Do(t, http.MethodPost, h.URL+"/services/main/stop", "").WantError(t, fault.Forbidden, `"role"`)
}

func TestARouteForOperatorsGetsTheCallersName(t *testing.T) {
	t.Parallel()
	const operatorToken = "operator-0123456789abcdef"
	s := newSite(t, map[string]string{
		"sighost.json": `{"token_file": "tokens"}`,
		"tokens":       adminToken + " admin\n" + readToken + " read\n" + operatorToken + ` operator name="Night shift"`,
	})
	s.writeJSON("modules.d/acme.json", map[string]any{"path": self})
	h := s.start(moduletest.Options{Token: adminToken})
	get := func(token string) rig.Response {
		return rig.Do(t, http.MethodGet, h.URL+"/acme/operator", "", "Authorization", "Bearer "+token)
	}
	wantEqual(t, "the operator", get(operatorToken).Want(t, http.StatusOK).Body, "Night shift")
	get(adminToken).Want(t, http.StatusOK)
	get(readToken).WantError(t, fault.Forbidden, "operator")
}
