package main

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sighost/sighost/sdk/access"
	"github.com/sighost/sighost/sdk/fault"
)

func TestTokenFilesAsEditorsSaveThem(t *testing.T) {
	want := must(parseTokens(twoTokens))
	if reader := want[digestOf(readToken)]; len(want) != 2 || reader.Role != access.Read || len(reader.Patterns) != 1 {
		t.Fatalf("the clean file gives %v", want)
	}
	crlf := strings.ReplaceAll(twoTokens, "\n", "\r\n")
	for name, content := range map[string]string{
		"mark and CRLF":    "\ufeff" + crlf,
		"CR":               strings.ReplaceAll(twoTokens, "\n", "\r"),
		"UTF-16":           must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"no last line end": strings.TrimSpace(twoTokens),
		"spacing":          "\n \t" + strings.NewReplacer(" ", "\t\u00a0 ", "\n", "  \n\n").Replace(twoTokens),
		"comments":         "# f\xfcr alle\n" + strings.ReplaceAll(twoTokens, "\n", " # the night shift\n"),
	} {
		got, err := readTokens(write(t, filepath.Join(t.TempDir(), "tokens"), content))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestNamedTokens(t *testing.T) {
	for rights, want := range map[string]string{
		"operator name=nights a/*/*":             "nights",
		"name=Süd;1 operator a/*/* # name=other": "Süd;1",
		`operator a/*/* name="Night shift #2"`:   "Night shift #2",
	} {
		got := must(parseTokens(readToken + " " + rights))[digestOf(readToken)]
		if got.Name != want || got.Role != access.Operator || len(got.Patterns) != 1 {
			t.Errorf("%s gives %#v", rights, got)
		}
	}
}

func TestBadTokenLines(t *testing.T) {
	const secret = "secret-0123456789"
	for line, want := range map[string]string{
		"secret admin":                        "at least 16",
		"admin " + secret:                     "at least 16",
		secret:                                "admin or read",
		secret + " public":                    "admin or read",
		secret + " " + secret:                 "admin or read",
		secret + " read " + secret:            "SERVICE/INSTANCE/TERMINAL",
		secret + " admin a/*/*":               "takes no patterns",
		secret + " read name=":                "1 to 64",
		secret + ` read name="Night shift`:    "no double quote",
		secret + " read name=J\xf6rg":         "not UTF-8",
		secret + " read name=a\u202eb":        "printable",
		secret + " read name=a name=b":        "two names",
		"“" + secret + "” read":               "ASCII",
		secret + " read\n" + secret + " read": "also on line 3",
	} {
		callers, err := parseTokens(twoTokens + line)
		if err == nil || len(callers) != 2 {
			t.Fatalf("%q gives %v, %v", line, callers, err)
		}
		wantText(t, err.Error(), "line ", want, "!secret")
	}
}

func TestReloadOfTokens(t *testing.T) {
	for name, c := range map[string]struct {
		content       string
		admin, reader fault.Code
		problem       string
	}{
		"unchanged":            {content: twoTokens},
		"one removed":          {content: adminToken + " admin", reader: fault.Unauthorized},
		"emptied":              {content: "# none\n", admin: fault.Unauthorized, reader: fault.Unauthorized},
		"one removed, one bad": {content: adminToken + " admin\noops", reader: fault.Unauthorized, problem: "only the good lines"},
		"all bad":              {content: "oops", problem: "old tokens stay"},
		"deleted":              {problem: "old tokens stay"},
	} {
		t.Run(name, func(t *testing.T) {
			socket, _ := fakeModule(t, echo)
			s := start(t, withTokens(t), target("/", access.Read, socket))
			if write(t, s.tokenFile, c.content); c.content == "" {
				os.Remove(s.tokenFile)
			}
			if err := s.Reload(t.Context()); (err == nil) != (c.problem == "") {
				t.Errorf("Reload: %v", err)
			} else if err != nil {
				wantText(t, err.Error(), c.problem)
			}
			valid := 0
			for token, code := range map[string]fault.Code{adminToken: c.admin, readToken: c.reader} {
				if s.get("/x", "Authorization", "Bearer "+token).want(t, code); code == "" {
					valid++
				}
			}
			if published := *s.published.Load(); len(published) != valid {
				t.Errorf("published %v, want %d credentials", published, valid)
			}
		})
	}
}

func TestCredentialFollowsRights(t *testing.T) {
	credential := func(rights string) string {
		return must(parseTokens(readToken + " " + rights))[digestOf(readToken)].Credential
	}
	if credential("read a/*/* b/*/*") != credential("read b/*/* a/*/*") {
		t.Error("the order of patterns changes the credential")
	}
	if credential("read") == credential("admin") || credential("read") == credential("read a/*/*") {
		t.Error("other rights have the same credential")
	}
}

func FuzzParseTokens(f *testing.F) {
	f.Add(twoTokens)
	f.Add(readToken + ` operator name="a;b c" a/*/*`)
	f.Add("# TOKEN ROLE\r\n" + readToken + "\tread */*/* # all\r" + readToken + " admin")
	f.Fuzz(func(t *testing.T, content string) {
		callers, _ := parseTokens(content)
		for _, word := range strings.Fields(content) {
			caller, granted := callers[digestOf(word)]
			if !granted {
				continue
			}
			delete(callers, digestOf(word))
			crossed, err := access.ParseCaller(caller.String())
			if len(word) < minTokenLength || caller.Require(access.Read) != nil || err != nil || !reflect.DeepEqual(crossed, caller) {
				t.Errorf("%q gets %v, which reaches a module as %v, %v", word, caller, crossed, err)
			}
		}
		if len(callers) > 0 {
			t.Errorf("%v belong to no word of the file", callers)
		}
	})
}
