package manage_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

func TestETags(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	old := a.ok("GET /configurations/Big", "").Header.Get("ETag")
	var winners atomic.Int32
	var group sync.WaitGroup
	for n := range 8 {
		group.Go(func() {
			r, err := rig.Try(http.MethodPatch, a.URL+"/configurations/Big", fmt.Sprintf(`{"attr_value":{"condition":"input > %d"}}`, n), "If-Match", old)
			if r.Status == http.StatusOK {
				winners.Add(1)
			} else if r.Status != http.StatusPreconditionFailed {
				t.Error(r, err)
			}
		})
	}
	group.Wait()
	wantEqual(t, winners.Load(), 1)

	before := a.onDisk()
	current := a.ok("GET /configurations/Big", "").Header.Get("ETag")
	for request, body := range map[string]string{
		"PUT /configurations/Big": `{"type":"relay"}`, "DELETE /configurations/Big": "", "POST /configurations/Big/rename": `{"name":"X"}`,
		"PUT /services/main": "{}", "PATCH /services/main": "{}", "DELETE /services/main": "", "PUT /services/new": "{}",
	} {
		for _, stale := range []string{old, "W/" + current, ""} {
			a.do(request, body, "If-Match", stale).WantError(t, fault.PreconditionFailed)
		}
	}
	wantEqual(t, a.onDisk(), before)
	wantEqual(t, a.service("main").State, manage.Running)

	a.restart()
	a.ok("POST /configurations/Big/rename", `{"name":"X"}`, "If-Match", old+", "+current)
	patched := a.ok("PATCH /services/main", `{"auto_start":false}`, "If-Match", "*")
	a.ok("DELETE /services/main", "", "If-Match", patched.Header.Get("ETag"))
}

func TestARunningServiceKeepsItsGraph(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	passed := a.watch("main/Big/true")
	a.ok("PUT /services/main", mainService)
	wantEqual(t, a.service("main").Dirty, false)

	a.ok("PATCH /configurations/Big", `{"attr_value":{"condition":"input > 100"}}`)
	wantEqual(t, []bool{a.service("main").Dirty, a.service("spare").Dirty}, []bool{true, false})
	rig.WantText(t, a.ok("GET /services/main/instances/Big", "").Body, `"input > 10"`)
	a.do("POST "+input, "50").Want(t, http.StatusAccepted)
	a.ok("POST /services/main/restart", "")
	wantEqual(t, a.service("main").Dirty, false)
	a.do("POST "+input, "51\n101", lines...).Want(t, http.StatusAccepted)
	wantValues(t, passed, "50", "101")

	a.ok("POST /configurations/Big/rename", `{"name":"Huge"}`)
	rig.WantText(t, a.ok("GET /services/main/config", "").Body, `[{"name":"Huge"}]}},{"name":"Huge"}]},"dirty":true`)
	wantEqual(t, []string{a.service("main").Instances[0].Name, a.service("spare").Instances[0].Name}, []string{"Big", "Huge"})
	a.restart()
	wantEqual(t, a.service("main").Links[0].To.Instance, "Huge")
}

func TestAFileChangedOnDisk(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	a.write("services/main.cfg", `{"auto_start":yes}`)
	before := a.onDisk()
	a.do("PUT /services/main", "{}").WantError(t, fault.PreconditionFailed, "services/main.cfg was changed on disk", "restart the runtime")
	a.do("DELETE /services/main", "").WantError(t, fault.PreconditionFailed)
	a.do("POST /configurations/Big/rename", `{"name":"X"}`).WantError(t, fault.PreconditionFailed)
	a.do("POST /system/restart", "").WantError(t, fault.InvalidConfig, "services/main.cfg: line 1, column 15")
	wantEqual(t, a.onDisk(), before)
	wantEqual(t, a.service("main").State, manage.Running)

	a.write("services/main.cfg", `{"execution":[{"name":"In"}]}`)
	a.restart()
	rig.WantText(t, a.ok("PATCH /services/main", `{"auto_start":true}`).Body, `{"execution":[{"name":"In"}],"auto_start":true}`)
}

// wantEditsRefused tries each kind of edit that writes a file.
func (a api) wantEditsRefused(code fault.Code, text string) {
	a.t.Helper()
	before := a.onDisk()
	a.do("PUT /configurations/New", `{"type":"relay"}`).WantError(a.t, code, text)
	a.do("PATCH /services/main", `{"auto_start":false}`).WantError(a.t, code, text)
	a.do("POST /configurations/Big/rename", `{"name":"X"}`).WantError(a.t, code, text)
	if code == fault.ReadOnly {
		a.do("DELETE /services/main", "").WantError(a.t, code, text)
	}
	wantEqual(a.t, a.onDisk(), before)
	main := a.service("main")
	wantEqual(a.t, []any{main.State, main.Dirty}, []any{manage.Running, false})
	a.do("GET /configurations/New", "").WantError(a.t, fault.NotFound)
}

func TestASecondHostRunsAndRefusesEdits(t *testing.T) {
	t.Parallel()
	first := start(t, nil)
	second := startIn(t, first.Project)
	second.wantEditsRefused(fault.ReadOnly, "another host")
	first.do("PUT /services/new", "{}").Want(t, http.StatusCreated)
	first.Stop()
	second.restart()
	second.ok("DELETE /services/new", "")
}

func TestAWriteProtectedProject(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	protect := func(mode os.FileMode) {
		for _, folder := range []string{"configurations", "services"} {
			must(t, os.Chmod(filepath.Join(a.Project, folder), mode))
		}
	}
	defer protect(0o755)
	protect(0o555)
	a.wantEditsRefused(fault.ReadOnly, "read-only")
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestProjectFilesAsWindowsSavesThem(t *testing.T) {
	t.Parallel()
	a := start(t, files{"services/main.cfg": "\ufeff\r\n" + mainService + "\r\n", "configurations/In.cfg": utf16("{\r\n\t\"type\" : \"relay\"\r\n}\r\n")})
	rig.WantText(t, a.ok("GET /services/main/config", "").Body, mainService)
	loaded := a.ok("GET /configurations/In", "").Header.Get("ETag")
	for _, body := range []string{a.onDisk()["configurations/In.cfg"], "\ufeff" + `{"type":"relay"}`} {
		wantEqual(t, a.ok("PUT /configurations/In", body).Header.Get("ETag"), loaded)
	}
}

func TestLargeIntsStayExact(t *testing.T) {
	t.Parallel()
	const odd, least = "9007199254740993", "-9223372036854775808"
	a := start(t, files{
		"configurations/Sim.cfg": `{"type":"simulator","attr_value":{"start":` + odd + `,"end":` + odd + `,"interval_ms":10}}`,
		"services/sim.cfg":       `{"auto_start":true,"execution":[{"name":"Sim"}]}`,
	})
	wantValues(t, a.watch("sim/Sim"), odd)
	rig.WantText(t, a.ok("PATCH /configurations/Sim", `{"attr_value":{"start":`+least+`}}`).Body, odd, least)
	a.ok("POST /configurations/Sim/rename", `{"name":"Far"}`)
	rig.WantText(t, a.onDisk()["configurations/Far.cfg"], odd, least)
	a.restart()
	rig.WantText(t, a.ok("GET /services/sim/instances/Far", "").Body, `"end":`+odd, `"start":`+least)
	a.do("PATCH /configurations/Far", `{"attr_value":{"end":9223372036854775808}}`).WantError(t, fault.InvalidConfig, "does not fit")

	feed := a.watch("main/In")
	for _, value := range []string{odd, least, `{"a":[` + odd + `,{"b":` + least + `}]}`} {
		a.do("POST "+input, value).Want(t, http.StatusAccepted)
		a.do("POST "+input, value, lines...).Want(t, http.StatusAccepted)
		wantValues(t, feed, value, value)
	}
}
