package main

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/js"
)

const root = "/ui"

// policy lets the page use its own files and its own host, and nothing else. No text can become markup.
const policy = "default-src 'none'; script-src 'self'; worker-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker"

//go:embed static
var static embed.FS

// contentTypes is ours because package mime goes by the machine's tables, and a browser refuses a
// module of the wrong type.
var contentTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

type file struct {
	content     []byte
	contentType string
	etag        string
}

// site holds the console's files by their URL paths.
type site map[string]file

func (s site) load() error {
	err := errors.Join(s.add(static, "static", root), s.add(js.Files, "src", root+"/js/src"))
	s[root+"/"] = s[root+"/index.html"]
	return err
}

func (s site) add(files fs.FS, folder, prefix string) error {
	return fs.WalkDir(files, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		sum := sha256.Sum256(content)
		s[prefix+name[len(folder):]] = file{content, contentTypes[path.Ext(name)], fmt.Sprintf(`"%x"`, sum[:12])}
		return err
	})
}

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == root {
		http.Redirect(w, r, root+"/", http.StatusFound)
		return
	}
	f, found := s[r.URL.Path]
	if !found {
		fault.Write(w, fault.New(fault.NotFound, "the console has no file %.200q", r.URL.Path))
		return
	}
	header := w.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("ETag", f.etag)
	header.Set("Cache-Control", "no-cache")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
}
