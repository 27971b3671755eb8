package reference_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sighost/sighost/integration/internal/rig"
	"github.com/sighost/sighost/integration/reference"
	pb "github.com/sighost/sighost/proto"
	"github.com/sighost/sighost/sdk/moduletest"
	"github.com/sighost/sighost/sdk/x/wire"
)

var update = flag.Bool("update", false, "rewrite the docs' generated tables")

func TestMain(m *testing.M) { rig.Main(m) }

func glob(t *testing.T, pattern ...string) []string {
	paths, err := filepath.Glob(rig.Path(pattern...))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %v: %v", pattern, err)
	}
	return paths
}

func declaredTables(t *testing.T) reference.Tables {
	types, err := moduletest.Start(t, moduletest.Options{}).Manage().Capsules(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var modules []*pb.Description
	for _, source := range glob(t, "plugins", "sig-*") {
		module := describe(t, rig.Binary(filepath.Base(source)))
		modules = append(modules, module)
		for _, declared := range module.GetCapsules() {
			decoded, err := wire.DecodeType(declared)
			if err != nil {
				t.Fatal(err)
			}
			types = append(types, decoded)
		}
	}
	return reference.NewTables(types, modules)
}

func describe(t *testing.T, binary string) *pb.Description {
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), rig.Binary("sighost"), "--describe", binary)
	command.Stderr = &complaints
	output, err := command.Output()
	description := new(pb.Description)
	if err == nil {
		err = protojson.Unmarshal(output, description)
	}
	if err != nil {
		t.Fatalf("%s: %v\n%s", binary, err, &complaints)
	}
	return description
}

func TestTheDocsTablesAreCurrent(t *testing.T) {
	tables := declaredTables(t)
	shown := map[string]bool{}
	for _, path := range glob(t, "docs", "*.md") {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		filled, subjects, err := tables.Fill(string(page))
		for _, subject := range subjects {
			shown[subject] = true
		}
		switch {
		case err != nil:
			t.Errorf("docs/%s: %v", filepath.Base(path), err)
		case filled == string(page):
		case !*update:
			t.Errorf("docs/%s is out of date; run make generate", filepath.Base(path))
		default:
			if err := os.WriteFile(path, []byte(filled), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	for subject := range tables {
		if !shown[subject] {
			t.Errorf("no page has the lines <!-- generated: %s --> and <!-- end -->", subject)
		}
	}
}

func TestAWrongMarkIsAnError(t *testing.T) {
	tables := reference.Tables{"a": "table\n"}
	for _, page := range []string{"<!-- generated: b -->\n<!-- end -->\n", "<!-- generated: a -->\ntext\n<!-- generated: a -->\n<!-- end -->\n"} {
		if _, _, err := tables.Fill(page); err == nil {
			t.Errorf("%q was filled", page)
		}
	}
}
