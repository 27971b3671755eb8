package project

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path"
	"strings"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
)

const (
	configurationsFolder = "configurations"
	servicesFolder       = "services"
	extension            = ".cfg"
)

var folders = []string{configurationsFolder, servicesFolder}

var errBadName = errors.New("the name must be " + terminal.NameRule)

// place is a file of the project.
type place struct {
	Folder string `json:"folder"`
	Name   string `json:"name"`
}

func (p place) String() string { return path.Join(p.Folder, p.Name+extension) }

// Document is a stored file. Like all that a [Project] hands out, it never changes.
type Document struct {
	place
	// JSON is compact, with the keys in the file's order.
	JSON []byte
	// ETag, with its quotes, is the same for files that differ only in spacing or encoding.
	ETag string
}

// readDocument returns a nil tree if there is nothing more to check.
func readDocument(at place, data []byte, r *report) (Document, *node) {
	if !terminal.ValidName(at.Name) {
		r.add("", errBadName)
	}
	tree, err := parseTree(data)
	if err != nil {
		r.add("", err)
		return Document{place: at}, nil
	}
	return documentOf(at, tree), tree
}

func documentOf(at place, tree *node) Document {
	compact := tree.appendJSON(nil)
	sum := sha256.Sum256(compact)
	return Document{place: at, JSON: compact, ETag: `"` + hex.EncodeToString(sum[:12]) + `"`}
}

// tree returns a copy of the document to work on.
func (d Document) tree() *node {
	tree, _ := parseTree(d.JSON) // It was written from a tree.
	return tree
}

// require checks an If-Match header. A document that does not exist has no ETag, and matches nothing.
func (d Document) require(ifMatch string) error {
	if ifMatch == "" {
		return nil
	}
	if d.ETag == "" {
		return fault.New(fault.PreconditionFailed, "If-Match was given, but %s does not exist", d.place)
	}
	for tag := range strings.SplitSeq(ifMatch, ",") {
		if tag = strings.TrimSpace(tag); tag == "*" || tag == d.ETag {
			return nil
		}
	}
	return fault.New(fault.PreconditionFailed, "%s does not match If-Match: its ETag is now %s; read it again", d.place, d.ETag)
}
