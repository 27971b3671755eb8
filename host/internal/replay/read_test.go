package replay

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/envelope"
	"github.com/sighost/sighost/sdk/x/flow"
)

// FuzzLine holds the fast way through a line to the general one.
func FuzzLine(f *testing.F) {
	f.Add([]byte(`{"terminal":"a/b/c","t":1767225600000,"at":1767225000000,"type":"map","value":{"a":[1,null]}}`))
	f.Add([]byte(`{"terminal":"a/b/c","t":1767225600000,"type":"int","value":1,"backlog":3}`))
	f.Add([]byte(`{"terminal":"a\/b","t":1,"type":"bytes","value":"AP8="}`))
	f.Add([]byte(`{"terminal":"a/b/c","gap":"lost","count":3,"from":1767225601000,"to":1767225602000}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var fast flow.Cue
		r := newReader(bytes.NewReader(nil), func(string) (int, error) { return 0, nil })
		err := r.parse(text, &fast)
		if err != nil || !json.Valid(text) {
			return
		}
		var line envelope.Line
		var general value.Signal
		err = parseAny(text, &line, &general)
		general.Time, general.At = line.T*milli, line.At*milli
		if len(line.Terminal) > 0 && (err != nil || general != fast.Signal) {
			t.Fatalf("the fast way gives %+v, and the general one %+v, %v", fast.Signal, general, err)
		}
	})
}
