package project

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/moduletest"
)

const farm = `description: A farm
params: {site: none, limit: 1, hold: 1s}
capsules:
  tick: {type: ticker, interval: "${params.hold}"}
  dry:
    type: filter
    from: tick
    condition: input == [params.site, params.limit, params.unit]
`

var farms = files{
	"params.yaml":          "limit: 0\nunit: kPa\n",
	"blueprints/farm.yaml": farm,
	"blueprints/hill.yaml": "{blueprint: farm, params: {limit: 2}, keep_state: false}",
	"services/north.yaml":  "# Ours\nblueprint: farm\nparams: {site: 007}\n",
	"services/south.yaml":  "{blueprint: hill, params: {site: south, unit: bar}, description: South}",
	"services/own.yaml":    strings.Replace(farm, "limit: 1, ", "", 1),
}

func with(base, more files) files {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func conditions(t *testing.T, plans ...*Plan) (all []string) {
	for _, plan := range plans {
		all = append(all, strings.TrimPrefix(conditionOf(t, plan), "input == "))
	}
	return all
}

func TestWhichParameterWins(t *testing.T) {
	dir := moduletest.WriteProject(t, "", farms)
	l, err := Check(dir, Options{Types: types})
	must(t, err)
	wantEqual(t, conditions(t, l.Services()...), []string{`["007", 1, "kPa"]`, `["none", 0, "kPa"]`, `["south", 2, "bar"]`})
	north, south := l.services["north"].plan, l.services["south"].plan
	wantEqual(t, []any{north.Description, north.AutoStart, north.KeepState, south.Description, south.KeepState}, []any{"A farm", true, true, "South", false})

	l, err = Check(dir, Options{Types: types, Overrides: Overrides{Values: []string{"limit=9", "site=x"}}})
	must(t, err)
	wantEqual(t, conditions(t, l.Services()...), []string{`["x", 9, "kPa"]`, `["x", 9, "kPa"]`, `["x", 9, "bar"]`})

	object, err := document.YAML.Parse([]byte("{site: 1.10, limit: 5}"))
	must(t, err)
	tested, err := l.PlanWith("south", []*document.Node{nil, object}, new(document.Report))
	must(t, err)
	wantEqual(t, conditions(t, tested), []string{`["1.10", 5, "bar"]`})

	_, err = Check(dir, Options{Types: types, Overrides: Overrides{Values: []string{"sit=x"}}})
	wantRefusal(t, err, fault.InvalidConfig, "--param sit=x: no parameter", "did you mean site?")
}

func TestMistakesInWhatServicesShare(t *testing.T) {
	const probe = "capsules:\n  a: {type: watchdog, key: input, after: 1s, expect: %s}"
	for want, more := range map[string]files{
		`services/north.yaml:1: blueprint: no blueprint "fram"; the blueprints are: farm, hill; did you mean farm?`: {"services/north.yaml": "blueprint: fram"},
		"services/north.yaml:1: blueprint: a service made from a blueprint has no capsules":                         {"services/north.yaml": "{blueprint: farm, capsules: {}}"},
		"services/north.yaml:1: params.sit: the blueprint neither has nor reads this parameter":                     {"services/north.yaml": "{blueprint: farm, params: {sit: a}}"},
		"services/north.yaml:1: params.limit: must be of type int":                                                  {"services/north.yaml": "{blueprint: farm, params: {limit: a}}"},
		"services/x.yaml:1: params: only a service with capsules":                                                   {"services/x.yaml": "{params: {}, execution: []}"},
		"blueprints/hill.yaml:1: blueprint: the blueprints form a loop: hill -> hill":                               {"blueprints/hill.yaml": "blueprint: hill"},
		"blueprints/unused.yaml:1: a blueprint has capsules":                                                        {"blueprints/unused.yaml": "execution: []"},
		`blueprints/farm.yaml:7: capsules.dry.from: no instance "tock" in this service; it has: dry, tick; did you mean tick? (for north, south)`: {
			"blueprints/farm.yaml": strings.Replace(farm, "from: tick", "from: tock", 1),
		},
		`tables/unused.csv:3: the key "a" is given twice`: {"tables/unused.csv": "id,v\na,1\na,2\n"},
		"tables/a (1).csv: the name must be":              {"tables/a (1).csv": "id\n"},
		"there is no tables/ids.csv":                      {"services/x.yaml": fmt.Sprintf(probe, `"${keys(tables.ids)}"`)},

		"services/x.yaml:2: capsules.a.expect[0]: YAML takes 0x00124b00aa11bb22 for the number 5149015806163746; if it is an id, quote it": {
			"services/x.yaml": fmt.Sprintf(probe, "[0x00124b00aa11bb22]"),
		},
		"capsules.a.expect[1]: YAML takes 007":       {"services/x.yaml": fmt.Sprintf(probe, "[7, 007]")},
		"params.yaml:3: ids[0]: YAML takes 0x1a2b":   {"params.yaml": farms["params.yaml"] + "ids: [0x1a2b]\nregister: 0x1a2b"},
		"params.yaml:3: id: YAML takes 0x260b1234":   {"params.yaml": farms["params.yaml"] + "id: 0x260b1234"},
		"params.phone: YAML takes +491701234567 for": {"services/x.yaml": "{params: {phone: +491701234567}, capsules: {}}"},
	} {
		err := check(moduletest.WriteProject(t, "", with(farms, more)), types)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("\n got: %v\nwant: %s", err, want)
		}
	}
	looped := files{"blueprints/a.yaml": "blueprint: b", "blueprints/b.yaml": "blueprint: a"}
	wantRefusal(t, check(moduletest.WriteProject(t, "", looped), types), fault.InvalidConfig, "loop: a -> b -> a")
}

func TestTheAPIKeepsAServiceMadeFromABlueprint(t *testing.T) {
	p, dir := openCopy(t, farms)
	stored, err := p.Service("north")
	must(t, err)
	wantEqual(t, string(stored.JSON), `{"blueprint":"farm","params":{"site":"007"}}`)
	must(t, putService(p, "north", string(stored.JSON)))
	wantRefusal(t, patchService(p, "north", `{"capsules":{"tick":{"at":[1,2]}}}`), fault.InvalidConfig, "edit the blueprint")
	wantEqual(t, onDisk(t, dir)["services/north.yaml"], farms["services/north.yaml"])

	must(t, patchService(p, "north", `{"params":{"limit":3}}`))
	must(t, putService(p, "west", `{"blueprint":"hill"}`))
	wantEqual(t, conditions(t, planOf(t, p, "north"), planOf(t, p, "west")), []string{`["007", 3, "kPa"]`, `["none", 2, "kPa"]`})
	wantEqual(t, onDisk(t, dir)["services/north.yaml"], "# Ours\nblueprint: farm\nparams: {site: 007, limit: 3}\n")
	wantEqual(t, onDisk(t, dir)["services/west.yaml"], "blueprint: hill\n")

	_, problems, err := p.CheckService(Edit{Name: "west", Body: []byte(`{"blueprint":"farm","params":{"hold":"soon"}}`)})
	must(t, err)
	wantEqual(t, []any{problems[0].Field, strings.HasPrefix(problems[0].Message, "blueprints/farm.yaml:4: ")}, []any{"blueprint", true})
	wantEqual(t, slices.Contains(CapsuleTypes(moduletest.WriteProject(t, "", files{"blueprints/farm.yaml": farm})), "ticker"), true)
}

const readsTable = "capsules:\n  a: {type: relay}\n  b: {type: filter, from: a, condition: 'input.t > tables.fridges[input.key].high'}\n"

func TestAServiceFollowsItsTablesAndItsBlueprint(t *testing.T) {
	p, dir := openCopy(t, with(farms, files{"services/cold.yaml": readsTable, "tables/fridges.csv": "id,high\na,1.5\n", "tables/~$fridges.csv": "\xff"}))
	changed := func() []bool {
		return []bool{p.ChangedOnDisk("cold"), p.ChangedOnDisk("south"), p.ChangedOnDisk("own")}
	}
	before := planOf(t, p, "cold")
	write(t, dir, "tables/fridges.csv", "ID;High\r\na;1,5\r\n")
	write(t, dir, "tables/other.csv", "")
	wantEqual(t, changed(), []bool{false, false, false})

	write(t, dir, "tables/fridges.csv", "id,high\na,1\na,2\n")
	wantEqual(t, changed(), []bool{true, false, false})
	wantRefusal(t, p.Refresh("cold"), fault.InvalidConfig, "tables/fridges.csv:3")
	must(t, os.Remove(filepath.Join(dir, "tables/other.csv")))

	write(t, dir, "tables/fridges.csv", "id,high\na,2\n")
	write(t, dir, "blueprints/farm.yaml", strings.Replace(farm, "1s", "2s", 1))
	wantEqual(t, changed(), []bool{true, true, false})
	must(t, p.Reload())
	wantEqual(t, changed(), []bool{false, false, false})
	wantEqual(t, []any{planOf(t, p, "cold").Same(before), planOf(t, p, "south").Instances[0].Properties.Int("interval_ms")}, []any{false, int64(2000)})
}

// manyReaders has 100 instances, in 10 services, that read one table and one large parameter.
func manyReaders(rows, entries int) files {
	var table, params, blueprint strings.Builder
	table.WriteString("Fridge;Site;Low;High\n")
	for i := range rows {
		fmt.Fprintf(&table, "fridge-%d;site %d;-%d,5;%d\n", i, i%50, i%30, i%9)
	}
	params.WriteString("limits:\n  none: 0\n")
	for i := range entries {
		fmt.Fprintf(&params, "  fridge-%d: %d\n", i, i)
	}
	blueprint.WriteString("params: {n: 0}\ncapsules:\n")
	content := files{"tables/fridges.csv": table.String(), "params.yaml": params.String()}
	for i := range 10 {
		fmt.Fprintf(&blueprint, "  f%d: {type: filter, condition: 'tables.fridges[input].high > params.limits[input] + params.n'}\n", i)
		content[fmt.Sprintf("services/s%d.yaml", i)] = fmt.Sprintf("{blueprint: b, params: {n: %d}}", i)
	}
	content["blueprints/b.yaml"] = blueprint.String()
	return content
}

func TestATableAndALargeParameterAreHeldOnce(t *testing.T) {
	l, err := Check(moduletest.WriteProject(t, "", manyReaders(1000, 1000)), Options{Types: types})
	must(t, err)
	readers := map[any]int{}
	for _, plan := range l.Services() {
		for _, instance := range plan.Instances {
			wantEqual(t, len(instance.Properties.String("condition")) < 200, true)
			for _, constant := range instance.Constants {
				readers[constant]++
			}
		}
	}
	wantEqual(t, slices.Collect(maps.Values(readers)), []int{100, 100})
}

// BenchmarkLoad checks a project whose 100 instances read a table of 100,000 rows, or a parameter of
// 10,000 entries. Each round has other contents, so that nothing is left from the one before.
func BenchmarkLoad(b *testing.B) {
	for name, content := range map[string]files{"table": manyReaders(100_000, 0), "parameter": manyReaders(0, 10_000)} {
		b.Run(name, func(b *testing.B) {
			dir := moduletest.WriteProject(b, "", content)
			for n := 0; b.Loop(); n++ {
				write(b, dir, "tables/fridges.csv", content["tables/fridges.csv"]+fmt.Sprint("new", n))
				write(b, dir, "params.yaml", content["params.yaml"]+fmt.Sprint("  new: ", n))
				must(b, check(dir, types))
			}
		})
	}
}

func TestImportsThatFormALoopAreRefusedByName(t *testing.T) {
	importing := func(pattern string) string {
		return `{"capsules":{"in":{"type":"import","terminal":"` + pattern + `"},"alarm":{"type":"relay","from":"in"}}}`
	}
	dir := moduletest.WriteProject(t, "", files{
		"services/all.yaml": importing("*/alarm"), "services/b.yaml": importing("c/in/*"), "services/c.yaml": importing("*/other/*"),
	})
	p, err := Open(dir, Options{Types: types})
	must(t, err)
	defer p.Close()
	wantRefusal(t, putService(p, "c", importing("all/alarm")), fault.InvalidConfig, "all imports from b imports from c imports from all")
	wantRefusal(t, putService(p, "c", importing("b/alram")), fault.InvalidConfig, `"b/alram" fits no output`)
	write(t, dir, "services/c.yaml", importing("c/alarm"))
	wantRefusal(t, check(dir, types), fault.InvalidConfig, "services/c.yaml: the imports form a loop: c imports from c")
	wantRefusal(t, p.Refresh("c"), fault.InvalidConfig, "form a loop")
}
