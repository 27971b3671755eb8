package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sighost/sighost/plugins/sig-history/internal/store"
	"github.com/sighost/sighost/sdk/base/calendar"
	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/terminal"
	"github.com/sighost/sighost/sdk/value"
	"github.com/sighost/sighost/sdk/x/export"
)

const now = 1798761600000

func TestDurationsAndSizes(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "2w1d3h": 363 * time.Hour, "1m26.4s": 86400 * time.Millisecond, "250ms": 250 * time.Millisecond,
		"": 0, "7": 0, "d": 0, "-1h": 0, "1h1d": 0, "1..2d": 0, "99999w": 0, "9999w9999d": 0, "7 d": 0,
	} {
		if got, valid := calendar.ParseDuration(text); got != want || valid != (want != 0) {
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
	if _, err = q.Where(value.List(make([]value.Value, 1_000_000)...), now); !errors.Is(err, fault.BadRequest) {
		t.Errorf("got %v", err)
	}
}

func FuzzParseQuery(f *testing.F) {
	f.Add("from=-8h&to=2027-01-01T00:00:00Z&step=1.5d&key=a&where=input.t>1&format=csv&tz=Europe/Berlin&decimal=comma")
	f.Add("step=3mo&tz=America/Havana&by=t")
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

// sheet returns the CSV of some signals.
func sheet(t *testing.T, rawQuery string, records ...store.Record) string {
	q, err := parseQuery("format=csv&"+rawQuery, now)
	if err != nil {
		t.Fatal(err)
	}
	out := &export.Output{Writer: httptest.NewRecorder()}
	err = writeCSV(out, terminal.Ref{}, q, func(to visitor) error {
		for _, r := range records {
			if err := visitRecord(to, r); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	out.End(nil)
	return out.Writer.(*httptest.ResponseRecorder).Body.String()
}

// table returns the cells that a reader of CSV finds for a signal.
func table(t *testing.T, v value.Value) [][]string {
	rows, err := csv.NewReader(strings.NewReader(sheet(t, "", store.Record{Time: now, Value: v}))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestAQuotedReadingIsANumberAndANameStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"-21.5": "-21,5", "+21.50": "21,50", "  -3": "-3", "0": "0", "-05.5": "-05,5", "-1.5e-3": "-1,5e-3",
		"007": `"007"`, "12e3": `"12e3"`, "+4930123": `"'+4930123"`, "8949020000123456789": `"8949020000123456789"`, "-1+1": `"'-1+1"`, "1.2.3": `"1.2.3"`,
	} {
		got := sheet(t, "decimal=comma", store.Record{Time: now, Value: value.MapOf(value.Pair("key", value.String("1.5")), value.Pair("n", value.String(text)))})
		if !strings.HasSuffix(got, `;"1.5";`+want+";\r\n") {
			t.Errorf("%q is written as %s", text, got)
		}
	}
}

func TestARepeatedHourCanBeToldApart(t *testing.T) {
	const summer, hour = 1792888200000, 3_600_000 // 2026-10-25T02:30:00+02:00
	got := sheet(t, "tz=Europe/Berlin",
		store.Record{Time: now, At: summer, Value: value.Int(1)}, store.Record{Time: summer + hour, Value: value.Int(2)},
		store.Record{Gap: &store.Gap{From: summer + hour, To: summer + hour + 1, Reason: store.Stopped}})
	want := "\ufefftime (Europe/Berlin)," + strings.Join([]string{
		`"value","utc_offset","gap"`,
		`2026-10-25 02:30:00.000,1,"UTC+02:00",`,
		`2026-10-25 02:30:00.000,2,"UTC+01:00",`,
		`2026-10-25 02:30:00.000,,"UTC+01:00","not recorded (stopped) until 2026-10-25 02:30:00.001 UTC+01:00"`, "",
	}, "\r\n")
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAges(t *testing.T) {
	for text, want := range map[string]string{
		"12h":                      "12h0m0s map[]",
		"1d, cold/hourly/* = 2d":   "24h0m0s map[cold/hourly/*:48h0m0s]",
		"cold/hourly=1h":           "168h0m0s map[cold/hourly/*:1h0m0s]",
		"1d,*/*/*=2d":              "two ages for */*/*",
		"1d,cold=2d":               "wrong pattern",
		"1d,cold/hourly/*=forever": `not "forever"`,
		"":                         `not ""`,
	} {
		keep, keepFor, err := parseKeep(text)
		if got := fmt.Sprint(keep, keepFor, err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s", text, got)
		}
	}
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
			_, isNumber := value.ParseNumber(row[1])
			if !isNumber && strings.IndexAny(strings.TrimSpace(row[1]), "=+-@") == 0 {
				t.Fatalf("a cell is %q", row[1])
			}
		}
	})
}
