package manage_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

const gateService = `# What passes the gate
capsules:
  in: {type: relay}

  big:   # the gate
    type: filter
    from: in
    condition: input > 10  # by decree
`

const gateInput = "POST /services/gate/instances/in/inputs/__default_terminal_value"

func TestAnEditorChecksSavesAndAppliesAWholeDocument(t *testing.T) {
	t.Parallel()
	a := start(t, files{"services/gate.yaml": gateService})
	stored := a.ok("GET /services/gate/config", "")
	edited := strings.NewReplacer(`"big"`, `"huge"`, "> 10", "> 100").Replace(string(rig.Decode[manage.ServiceDocument](t, stored).Config))

	wrong := rig.Decode[manage.Checked](t, a.ok("POST /services/gate/check", strings.Replace(edited, "> 100", "- 100", 1)))
	wantEqual(t, []any{len(wrong.Problems), wrong.Problems[0].Field, wrong.Problems[0].Line}, []any{1, "capsules.huge.condition", 8})
	rig.WantText(t, a.ok("POST /services/gate/check", edited).Body, `"problems":[]`, `"added"`, `"huge"`)
	wantEqual(t, a.onDisk()["services/gate.yaml"], gateService)

	a.do("PUT /services/gate", edited, "If-None-Match", "*").WantError(t, fault.PreconditionFailed, "exists already")
	a.do("PUT /configurations/In", `{"type":"relay"}`, "If-None-Match", "*").WantError(t, fault.PreconditionFailed)
	rig.WantText(t, a.ok("PUT /services/gate", edited, "If-Match", stored.Header.Get("ETag")).Body, `"dirty":true`)
	wantEqual(t, a.onDisk()["services/gate.yaml"], strings.NewReplacer("big", "huge", "> 10", "> 100").Replace(gateService))

	a.ok("POST /services/gate/apply", "")
	passed := a.watch("gate/huge/true")
	a.do(gateInput, "50\n101", lines...).Want(t, http.StatusAccepted)
	wantValues(t, passed, "101")
}

func TestARestartUsesTheFileOnDiskOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	a := start(t, files{"services/gate.yaml": gateService})
	passed := a.watch("gate/big/true")
	a.write("services/gate.yaml", strings.Replace(gateService, "> 10", "> ten", 1))
	wantEqual(t, a.service("gate").Dirty, true)
	a.do("POST /services/gate/restart", "").WantError(t, fault.InvalidConfig, "services/gate.yaml:8: capsules.big.condition")
	a.do(gateInput, "11").Want(t, http.StatusAccepted)

	a.write("services/gate.yaml", strings.Replace(gateService, "> 10", "> 99", 1))
	a.ok("POST /services/gate/restart", "")
	wantEqual(t, a.service("gate").Dirty, false)
	a.do(gateInput, "12\n100", lines...).Want(t, http.StatusAccepted)
	wantValues(t, passed, "11", "100")
}
