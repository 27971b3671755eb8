package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func decode(text []byte) (decoded any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&decoded); err != nil {
		return err.Error()
	}
	return decoded
}

func wantSame(t interface{ Fatalf(string, ...any) }, got, want *Node) {
	if diff := cmp.Diff(decode(want.JSON()), decode(got.JSON())); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// Each edit asks for what after says, with its keys sorted as a client may do.
var edits = []struct{ name, before, after string }{
	{"a value", "# top\na:   1   # one\n\nb: 'x' # two\n", "# top\na:   2   # one\n\nb: 'y z' # two\n"},
	{"no last break", "b: 1\r\na: 2", "b: 1\r\na: 2\r\nc:\r\n  d: 3"},
	{"a new instance", "c:\n    a:\n        t: 1\n\n    b:\n        t: 2\n# end\n", "c:\n    a:\n        t: 1\n\n    b:\n        t: 2\n\n    n:\n        at: [1, -2]\n# end\n"},
	{"the last instance goes", "c:\n  a:\n    t: 1\n\n  b: # b\n    t: 2\n", "c:\n  a:\n    t: 1\n"},
	{"the first instance", "c: {} # none yet\n", "c: # none yet\n  a:\n    t: 1\n"},
	{"the only instance goes", "c: # all\n  a: 1\nd: 2\n", "c: {} # all\nd: 2\n"},
	{
		"two renames and a move",
		"a: # A\n  type: x # T\n  at: [1, 2]\n# about b\nb:\n  type: y\n  from: a # F\n",
		"z: # A\n  type: x # T\n  at: [5, 2]\n# about b\nw:\n  type: y\n  from: z # F\n",
	},
	{"a second source", "from: a # F\nb: 1\n", "from: [a, b] # F\nb: 1\n"},
	{"into brackets", "a: {x: 1}\nb: [ 1 ]\n", "a: {x: 1, y: \"f(a, b)\"}\nb: [ 1, 2 ]\n"},
	{"out of brackets", "a: {x: 1, y: 2, z: 3}\nb: [1, 2, 3]\n", "a: {x: 1}\nb: [2, 3]\n"},
	{"brackets over lines", "a: [\n  1, # one\n  2 # two\n]\n", "a: [\n  1, # one\n  2, # two\n  3\n]\n"},
	{"list items", "a:\n- x # X\n- y # Y\n- z # Z\n", "a:\n- w\n- x # X\n- y # Y\n- z # Z\n"},
	{"the first key of an item", "a:\n  - x: 1\n    y: 2 # Y\n", "a:\n  - y: 2 # Y\n"},
	{"a block of text", "a: | # A\n  x\n  y\n# B\nb: 1\n", "a: |- # A\n  x\n  z\n# B\nb: 1\n"},
	{"text that needs quotes", "a: x\nb: x\nc: x\nd: x\n", "a: \"!x\"\nb: \"true\"\nc: \"2026-10-15\"\nd: 'a \"#\": b'\n"},
	{"a tagged value", "a: !!str 5 # A\n", "a: 6 # A\n"},
	{"an override", "a: &a\n  x: 1\n  y: 1\nb:\n  <<: *a\n", "a: &a\n  x: 1\n  y: 1\nb:\n  <<: *a\n  x: 2\n"},
	{"an inherited key goes", "a: &a {x: 1, y: 1}\nb:\n  <<: *a\n", "a: &a {x: 1, y: 1}\nb:\n  y: 1\n"},
	{"an anchor changes", "a: &a [1]\nb: *a # B\n", "a: &a [2]\nb: [1] # B\n"},
	{"an anchor goes", "a: &a 1\nb: *a\n", "b: 1\n"},
	{"an anchor's neighbour", "z: 1\na: &a 1\nc: 1\nb: *a\n", "z: 2\na: &a 1\nc: 2\nb: *a\n"},
}

func TestAnEditChangesOnlyWhatItTouches(t *testing.T) {
	for _, edit := range edits {
		sorted, _ := json.Marshal(decode(mustParse(t, YAML, edit.after).JSON()))
		got, err := YAML.Rewrite([]byte(edit.before), mustParse(t, JSON, string(sorted)))
		if err != nil || string(got) != edit.after {
			t.Errorf("%s: %v\n got: %q\nwant: %q", edit.name, err, got, edit.after)
		}
	}
}

func TestWhatAClientRespellsIsNoChange(t *testing.T) {
	const text = "a: 2.0\nb: 1.10\nc: 0x10\nd: True\ne: 1e3\n"
	got, err := YAML.Rewrite([]byte(text), mustParse(t, JSON, `{"e":1000,"a":2,"b":"1.10","c":16,"d":true}`))
	if err != nil || string(got) != text {
		t.Errorf("%q, %v", got, err)
	}
}

func TestJSONKeepsItsLayout(t *testing.T) {
	const before = "{\n\t\"a\": {\"x\":1,\"y\":2},\n\t\"b\": [1],\n\t\"c\": 3\n}"
	const want = "{\n\t\"a\": {\"x\":\"s\"},\n\t\"b\": [1, 2],\n\t\"d\": {\"e\": []}\n}"
	got, err := JSON.Rewrite([]byte(before), mustParse(t, JSON, want))
	if err != nil || string(got) != want {
		t.Errorf("%q, %v", got, err)
	}
}

var (
	someKey    = rapid.SampledFrom([]string{"a", "b", "c", "type", "on", "7", "é x", "k: v", "<<", ""})
	someScalar = rapid.Custom(func(t *rapid.T) *Node {
		switch rapid.IntRange(0, 3).Draw(t, "kind") {
		case 0:
			return &Node{Kind: Number, Text: rapid.SampledFrom([]string{"0", "-3", "2.5", "9007199254740993"}).Draw(t, "number")}
		case 1:
			return &Node{Kind: Bool, Text: "true"}
		case 2:
			return NewString(rapid.SampledFrom([]string{"x", "input.t > 5", "a/${b}", "one\ntwo", "one\n  two\n", "null", "°C"}).Draw(t, "word"))
		}
		return NewString(rapid.StringOfN(rapid.RuneFrom([]rune("a1 \n\t#:-,'\"\\[]{}!*&?|>é\u2028\x00")), 0, 5, -1).Draw(t, "text"))
	})
)

func drawNode(t *rapid.T, depth int) *Node {
	if depth == 0 || rapid.IntRange(0, 2).Draw(t, "scalar") == 0 {
		return someScalar.Draw(t, "scalar")
	}
	return drawCollection(t, rapid.SampledFrom([]Kind{Object, Object, List}).Draw(t, "kind"), depth, 0)
}

func drawCollection(t *rapid.T, kind Kind, depth, minSize int) *Node {
	n := &Node{Kind: kind}
	for _, key := range rapid.SliceOfNDistinct(someKey, minSize, 4, rapid.ID).Draw(t, "keys") {
		if kind == List {
			key = ""
		}
		n.Add(key, drawNode(t, depth-1))
	}
	return n
}

// typist writes a tree in a random layout, and remembers whose each line is.
type typist struct {
	*rapid.T
	lines  []string
	owners []*Node
}

func (y *typist) either(label string) bool { return rapid.Bool().Draw(y.T, label) }

func (y *typist) line(owner *Node, text string) {
	if y.either("comment") {
		text += fmt.Sprint("  # note ", len(y.lines))
	}
	y.lines, y.owners = append(y.lines, text), append(y.owners, owner)
}

func (y *typist) collection(n *Node, column int) {
	w := writer{format: YAML}
	for _, child := range n.Children {
		if y.either("heading") {
			y.lines, y.owners = append(y.lines, fmt.Sprint(spaces(column), "# heading ", len(y.lines))), append(y.owners, n)
		}
		head := spaces(column) + "-"
		if n.Kind == Object {
			head = spaces(column) + w.key(child.Key) + ":"
		}
		switch {
		case len(child.Children) > 0 && y.either("block"):
			y.line(child, head)
			y.collection(child, column+rapid.IntRange(1, 4).Draw(y.T, "step"))
		case len(child.Children) > 0 && y.either("brackets over lines"):
			y.line(child, head+" "+child.brackets()[:1])
			for _, entry := range child.Children {
				y.line(entry, spaces(column+2)+w.inlineEntry(child.Kind, entry)+",")
			}
			y.line(child, spaces(column+1)+child.brackets()[1:])
		case child.Kind == String && child.Text == "one\ntwo":
			y.line(child, head+" |-")
			y.lines, y.owners = append(y.lines, spaces(column+3)+"one", spaces(column+3)+"two"), append(y.owners, child, child)
		default:
			y.line(child, head+spaces(rapid.IntRange(1, 3).Draw(y.T, "gap"))+w.inline(child))
		}
	}
}

func (n *Node) all() []*Node {
	nodes := []*Node{n}
	for _, child := range n.Children {
		nodes = append(nodes, child.all()...)
	}
	return nodes
}

func (n *Node) within(other *Node) bool { return n != nil && (n == other || n.Parent.within(other)) }

// mutate makes one change in the tree, and returns the node whose lines may change with it.
func mutate(t *rapid.T, root *Node) *Node {
	nodes := root.all()
	n := nodes[rapid.IntRange(0, len(nodes)-1).Draw(t, "node")]
	inList := n != root && n.Parent.Kind == List
	switch action := rapid.IntRange(0, 3).Draw(t, "action"); {
	case n == root, action == 0 && n.Kind == Object && n.Get("new") == nil:
		added := n.Add(fmt.Sprint("new", len(nodes), len(n.Children)), drawNode(t, 2))
		if len(n.Children) == 1 {
			return n
		}
		return added
	case action == 1 && len(n.Parent.Children) > 1:
		n.Parent.Children = slices.DeleteFunc(n.Parent.Children, func(child *Node) bool { return child == n })
		if inList {
			return n.Parent // Of equal items, another may go.
		}
	case action == 2 && inList:
		added := drawNode(t, 1)
		added.Parent = n.Parent
		n.Parent.Children = slices.Insert(n.Parent.Children, slices.Index(n.Parent.Children, n), added)
		return added
	case action == 2:
		n.Key += "-renamed"
	default:
		next := drawNode(t, 2)
		n.Kind, n.Text, n.Children = next.Kind, next.Text, nil
		for _, child := range next.Children {
			n.Add(child.Key, child)
		}
	}
	return n
}

func TestRandomEditsLeaveEveryOtherLineAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := drawCollection(t, Object, 3, 1)
		y := typist{T: t}
		y.collection(root, 0)
		newline := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")
		before := strings.Join(y.lines, newline) + newline
		wantSame(t, mustParse(t, YAML, before), root)

		owned := map[*Node]bool{}
		for _, owner := range y.owners {
			owned[owner] = true
		}
		touched := mutate(t, root)
		// What stands in brackets on one line shares that line.
		shared := touched
		for shared != root && !owned[shared] {
			shared = shared.Parent
		}
		after, err := YAML.Rewrite([]byte(before), root)
		if err != nil {
			t.Fatalf("%v: %s into:\n%s", err, root.JSON(), before)
		}
		wantSame(t, mustParse(t, YAML, string(after)), root)
		rest := strings.Split(string(after), newline)
		for i, line := range y.lines {
			if y.owners[i].within(touched) || y.owners[i] == shared && strings.ContainsAny(line, "[{") {
				continue
			}
			at := slices.Index(rest, line)
			if at < 0 {
				t.Fatalf("the line %q has changed in:\n%s\nnow:\n%s", line, before, after)
			}
			rest = rest[at+1:]
		}
	})
}

func TestAnyDocumentCanBeEditedIntoAnyOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := drawCollection(t, Object, 3, 1)
		y := typist{T: t}
		y.collection(root, 0)
		texts := []string{string(JSON.Write(root)), string(root.JSON()), string(YAML.Write(root)), strings.Join(y.lines, "\n")}
		for i, format := range []Format{JSON, JSON, YAML, YAML} {
			wanted := drawCollection(t, Object, 3, 0)
			after, err := format.Rewrite([]byte(texts[i]), wanted)
			if err != nil {
				t.Fatalf("%v: %s into:\n%s", err, wanted.JSON(), texts[i])
			}
			wantSame(t, mustParse(t, format, string(after)), wanted)
		}
	})
}

func TestMergeAgreesWithAnotherImplementation(t *testing.T) {
	var objects func(depth int) *rapid.Generator[any]
	objects = func(depth int) *rapid.Generator[any] {
		values := rapid.SampledFrom([]any{nil, 1, "a", true, []int{1, 2}})
		if depth > 0 {
			values = rapid.OneOf(values, objects(depth-1))
		}
		return rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c"}), values, 0, 3).AsAny()
	}
	rapid.Check(t, func(t *rapid.T) {
		raw, _ := json.Marshal(objects(2).Draw(t, "target"))
		target, _ := jsonpatch.MergePatch([]byte(`{}`), raw) // A stored document has no nulls.
		patch, _ := json.Marshal(objects(2).Draw(t, "patch"))
		want, _ := jsonpatch.MergePatch(target, patch)
		tree := mustParse(t, JSON, string(target))
		tree.Merge(mustParse(t, JSON, string(patch)))
		wantSame(t, tree, mustParse(t, JSON, string(want)))
	})
}
