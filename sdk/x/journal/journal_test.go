package journal

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/terminal"
)

// october is 2026-10-01T00:00:00+02:00. In Berlin that month has 745 hours.
const (
	october  = 1790805600000
	hour     = 3_600_000
	november = october + 745*hour
)

func fridge(hours int64, kind Kind, id int64, key, by string) Event {
	return Event{Time: october + hours*hour, Kind: kind, ID: id, Service: "north", Instance: "warm", Key: &key, By: by}
}

func outage(hours int64, kind Kind, service, cause string) Event {
	return Event{Time: october + hours*hour, Kind: kind, Service: service, Note: cause}
}

var pharmacy = List{From: october - 100*hour, Events: []Event{
	fridge(-90, Seen, 0, "a", ""), fridge(-90, Seen, 0, "=b", ""), fridge(-90, Seen, 0, "sold", ""), fridge(-80, Forgotten, 0, "sold", ""),
	outage(-3, Unwatched, "north", "broker"), fridge(-2, Raised, 1, "a", ""), outage(1, Watched, "north", "broker"),
	fridge(2, Acknowledged, 1, "a", "early"), fridge(3, Cleared, 1, "a", ""),
	fridge(10, Raised, 2, "a", ""), fridge(11, Cleared, 2, "a", ""), fridge(14, Acknowledged, 2, "a", "night"),
	outage(20, Unwatched, "north", "stopped"), outage(21, Unwatched, AllServices, "down"), outage(22, Watched, "north", "stopped"),
	fridge(22, Unwatched, 0, "=b", ""), outage(23, Watched, AllServices, "down"), fridge(25, Watched, 0, "=b", ""),
	{Time: october + 30*hour, Kind: Raised, ID: 3, Service: "south", Instance: "door"},
	{Time: october + 31*hour, Kind: Forgotten, ID: 3, Service: "south", Instance: "door"},
	{Time: october + 578*hour, Kind: Shelved, Service: "north", Until: october + 580*hour, By: "day", Note: "+cleaning, \"all\""},
	{Time: october + 579*hour, Kind: Unshelved, Service: "north"},
	fridge(744, Raised, 4, "a", ""), fridge(746, Acknowledged, 4, "a", "day"), fridge(750, Cleared, 4, "a", ""),
}}

func ask(serve func(http.ResponseWriter, *http.Request, Source), source Source, query string, patterns ...terminal.Ref) string {
	r := httptest.NewRequest(http.MethodGet, "/?"+query, nil)
	w := httptest.NewRecorder()
	serve(w, r.WithContext(access.WithCaller(r.Context(), access.Caller{Role: access.Read, Patterns: patterns})), source)
	return strings.NewReplacer("\ufeff", "", "\r", "").Replace(w.Body.String())
}

func want(t *testing.T, got string, lines ...string) {
	t.Helper()
	if text := strings.Join(lines, "\n") + "\n"; got != text {
		t.Errorf("got\n%swant\n%s", got, text)
	}
}

const reportTitles = `service,"instance","key","rises","raised_ms","longest_ms","mean_acknowledge_ms","acknowledged_by","unwatched_ms"`

func TestAMonthsReport(t *testing.T) {
	want(t, ask(ServeReport, pharmacy, "month=2026-10&tz=Europe/Berlin&format=csv"), reportTitles,
		`"north","warm","'=b",0,0,0,,"",21600000`,
		`"north","warm","a",2,18000000,10800000,10800000,"day, night",14400000`,
		`"south","door",,1,3600000,3600000,,"",0`)
	want(t, ask(ServeReport, pharmacy, "month=2026-10&tz=Europe/Berlin&key=a"),
		`{"from":1790805600000,"to":1793487600000,"complete_from":1790445600000,"rows":[{"service":"north","instance":"warm","key":"a",`+
			`"rises":2,"raised_ms":18000000,"longest_ms":10800000,"mean_acknowledge_ms":10800000,"acknowledged_by":["day","night"],"unwatched_ms":14400000}]}`)
}

func TestARiseCountsByItsOwnTimeAndSurvivesARename(t *testing.T) {
	late, cleared, retired := fridge(10, Raised, 1, "a", ""), fridge(30, Cleared, 1, "a", ""), Event{Time: october + 20*hour, Kind: Retired, Service: "north", Instance: "warm"}
	late.At, cleared.Instance = october+7*hour, "hot"
	renamed := List{Events: []Event{
		fridge(0, Seen, 0, "a", ""), late, fridge(11, Acknowledged, 1, "a", "first"), fridge(12, Acknowledged, 1, "a", "again"), retired, cleared,
		outage(40, Unwatched, AllServices, ""),
	}}
	want(t, ask(ServeReport, renamed, "month=2026-10&tz=Europe/Berlin&format=csv"), reportTitles, `"north","warm","a",1,82800000,82800000,3600000,"first",0`)
	if answer := ask(ServeReport, renamed, "month=2026-11"); !strings.Contains(answer, `"rows":[]`) {
		t.Errorf("the next month has %s", answer)
	}
}

func TestAReportSaysWhatItLacks(t *testing.T) {
	partial := List{From: october + hour, Events: []Event{fridge(1, Seen, 0, "a", ""), {Time: november - 1, Kind: Lost, Service: AllServices, Count: 3}}}
	want(t, ask(ServeReport, partial, "month=2026-10&tz=Europe/Berlin&format=csv"), reportTitles+`,"incomplete"`,
		`"north","warm","a",0,0,0,,"",0,"not recorded before 2026-10-01 01:00:00.000, and 3 events lost"`)
}

func TestTheJournal(t *testing.T) {
	want(t, ask(ServeEvents, pharmacy, "from=0&limit=2&where=input.id==2"),
		`{"t":1790845200000,"event":"cleared","id":2,"service":"north","instance":"warm","key":"a"}`,
		`{"t":1790856000000,"event":"acknowledged","id":2,"service":"north","instance":"warm","key":"a","by":"night"}`)
	want(t, ask(ServeEvents, pharmacy, "from=2026-10-01T00:00:00Z&key==b&format=csv&tz=Europe/Berlin&decimal=comma"),
		`time (Europe/Berlin);"event";"id";"service";"instance";"key";"severity";"message";"by";"note";"at";"until";"uncertain";"count";"utc_offset"`,
		`2026-10-25 02:00:00,000;"shelved";;"north";;;;;"day";"'+cleaning, ""all""";;2026-10-25 03:00:00,000;;;"UTC+02:00"`,
		`2026-10-25 02:00:00,000;"unshelved";;"north";;;;;;;;;;;"UTC+01:00"`)
	want(t, ask(ServeEvents, pharmacy, "from=0&event=unwatched&service=south"), `{"t":1790881200000,"event":"unwatched","service":"*","note":"down"}`)
}

func TestATokenSeesOnlyItsOwnSite(t *testing.T) {
	south := terminal.Ref{Service: "south", Instance: "*", Terminal: "*"}
	for _, answer := range []string{ask(ServeEvents, pharmacy, "from=0", south), ask(ServeReport, pharmacy, "from=0", south)} {
		if strings.Contains(answer, "north") || !strings.Contains(answer, "door") {
			t.Errorf("the answer is %s", answer)
		}
	}
	if answer := ask(ServeReport, pharmacy, "service=north", south); !strings.Contains(answer, "forbidden") {
		t.Errorf("the answer is %s", answer)
	}
}

func TestRefusals(t *testing.T) {
	for query, field := range map[string]string{"month=10": "month", "month=last&from=0": "month", "from=0&tz=UTC": "tz", "tz=Mars": "tz", "format=xls": "format"} {
		if answer := ask(ServeReport, pharmacy, query); !strings.Contains(answer, `"field":"`+field+`"`) {
			t.Errorf("%s gives %s", query, answer)
		}
	}
	if answer := ask(ServeEvents, pharmacy, "event=rose"); !strings.Contains(answer, `"field":"event"`) {
		t.Errorf("an unknown event gives %s", answer)
	}
}

func TestAnEventSurvivesAsAValue(t *testing.T) {
	e := Event{
		At: 4, Severity: "info", Message: "m", Until: 5,
		Time: 1, Kind: Raised, ID: 2, Service: "s", Instance: "i", Key: new(""), By: "b", Note: "n", Uncertain: true, Count: 3,
	}
	parsed := Parse(e.Value())
	if parsed.Key == nil || *parsed.Key != "" {
		t.Fatalf("the key is %v", parsed.Key)
	}
	parsed.Key = e.Key
	if parsed != e {
		t.Errorf("it comes back as %+v", parsed)
	}
}
