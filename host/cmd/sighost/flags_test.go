package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestRepeatedFlagsInVariables(t *testing.T) {
	t.Setenv("SIGHOST_SET", "exec.commands=a=/bin/a,b=/bin/b c.d=two words\nfeed.retain=a/*/*,b/*/*")
	t.Setenv("SIGHOST_PARAM", "limit=-18,names=[a, b]")
	t.Setenv("SIGHOST_MODULE_DIR", "/my modules, /others,")
	f, err := parseFlags(nil)
	if err != nil {
		t.Fatal(err)
	}
	got := slices.Concat(f.settings, f.params, f.ModuleDirs)
	want := []string{"exec.commands=a=/bin/a,b=/bin/b", "c.d=two words", "feed.retain=a/*/*,b/*/*", "limit=-18", "names=[a, b]", "/my modules", "/others"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheModulesVariableAddsUnlessItIsAWholeList(t *testing.T) {
	defaults := []string{"http_server", "mgmt_http", "signal_feed", "console"}
	for _, c := range []struct {
		variable   string
		args, want []string
	}{
		{"mqtt,history", nil, append(slices.Clone(defaults), "mqtt", "history")},
		{"http_server,long_poll", nil, []string{"http_server", "long_poll"}},
		{"mqtt", []string{"--module", "nats"}, append(slices.Clone(defaults), "nats")},
		{"mqtt", []string{"--modules", "http_server"}, []string{"http_server"}},
	} {
		t.Setenv("SIGHOST_MODULES", c.variable)
		f, err := parseFlags(append(c.args, "-m", "0"))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, m := range f.registered() {
			got = append(got, m.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s with %v: got %v, want %v", c.variable, c.args, got, c.want)
		}
	}
}

func FuzzConfigFile(f *testing.F) {
	f.Add(`{"listen": 80, "disable": ["console"], "modules": [{"path": "a", "role": ["read", "a/*/*"], "max_memory": "1GiB", "settings": {"a": [1, true]}}]}`)
	f.Add("\ufeff{\"modules\": [null]}")
	path := filepath.Join(f.TempDir(), "sighost.json")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := readConfigFile(path, choices{})
		if err != nil {
			return
		}
		for _, m := range c.listed {
			if m.Name+m.Path == "" || m.MaxMemory > 0 && m.MaxMemory < minMemory {
				t.Errorf("it accepted %+v", m)
			}
		}
	})
}
