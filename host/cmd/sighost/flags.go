package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/sighost/sighost/host"
)

// flags is the command line. Its choices hold a --config file's too, where no flag overrides them.
type flags struct {
	set *pflag.FlagSet
	choices
	modules, extraModules, settings, params []string
	watch                                   []string
	configFile, describe, convert, replay   string
	check, test, version                    bool
}

// choices are what both flags and a --config file can say.
type choices struct {
	Project        string   `json:"project"`
	ParamsFile     string   `json:"params"`
	Disable        []string `json:"disable"`
	StateDir       string   `json:"state_dir"`
	Listen         scalar   `json:"listen"`
	PublicURL      string   `json:"public_url"`
	Origins        []string `json:"origins"`
	AllowHosts     []string `json:"allow_hosts"`
	TokenFile      string   `json:"token_file"`
	InsecureNoAuth bool     `json:"insecure_no_auth"`
	TLSCert        string   `json:"tls_cert"`
	TLSKey         string   `json:"tls_key"`
	ModuleDirs     []string `json:"module_dirs"`
	LogLevel       string   `json:"log_level"`
	LogJSON        bool     `json:"log_json"`
	NoAutoStart    bool     `json:"no_auto_start"`
	HealthTimeout  string   `json:"health_timeout"`

	// Only a file lists modules with their settings.
	Modules []moduleEntry `json:"modules"`
	// listed are those modules, and installed are the ones of modules.d. files are where all this was read.
	listed, installed []host.Module
	files             []string
}

// parseFlags reads the flags twice if they name a --config file, whose choices are then the defaults.
func parseFlags(args []string) (*flags, error) {
	defaults := choices{Project: "./cfg", LogLevel: "info", HealthTimeout: host.DefaultHealthTimeout.String()}
	f, err := parseOver(defaults, args)
	if err != nil || f.configFile == "" || f.version || f.describe != "" || f.convert != "" {
		return f, err
	}
	defaults, err = readConfigFile(f.configFile, defaults)
	if err != nil {
		return f, err
	}
	return parseOver(defaults, args)
}

func parseOver(d choices, args []string) (*flags, error) {
	set := pflag.NewFlagSet("sighost", pflag.ContinueOnError)
	set.SortFlags = false
	set.SetOutput(io.Discard)
	f := &flags{set: set, choices: d}

	set.StringVarP(&f.Project, "project", "p", d.Project, "the project's `DIR`")
	set.StringVarP((*string)(&f.Listen), "listen", "m", string(d.Listen), "serve HTTP on `[ADDR:]PORT`; ADDR defaults to 127.0.0.1, and port 0 picks one")
	set.StringVar(&f.PublicURL, "public-url", d.PublicURL, "the `URL` at which people reach this host, for links in notices")
	set.StringVar(&f.StateDir, "state-dir", d.StateDir, "keep state and the modules' files in `DIR`, not in .state in the project")
	set.StringVar(&f.configFile, "config", "", "read these choices from a JSON `FILE`; flags win")
	set.StringVar(&f.ParamsFile, "params", d.ParamsFile, "override the project's parameters with those of a YAML `FILE`")
	set.StringArrayVar(&f.params, "param", nil, "override one parameter, `KEY=VALUE`; repeatable")
	set.BoolVar(&f.check, "check", false, "report every problem of the project, and exit")
	set.BoolVar(&f.test, "test", false, "run the project's tests on a virtual clock, and exit")
	set.StringVar(&f.replay, "replay", "", "run the history in `FILE` or - through the project on a virtual clock, print the outputs, and exit")
	set.StringArrayVar(&f.watch, "watch", nil, "with --replay, print only the outputs that fit `PATTERN`; repeatable")
	set.StringVar(&f.convert, "convert", "", "rewrite the services of the project in `DIR` as one YAML file each, and exit")
	set.BoolVar(&f.NoAutoStart, "no-auto-start", d.NoAutoStart, "load the project but start no service")

	set.StringSliceVar(&f.modules, "modules", nil, "register exactly `A,B,C`, in this order, in place of the defaults")
	set.StringArrayVar(&f.extraModules, "module", nil, "register one more, by `NAME_OR_PATH`; repeatable")
	set.StringSliceVar(&f.Disable, "disable", d.Disable, "leave out the module `NAME`; repeatable")
	set.StringArrayVar(&f.ModuleDirs, "module-dir", d.ModuleDirs, "look for modules in `DIR` first, then beside sighost; repeatable")
	set.StringArrayVar(&f.settings, "set", nil, "a module's setting, `MODULE.KEY=VALUE`; a secret one also takes @FILE; repeatable")
	set.StringVar(&f.describe, "describe", "", "print what the module `BINARY` declares, asking it inside a sandbox, and exit")
	set.StringVar(&f.HealthTimeout, "health-timeout", d.HealthTimeout, "restart a module that is silent for this `DURATION`")

	set.StringArrayVarP(&f.Origins, "origin", "o", d.Origins, "allow a browser `ORIGIN`, or * for all; repeatable")
	set.StringArrayVar(&f.AllowHosts, "allow-host", d.AllowHosts, "accept the host `NAME` without tokens; repeatable")
	set.StringVar(&f.TokenFile, "token-file", d.TokenFile, "require the tokens listed in `FILE`")
	set.BoolVar(&f.InsecureNoAuth, "insecure-no-auth", d.InsecureNoAuth, "serve beyond loopback without tokens")
	set.StringVar(&f.TLSCert, "tls-cert", d.TLSCert, "serve TLS with the certificate in `FILE`")
	set.StringVar(&f.TLSKey, "tls-key", d.TLSKey, "the certificate's key `FILE`")

	set.StringVarP(&f.LogLevel, "log-level", "l", d.LogLevel, "`LEVEL` is trace, debug, info, warn or error")
	set.BoolVar(&f.LogJSON, "log-json", d.LogJSON, "log JSON lines")
	set.BoolVar(&f.version, "version", false, "print the version, and exit")

	if err := set.Parse(args); err != nil {
		return f, err
	}
	if set.NArg() > 0 {
		return f, fmt.Errorf("unexpected argument %.80q (a project is given with -p)", set.Arg(0))
	}
	switch {
	case set.Changed("replay") && f.replay == "":
		return f, errors.New("--replay needs a FILE, or - for the standard input")
	case f.replay != "" && (f.test || f.check):
		return f, errors.New("give --replay without --test and --check")
	case f.replay == "" && len(f.watch) > 0:
		return f, errors.New("--watch needs --replay")
	}
	return f, applyVariables(set)
}

func (f *flags) usage() string {
	return `sighost runs a project's services, and the modules that show their signals.

Usage:
  sighost -p PROJECT -m 8080

Flags:
` + f.set.FlagUsages() + `
A flag that is no command also has a variable, such as SIGHOST_LISTEN or SIGHOST_DISABLE.
Flags win over variables, and those over the file.

SIGINT and SIGTERM stop it. SIGUSR1 applies what has changed on disk. SIGHUP restarts the runtime.
`
}
