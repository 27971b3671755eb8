package main

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/js"
)

const (
	root     = "/ui"
	pageName = "index.html"
	// filesFolder is where the page says that its files are. It is served with the site's version after it.
	filesFolder = "files"
)

// policy lets the page use its own files and its own host, and nothing else. No text can become markup.
const policy = "default-src 'none'; script-src 'self'; worker-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker"

//go:embed static
var static embed.FS

// contentTypes is ours because package mime goes by the machine's tables, and a browser refuses a
// module of the wrong type.
var contentTypes = map[string]string{
	"":      "text/plain; charset=utf-8", // The libraries' licences.
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// site is the page and its files. The page names them under a folder whose name changes with their
// content, so that a browser may keep them for good and then opens the page with one request.
type site struct {
	files   map[string][]byte // by path below the root
	version string
}

func (s *site) load() error {
	s.files = map[string][]byte{}
	if err := errors.Join(s.add(static, "static", ""), s.add(js.Files, "src", "js/src")); err != nil {
		return err
	}
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		digest.Write([]byte(name))
		digest.Write(s.files[name])
	}
	s.version = fmt.Sprintf("%s-%x", filesFolder, digest.Sum(nil)[:8])
	s.files[pageName] = bytes.ReplaceAll(s.files[pageName], []byte(`"`+filesFolder+`/`), []byte(`"`+s.version+`/`))
	return nil
}

// add takes in the files below a folder, and gives them paths below prefix.
func (s *site) add(files fs.FS, folder, prefix string) error {
	return fs.WalkDir(files, folder, func(name string, entry fs.DirEntry, err error) error {
		_, served := contentTypes[path.Ext(name)]
		if err != nil || entry.IsDir() || !served {
			return err
		}
		content, err := fs.ReadFile(files, name)
		s.files[path.Join(prefix, strings.TrimPrefix(name, folder+"/"))] = content
		return err
	})
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == root {
		redirectToPage(w, r)
		return
	}
	name, current := s.locate(r.URL.Path)
	content, found := s.files[name]
	if !found {
		fault.Write(w, fault.New(fault.NotFound, "the console has no file %.200q", r.URL.Path))
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("ETag", `"`+s.version+`"`)
	header.Set("Cache-Control", "no-cache")
	if current {
		header.Set("Cache-Control", "max-age=31536000, immutable")
	}
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

// locate returns the file that a URL's path means, and whether the path names this version. A page
// that has stayed open across an upgrade asks under the old version, and gets the new file.
func (s *site) locate(urlPath string) (name string, current bool) {
	name = strings.TrimPrefix(urlPath, root+"/")
	if name == "" {
		return pageName, false
	}
	folder, rest, _ := strings.Cut(name, "/")
	if strings.HasPrefix(folder, filesFolder+"-") {
		return rest, folder == s.version
	}
	return name, false
}

// redirectToPage answers for / and /ui. The reference is relative, so that it keeps a proxy's prefix;
// http.Redirect would make it absolute.
func redirectToPage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Location", path.Base(root)+"/")
	w.WriteHeader(http.StatusFound)
}
