package main

import (
	"encoding/csv"
	"errors"
	"math"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
)

const now = 1798761600000

func TestDurationsAndSizes(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "2w1d3h": 363 * time.Hour, "1m26.4s": 86400 * time.Millisecond, "250ms": 250 * time.Millisecond,
		"": 0, "7": 0, "d": 0, "-1h": 0, "1h1d": 0, "1..2d": 0, "99999w": 0, "9999w9999d": 0, "7 d": 0,
	} {
		if got, valid := parseDuration(text); got != want || valid != (want != 0) {
			t.Errorf("%q gives %v, %v", text, got, valid)
		}
	}
	for text, want := range map[string]int64{"1073741824": 1 << 30, "1 GiB": 1 << 30, "1.5MB": 1_500_000, "5XB": 0, "-1": 0, "GiB": 0} {
		if got := parseSize(text); got != want {
			t.Errorf("%q gives %d", text, got)
		}
	}
}

func TestSpans(t *testing.T) {
	const hour = 3_600_000
	for raw, want := range map[string][2]int64{
		"":                                 {now - hour, store.Forever},
		"from=-8h&to=now":                  {now - 8*hour, now},
		"to=-1d":                           {now - 25*hour, now - 24*hour},
		"step=1m":                          {now - hour, now},
		"last=1":                           {0, store.Forever},
		"from=2027-01-01T01:00:00.5+01:00": {now + 500, store.Forever},
	} {
		q, err := parseQuery(raw, now)
		if err != nil || [2]int64{q.From, q.To} != want {
			t.Errorf("%q gives %+v, %v", raw, q, err)
		}
	}
}

func TestAConditionOverItsBudgetIsAnErrorAndNotAMiss(t *testing.T) {
	q, err := parseQuery("where="+strings.Repeat("sum(input)>1||", 70)+"false", now)
	if err != nil {
		t.Fatal(err)
	}
	if _, err = q.Where(value.List(make([]value.Value, 1_000_000)...)); !errors.Is(err, fault.BadRequest) {
		t.Errorf("got %v", err)
	}
}

func FuzzParseQuery(f *testing.F) {
	f.Add("from=-8h&to=2027-01-01T00:00:00Z&step=1.5d&key=a&where=input.t>1&format=csv&tz=Europe/Berlin&decimal=comma")
	f.Add("last=1&to=1798761600000")
	f.Fuzz(func(t *testing.T, raw string) {
		q, err := parseQuery(raw, now)
		if err != nil && !errors.Is(err, fault.BadRequest) {
			t.Fatalf("the refusal is %v", err)
		}
		if err == nil && (q.From > q.To || q.step < 0 || (q.step > 0 && q.To == store.Forever)) {
			t.Fatalf("it passed as %+v", q)
		}
	})
}

// table returns the cells that a reader of CSV finds for some signals.
func table(t *testing.T, values ...value.Value) [][]string {
	recorder := httptest.NewRecorder()
	err := writeCSV(&output{writer: recorder}, terminal.Ref{}, &query{zone: time.UTC}, func(to visitor) error {
		for _, v := range values {
			if err := to.signal(now, v); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(recorder.Body).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestCells(t *testing.T) {
	for v, want := range map[value.Value]string{
		value.Double(-18.5): "-18.5", value.Double(math.NaN()): "NaN", value.Double(math.Inf(-1)): "'-Inf", value.Bool(true): "true",
		value.Bytes([]byte{0xf8}): "'+A==", value.MapOf(): "{}", value.String("a-b"): "a-b", value.String("\xff"): "\ufffd",
		value.String("@SUM(A1)"): "'@SUM(A1)", value.String("\t1"): "'\t1", value.String("\u00a0=1"): "'\u00a0=1", value.String("＝1"): "'＝1",
	} {
		if got := table(t, v)[1][1]; got != want {
			t.Errorf("%v is written as %q, want %q", v, got, want)
		}
	}
}

func FuzzTextStaysOneCellAndNoFormula(f *testing.F) {
	f.Add("=1+1", "a\",\r\n=2")
	f.Fuzz(func(t *testing.T, name, text string) {
		rows := table(t, value.MapOf(value.Pair(name, value.String(text))))
		if len(rows) != 2 || len(rows[0]) != 3 {
			t.Fatalf("the table is %q", rows)
		}
		for _, row := range rows {
			if strings.IndexAny(strings.TrimSpace(row[1]), "=+-@") == 0 {
				t.Fatalf("a cell is %q", row[1])
			}
		}
	})
}
