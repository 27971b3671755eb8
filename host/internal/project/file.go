package project

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/host/internal/table"
	"github.com/sighost/sighost/sdk/base/text"
	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

const (
	configurationsFolder = "configurations"
	servicesFolder       = "services"

	jsonExtension = ".cfg"
	yamlExtension = ".yaml"
)

var (
	folders = []string{configurationsFolder, servicesFolder}
	// extensions are those of the files that are read in each folder.
	extensions = map[string][]string{
		configurationsFolder: {jsonExtension},
		servicesFolder:       {jsonExtension, yamlExtension, ".yml"},
	}
)

// maxFileSize leaves room for the indentation of the largest body that the API takes.
const maxFileSize = 16 << 20

var (
	errBadName  = errors.New("the name must be " + terminal.NameRule)
	errTooLarge = fmt.Errorf("is over the limit of %d MiB", maxFileSize>>20)
)

// place is a service, configuration, table or blueprint, in whichever format it is stored.
type place struct {
	Folder string `json:"folder"`
	Name   string `json:"name"`
}

// fileName is a file of the project.
type fileName struct {
	place
	Extension string `json:"extension"`
}

func (n fileName) String() string { return path.Join(n.Folder, n.Name+n.Extension) }

func (n fileName) format() document.Format {
	if n.Extension == jsonExtension {
		return document.JSON
	}
	return document.YAML
}

// file is a parsed file. It never changes, so the same pointer means the same text.
type file struct {
	fileName
	data []byte // as it is on disk
	// root is nil if the file cannot be read or parsed, and err then says why.
	root *document.Node
	err  error
	// table is set in place of root for a table.
	table *expr.Constant
	// etag is the same for files that differ only in spacing, comments or encoding.
	etag string
}

func parseFile(name fileName, data []byte) *file {
	f := &file{fileName: name, data: data}
	if name.Folder == tablesFolder {
		f.table, f.err = parseTable(name.Name, data)
		return f
	}
	decoded, err := text.Decode(data)
	if err == nil {
		f.root, err = name.format().Parse(decoded)
	}
	if err != nil {
		f.err = err
		return f
	}
	content := f.root.JSON()
	if name.format() == document.YAML {
		content = f.root.AppendJSON(content, (*document.Node).LosesSpelling) // 007 is not always 7.
	}
	sum := sha256.Sum256(content)
	f.etag = `"` + hex.EncodeToString(sum[:12]) + `"`
	return f
}

func parseTable(name string, data []byte) (*expr.Constant, error) {
	rows, err := table.Parse(data)
	if err != nil {
		return nil, err
	}
	return expr.NewTable(name, rows), nil
}

// rewritten returns f changed only where it differs from wanted, in the same encoding.
func (f *file) rewritten(wanted *document.Node) (*file, error) {
	decoded, err := text.Decode(f.data)
	if err != nil {
		return nil, err
	}
	edited, err := f.format().Rewrite(decoded, wanted)
	if err != nil {
		return nil, fault.New(fault.InvalidConfig, "%s: %v", f, err)
	}
	data, err := encodingOf(f.data).NewEncoder().Bytes(edited)
	return parseFile(f.fileName, data), err
}

func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	default:
		return encoding.Nop
	}
}

// tag returns the ETag, or "" for no file.
func (f *file) tag() string {
	if f == nil {
		return ""
	}
	return f.etag
}

// meets checks an edit's conditions against f, which is nil if there is no such document.
func (f *file) meets(e Edit) error {
	switch {
	case f == nil && e.IfMatch != "":
		return fault.New(fault.PreconditionFailed, "If-Match was given, but %q does not exist", e.Name)
	case f == nil:
		return nil
	case e.IfMatch != "" && !listsTag(e.IfMatch, f.etag):
		return fault.New(fault.PreconditionFailed, "%s does not match If-Match: its ETag is now %s; read it again", f, f.etag)
	case listsTag(strings.ReplaceAll(e.IfNoneMatch, `W/"`, `"`), f.etag): // This header compares weakly.
		return fault.New(fault.PreconditionFailed, "%s exists already, which If-None-Match rules out; choose another name", f)
	}
	return nil
}

func listsTag(header, etag string) bool {
	for tag := range strings.SplitSeq(header, ",") {
		tag = strings.TrimSpace(tag)
		if tag == "*" || tag == etag {
			return true
		}
	}
	return false
}
