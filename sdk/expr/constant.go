package expr

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/sighost/sighost/sdk/value"
)

// Constant is a table or a large parameter. A process holds and indexes it once, however many
// expressions read it. Their text has its reference in place of a literal: its name and a digest of
// its value, as in tables.fridges@5d41…. So the text differs exactly when the value does.
//
// [Compile] finds a constant for as long as something holds it, as each [Expr] that reads it does.
type Constant struct {
	reference string
	index     *indexed
}

// digestSize is how many bytes of the digest a reference has.
const digestSize = 16

var (
	anyReference     = regexp.MustCompile(`\b((?:params|tables)[.\w]*)@[0-9a-f]{32}`)
	leadingReference = regexp.MustCompile(`^` + anyReference.String())
	notInName        = regexp.MustCompile(`[^.\w]+`)
)

// constants has a weak.Pointer[Constant] for each reference, and for each name that of its latest value.
var constants sync.Map

// NewTable returns the constant tables.NAME. rows is a map.
func NewTable(name string, rows value.Value) *Constant {
	return newConstant(tablesVariable+"."+name, rows)
}

func newConstant(name string, v value.Value) *Constant {
	name = notInName.ReplaceAllString(name, "_")
	if latest := findConstant(name); latest != nil && latest.Value() == v {
		return latest // Each service binds a parameter anew, and this spares all but one the digest.
	}
	digest := sha256.Sum256(v.AppendJSON(make([]byte, 0, v.Size())))
	c := register(fmt.Sprintf("%s@%x", name, digest[:digestSize]), v)
	c.listUnder(name)
	return c
}

// ParseConstant returns a constant of another process, from its reference and the JSON of its value.
func ParseConstant(reference, json string) (*Constant, error) {
	if known := findConstant(reference); known != nil {
		return known, nil
	}
	v, err := value.ParseJSON([]byte(json))
	if err != nil {
		return nil, fmt.Errorf("%.100s: %w", reference, err)
	}
	return register(reference, v), nil
}

// registering makes those who bring the same value at once wait for one index.
var registering sync.Mutex

func register(reference string, v value.Value) *Constant {
	registering.Lock()
	defer registering.Unlock()
	if known := findConstant(reference); known != nil {
		return known
	}
	c := &Constant{reference, newIndexed(v)}
	c.listUnder(reference)
	return c
}

func (c *Constant) listUnder(key string) {
	pointer := weak.Make(c)
	constants.Store(key, pointer)
	runtime.AddCleanup(c, func(key string) { constants.CompareAndDelete(key, pointer) }, key)
}

func findConstant(key string) *Constant {
	pointer, found := constants.Load(key)
	if !found {
		return nil
	}
	return pointer.(weak.Pointer[Constant]).Value()
}

// ConstantsIn returns the constants that text refers to.
func ConstantsIn(text string) []*Constant {
	if !strings.Contains(text, "@") {
		return nil
	}
	var found []*Constant
	for _, reference := range anyReference.FindAllString(text, -1) {
		c := findConstant(reference)
		if c != nil && !slices.Contains(found, c) {
			found = append(found, c)
		}
	}
	return found
}

// Reference returns what stands for c in an expression.
func (c *Constant) Reference() string { return c.reference }

// Value returns c's map or list.
func (c *Constant) Value() value.Value { return c.index.value }

func (c *Constant) name() string { return withoutDigests(c.reference) }

func (c *Constant) isTable() bool { return strings.HasPrefix(c.reference, tablesVariable) }

func withoutDigests(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return anyReference.ReplaceAllString(text, "$1")
}
