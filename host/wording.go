package host

import (
	"regexp"
)

// The host's messages, and those of its modules, name the flags of sighost. A program that embeds the
// host has none, so it is told the fields of [Config] instead. The first rule that fits a flag wins.
var fieldsForFlags = []struct{ flag, field string }{
	{`--set (\w+)\.(\w+)=VALUE`, `Config.Settings["$1"]["$2"]`},
	{`--modules? ([\w,]+)`, `$1 in Config.Modules`},
	{`--module-dir`, `Config.ModuleDirs`},
	{`--public-url`, `Config.PublicURL`},
	{`--state-dir`, `Config.StateDir`},
	{`--health-timeout`, `Config.HealthTimeout`},
	{`(?:--project|-p)`, `Config.Project`},
	{`--params`, `Config.ParamsFile`},
	{`--param`, `Config.Params`},
	{`-m(?: PORT)?`, `Config.Listen`},
	{`--token-file`, `http_server.token_file`},
	{`--insecure-no-auth`, `http_server.insecure_no_auth`},
	{`--tls-(cert|key)`, `http_server.tls_$1`},
	{`--allow-host`, `http_server.allow_hosts`},
	{`-o`, `http_server.origins`},
}

// configError is an error in an embedder's words. It wraps the same error in those of sighost.
type configError struct{ cause error }

func inConfigWords(err error) error {
	if err == nil {
		return nil
	}
	return configError{err}
}

func (e configError) Unwrap() error { return e.cause }

// InFlagWords is for the command sighost.
func (e configError) InFlagWords() error { return e.cause }

func (e configError) Error() string {
	text := e.cause.Error()
	for _, rule := range fieldsForFlags {
		flag := regexp.MustCompile(`(?:^|\B)` + rule.flag + `\b`)
		text = flag.ReplaceAllString(text, rule.field)
	}
	return text
}
