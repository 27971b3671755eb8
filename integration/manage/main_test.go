package manage_test

import (
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sighost/sighost/integration/internal/rawws"
	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/sdk/manage"
	"github.com/sighost/sighost/sdk/moduletest"
)

func TestMain(m *testing.M) { rig.Main(m) }

type files = map[string]string

const (
	input       = "/services/main/instances/In/inputs/__default_terminal_value"
	mainService = `{"auto_start":true,"execution":[{"name":"In","receivers":{"__default_terminal_value":[{"name":"Big"}]}},{"name":"Big"}]}`
)

var smallProject = files{
	"configurations/In.cfg":  `{"type":"relay"}`,
	"configurations/Big.cfg": `{"type":"filter","attr_value":{"condition":"input > 10"}}`,
	"services/main.cfg":      mainService,
	"services/spare.cfg":     `{"execution":[{"name":"Big"}]}`,
}

// api is a host as one test talks to it.
type api struct {
	*moduletest.Host
	t *testing.T
}

// start runs the small project with more files, and only the modules that it needs.
func start(t *testing.T, more files, args ...string) api {
	all := maps.Clone(smallProject)
	maps.Copy(all, more)
	return api{moduletest.Start(t, moduletest.Options{Files: all, Args: append([]string{"--modules", "http_server,mgmt_http,signal_feed"}, args...)}), t}
}

// startIn runs the project in dir itself.
func startIn(t *testing.T, dir string) api {
	h := moduletest.Start(t, moduletest.Options{Args: []string{"-p", dir, "--modules", "http_server,mgmt_http"}})
	h.Project = dir
	return api{h, t}
}

// do takes "METHOD /PATH".
func (a api) do(request, body string, headers ...string) rig.Response {
	a.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	return rig.Do(a.t, method, a.URL+path, body, headers...)
}

func (a api) ok(request, body string, headers ...string) rig.Response {
	a.t.Helper()
	return a.do(request, body, headers...).Want(a.t, http.StatusOK)
}

func (a api) service(name string) manage.Service {
	a.t.Helper()
	return rig.Decode[manage.Service](a.t, a.ok("GET /services/"+name, ""))
}

func (a api) watch(path string) *rawws.Client {
	feed := rawws.Dial(a.t, a.URL)
	feed.Subscribe("a", path, `"dir":"out"`)
	return feed
}

func (a api) write(path, text string) {
	a.t.Helper()
	must(a.t, os.WriteFile(filepath.Join(a.Project, path), []byte(text), 0o644))
}

func (a api) restart() {
	a.t.Helper()
	const done = "runtime restarted"
	before := strings.Count(a.Log(), done)
	a.do("POST /system/restart", "").Want(a.t, http.StatusAccepted)
	moduletest.Eventually(a.t, "the restart", func() bool { return strings.Count(a.Log(), done) > before })
}

// onDisk returns every file of the project, dot files too.
func (a api) onDisk() files {
	a.t.Helper()
	found, project := files{}, os.DirFS(a.Project)
	paths, _ := fs.Glob(project, "*/*")
	hidden, _ := fs.Glob(project, ".*")
	for _, path := range append(paths, hidden...) {
		data, err := fs.ReadFile(project, path)
		must(a.t, err)
		found[path] = string(data)
	}
	return found
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func wantValues(t testing.TB, feed *rawws.Client, values ...string) {
	t.Helper()
	for _, want := range values {
		if got := feed.Next(); string(got.Value) != want {
			t.Fatalf("got %.300s, want the value %.300s", got.Text, want)
		}
	}
}
