package table

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sighost/sighost/host/internal/document"
	"github.com/sighost/sighost/sdk/value"
)

// outcome returns the rows as JSON, or the line and the problem.
func outcome(text string) string {
	rows, err := Parse([]byte(text))
	if problem, ok := errors.AsType[*document.Problem](err); ok {
		return fmt.Sprintf("%d: %s", problem.Line, problem.Message)
	}
	return rows.String()
}

const (
	clean     = "Fridge,Site,High limit,Litres\ndairy,Süd,5.5,1200.5\n007,\"North, dock\",-1.125,\n"
	european  = "Fridge;Site;High limit;Litres\ndairy;Süd;5,5;1200,5\n007;North, dock;-1,125;\n"
	cleanRows = `{"007":{"fridge":"007","high_limit":-1.125,"site":"North, dock"},"dairy":{"fridge":"dairy","high_limit":5.5,"litres":1200.5,"site":"Süd"}}`
)

func TestATableAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(european, ";", "\t"))
	for name, text := range map[string]string{
		"clean":                    clean,
		"mark and CRLF":            "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR, no last break":        strings.TrimSpace(strings.ReplaceAll(clean, "\n", "\r")),
		"semicolons":               european,
		"semicolons and points":    strings.NewReplacer("5,5", "5.5", "0,5", "0.5", "1,1", "1.1").Replace(european),
		"quoted decimal commas":    strings.NewReplacer("5.5", `"5,5"`, "1200.5", `"1200,5"`, "-1.125", `"-1,125"`).Replace(clean),
		"Unicode text with tabs":   utf16,
		"a stated separator":       "sep=|\n" + strings.ReplaceAll(european, ";", "|"),
		"a title":                  "Limits\n" + clean,
		"a padded title":           "Limits;;;\n;;;\n" + european,
		"a title of several cells": "Limits, March 2026\nExported,14\n\n" + clean,
		"commas in the title":      "Limits, March\nNorth, South\n" + european,
		"empty rows":               "\n" + strings.ReplaceAll(clean, "\n", "\n \n,,,\n"),
		"empty columns":            strings.ReplaceAll(";"+european, "\n", ";\n;"),
		"spaces and capitals":      strings.NewReplacer(";", " ; ", "High limit", "HIGH  LIMIT").Replace(european),
		"separate accents":         strings.ReplaceAll(clean, "ü", "u\u0308"),
		"a true minus":             strings.ReplaceAll(clean, "-", "−"),
		"thousands with commas":    strings.ReplaceAll(clean, "1200.5", `"1,200.5"`),
		"thousands with points":    strings.ReplaceAll(european, "1200", "1.200"),
		"thousands with spaces":    strings.ReplaceAll(european, "1200", "1\u202f200"),
		"a short row":              strings.ReplaceAll(clean, "125,", "125"),
	} {
		if got := outcome(text); got != cleanRows {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

func TestWhatACellBecomes(t *testing.T) {
	for text, want := range map[string]string{
		"id\n7\n007\n":                         `{"007":{"id":"007"},"7":{"id":"7"}}`,
		"id,v\n":                               `{}`,
		",v,w\na,1,2e3\n":                      `{"a":{"v":1,"w":2000.0}}`,
		"id,v\na,1\nb,n/a\n":                   `{"a":{"id":"a","v":"1"},"b":{"id":"b","v":"n/a"}}`,
		"id,v\na,7\nb,007\n":                   `{"a":{"id":"a","v":"7"},"b":{"id":"b","v":"007"}}`,
		"id,v\na,1.200\n":                      `{"a":{"id":"a","v":1.2}}`,
		"id;v\na;0,125\n":                      `{"a":{"id":"a","v":0.125}}`,
		"id,v\na,Mo;Tu\nb,We;Th\n":             `{"a":{"id":"a","v":"Mo;Tu"},"b":{"id":"b","v":"We;Th"}}`,
		"id,v\n\na,x\nb,y\n":                   `{"a":{"id":"a","v":"x"},"b":{"id":"b","v":"y"}}`,
		"Limits, March\n\nid,v\na,1\n":         `{"a":{"id":"a","v":1}}`,
		"id,v\na,+491701234567\n":              `{"a":{"id":"a","v":"+491701234567"}}`,
		"id,v\na,192.168.100.101\n":            `{"a":{"id":"a","v":"192.168.100.101"}}`,
		"id,v\na,89490200001234567890\n":       `{"a":{"id":"a","v":"89490200001234567890"}}`,
		"id,v\na,\"two\nlines, \"\"so\"\"\"\n": `{"a":{"id":"a","v":"two\nlines, \"so\""}}`,
	} {
		if got := outcome(text); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

var mistakes = map[string]string{
	"":                             "0: is empty",
	"id,v\na,1\nb,\"1,200\"\n":     "3: 1,200 may mean 1200 or 1.2; write 1200, or for decimals 1,2000",
	"id;v\na;1,200\n":              "2: 1,200 may mean",
	"id;v\na;2.5\nb;1,200\n":       "3: 1,200 may mean",
	"id;v\na;1.200\n":              "2: 1.200 may mean",
	"id;v;w\na;1.200;5,5\n":        "2: 1.200 may mean",
	"id,v\n\na,S\xfcd\n":           `3: is not Unicode text; save the file as "CSV UTF-8"`,
	"i\x00d\x00\n\x00":             "1: is not Unicode text",
	"id,v\r\na,1\r\n\r\n a ,2\r\n": `4: the key "a" is given twice, first on line 2`,
	"id,v\n,°C\na,1\n":             "2: this row has values but no key",
	"id,v\na,5,5\n":                `2: "5" is in column 3, which has no name in the header on line 1`,
	"id,High,high\n":               `1: two columns are named "high"`,
	"id,v\na,\"1\nb,2\n":           `2: has a stray or unclosed "`,
	"id,v\n8.61234E+14,1\n":        "2: the key 8.61234E+14 has lost its digits",
	",v\na,1\n":                    "2: this would be the header, but it holds numbers",
	"Fridges\n\nid\na\n":           "1: this could be a title",
	"```csv\nid,v\na,1\n```\n":     "1: this is Markdown's fence",
	"sep=;\nid;v\na;1\na;2\n":      "4: the key",
}

func TestWhatIsAmbiguousOrWrongIsRefusedWithItsLine(t *testing.T) {
	for text, want := range mistakes {
		if got := outcome(text); !strings.HasPrefix(got, want) {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestATableHasLimits(t *testing.T) {
	var rows strings.Builder
	for i := range 70 {
		fmt.Fprintf(&rows, "%d,1\n", i)
	}
	for text, want := range map[string]string{
		"id,v\n" + strings.Repeat(",", 2*maxCells):                   "cells",
		"id,v" + strings.Repeat(",", 100_000) + "\n" + rows.String(): "cells",
		"id," + strings.Repeat("v", 1<<20) + "\n" + rows.String():    "64 MiB in memory",
	} {
		if got := outcome(text); !strings.Contains(got, want) {
			t.Errorf("got %.100s, want %s", got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range mistakes {
		f.Add(text)
	}
	f.Add(clean)
	f.Add("Title\n\n" + european)
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := Parse([]byte(text))
		if _, placed := errors.AsType[*document.Problem](err); placed {
			return
		}
		// A module gets a table as JSON.
		again, err := value.ParseJSON([]byte(rows.String()))
		if err != nil || again != rows || rows.Kind() != value.KindMap {
			t.Fatalf("%v came back as %v, %v", rows, again, err)
		}
	})
}
