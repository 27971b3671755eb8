package project_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/value"
)

func apply(t *testing.T, h *moduletest.Host, dir string, changed files) string {
	t.Helper()
	for name, text := range changed {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return run(t, 0, "sigctl", "--addr", h.URL, "apply")
}

func wantNext(t *testing.T, w *moduletest.Watcher, want string) {
	t.Helper()
	wantEqual(t, w.Next().Value.String(), want)
}

const rooms = `params: {factor: 1}
capsules:
  in: {type: relay}
  load:
    type: accumulate
    from: in
    key: tables.fridges[input].room
    initial: 0
    update: state + tables.fridges[input].kw * params.factor
`

func TestAnApplyReadsTablesAndBlueprintsAgainAndKeepsTheState(t *testing.T) {
	t.Parallel()
	dir := moduletest.WriteProject(t, "", files{
		"tables/fridges.csv":    "\ufeffFridges;;\r\n;;\r\nFridge;Room;kW\r\n007;shop;1,5\r\n",
		"blueprints/rooms.yaml": rooms,
		"services/north.yaml":   "blueprint: rooms",
		"services/south.yaml":   "{blueprint: rooms, params: {factor: 10}}",
	})
	h := moduletest.Start(t, moduletest.Options{Args: []string{"-p", dir}})
	north, south := h.Watch("north/load"), h.Watch("south/load")
	wantLoads := func(inNorth, inSouth string) {
		t.Helper()
		h.Inject("north/in", value.String("007"))
		h.Inject("south/in", value.String("007"))
		wantNext(t, north, `{"key":"shop","value":`+inNorth+`}`)
		wantNext(t, south, `{"key":"shop","value":`+inSouth+`}`)
	}
	wantLoads("1.5", "15.0")

	said := apply(t, h, dir, files{"tables/fridges.csv": "Fridge,Room,kW\n007,shop,2\n"})
	rig.WantText(t, said, "north/load", "south/load")
	if strings.Contains(said, "north/in") || strings.Contains(said, "afresh") {
		t.Errorf("the apply said:\n%s", said)
	}
	wantLoads("3.5", "35.0")
	apply(t, h, dir, files{"blueprints/rooms.yaml": strings.Replace(rooms, "state +", "state -", 1)})
	wantLoads("1.5", "15.0")

	h.Inject("north/in", value.Int(7))
	moduletest.Eventually(t, "a failure that names the table", func() bool {
		return strings.Contains(h.Get("/services/north"), "tables.fridges has no such entry")
	})
	trial := `{"expression":"tables.fridges[input].kw * params.factor","input":"007","service":"south","instance":"load"}`
	rig.WantText(t, rig.Do(t, "POST", h.URL+"/expressions/try", trial).Body, `"value":20`)
}

// The table is larger than a value or an expression may be.
func TestAModulesCapsuleReadsATable(t *testing.T) {
	t.Parallel()
	bodies := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	}))
	defer server.Close()
	var table strings.Builder
	table.WriteString("id,name,notes\n")
	for i := range 5000 {
		fmt.Fprintf(&table, "%d,fridge %[1]d,%s\n", i, strings.Repeat("x", 1000))
	}
	dir := moduletest.WriteProject(t, "", files{
		"tables/fridges.csv": table.String(),
		"services/main.yaml": "capsules:\n  out: {type: http_out, url: '" + server.URL + `', body: '"${tables.fridges[input].name}"'}`,
	})
	h := moduletest.Start(t, moduletest.Options{Args: []string{"-p", dir}, Modules: []string{"http_client"}})
	wantBody := func(want string) {
		t.Helper()
		h.Inject("main/out", value.Int(4711))
		select {
		case got := <-bodies:
			wantEqual(t, got, want)
		case <-time.After(moduletest.Patience):
			t.Fatalf("no request came; the log:\n%s", h.Log())
		}
	}
	wantBody(`"fridge 4711"`)
	apply(t, h, dir, files{"tables/fridges.csv": "id,name\n4711,dairy\n"})
	wantBody(`"dairy"`)
	h.Restart("http_client")
	wantBody(`"dairy"`)
}
