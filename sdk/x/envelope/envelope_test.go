package envelope

import (
	"testing"

	"github.com/sighost/sighost/sdk/value"
)

func TestFields(t *testing.T) {
	for _, c := range []struct {
		time  int64
		value value.Value
		want  string
	}{
		{0, value.Int(1), `"t":0,"type":"int","value":1`},
		{2_999_999, value.Int(2), `"t":2,"type":"int","value":2`},
		{2_000_000, value.Double(2), `"t":2,"type":"double","value":2.0`},
	} {
		if got := string(Append(nil, c.time, 0, c.value)); got != c.want {
			t.Errorf("Append gave %s, want %s", got, c.want)
		}
	}
}

func TestAnOwnTimeBelongsToOneSignal(t *testing.T) {
	got := Append(nil, 5e6, 3e6, value.Int(1))
	got = Append(append(got, ' '), 5e6, 0, value.Int(2))
	if want := `"t":5,"at":3,"type":"int","value":1 "t":5,"type":"int","value":2`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
