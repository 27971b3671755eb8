package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/sighost/sighost/host"
	"github.com/sighost/sighost/host/internal/supervisor"
	"github.com/sighost/sighost/sdk/module"
)

// hostConfig returns a configuration whose Log holds only the level.
func (f *flags) hostConfig() (host.Config, error) {
	config := host.Config{
		Project: f.Project, StateDir: f.StateDir, Listen: string(f.Listen), PublicURL: f.PublicURL, NoAutoStart: f.NoAutoStart,
		Modules: f.registered(), ModuleDirs: f.ModuleDirs, Disabled: f.Disable,
		ParamsFile: f.ParamsFile, Params: f.params, PrivatePaths: f.files,
	}
	level := hclog.LevelFromString(f.LogLevel)
	if level < hclog.Trace || level > hclog.Error {
		return config, fmt.Errorf("--log-level %.40q is not one of: trace, debug, info, warn, error", f.LogLevel)
	}
	config.Log = hclog.New(&hclog.LoggerOptions{Level: level, Output: io.Discard})

	var err error
	config.HealthTimeout, err = time.ParseDuration(f.HealthTimeout)
	if err != nil || config.HealthTimeout <= 0 {
		return config, fmt.Errorf("--health-timeout %.40q is not a duration such as 5s", f.HealthTimeout)
	}
	config.Settings, err = f.moduleSettings()
	return config, err
}

// registered lists the modules in order: the file's or the defaults, those that flags name, and those of modules.d.
func (f *flags) registered() []host.Module {
	exact := f.set.Changed("modules")
	var modules []host.Module
	switch {
	case exact:
	case f.Modules != nil:
		modules = slices.Clone(f.listed)
	case f.Listen != "":
		modules = host.DefaultModules()
	}
	var named []host.Module
	for _, nameOrPath := range slices.Concat(f.modules, f.extraModules) {
		named = append(named, f.entryFor(nameOrPath))
	}
	modules = append(modules, named...)
	for _, installed := range f.installed {
		isNamed := slices.ContainsFunc(named, func(m host.Module) bool { return sameModule(installed, m) })
		if !exact && !isNamed {
			modules = append(modules, installed)
		}
	}
	return modules
}

// entryFor returns a module that a flag names, with its entry if a file has one.
func (f *flags) entryFor(nameOrPath string) host.Module {
	given := host.Module{Name: strings.TrimSpace(nameOrPath)}
	if strings.ContainsRune(nameOrPath, '/') {
		given = host.Module{Path: nameOrPath}
	}
	for _, entry := range slices.Concat(f.listed, f.installed) {
		if sameModule(entry, given) {
			return entry
		}
	}
	return given
}

func sameModule(listed, given host.Module) bool {
	if given.Path == "" {
		return listed.Name == given.Name
	}
	return listed.Path == given.Path || supervisor.SameFile(listed.Path, given.Path) // The first holds also while the binary is missing.
}

func (f *flags) moduleSettings() (map[string]map[string]string, error) {
	settings := map[string]map[string]string{}
	set := func(name, key, text string) {
		if settings[name] == nil {
			settings[name] = map[string]string{}
		}
		settings[name][key] = text
	}
	insecure := ""
	if f.InsecureNoAuth {
		insecure = "true"
	}
	for _, server := range []struct{ flag, key, text string }{
		{"-o", "origins", strings.Join(f.Origins, ",")},
		{"--allow-host", "allow_hosts", strings.Join(f.AllowHosts, ",")},
		{"--token-file", "token_file", f.TokenFile},
		{"--insecure-no-auth", "insecure_no_auth", insecure},
		{"--tls-cert", "tls_cert", f.TLSCert},
		{"--tls-key", "tls_key", f.TLSKey},
	} {
		// An unset shell variable must not quietly turn off tokens or TLS.
		if server.text == "" && server.key != "insecure_no_auth" && f.set.Changed(strings.TrimPrefix(server.flag, "--")) {
			return nil, fmt.Errorf("%s is empty", server.flag)
		}
		if server.text == "" {
			continue
		}
		if f.Listen == "" {
			return nil, fmt.Errorf("%s is for the HTTP server, which runs only with -m PORT", server.flag)
		}
		set(module.HTTPServer, server.key, server.text)
	}
	for _, assignment := range f.settings {
		target, text, hasValue := strings.Cut(assignment, "=")
		name, key, hasKey := strings.Cut(target, ".")
		if !hasValue || !hasKey {
			return nil, fmt.Errorf("--set %.80q is not MODULE.KEY=VALUE", target) // The value may be a secret.
		}
		set(name, key, text)
	}
	return settings, nil
}

func scheme(config host.Config) string {
	hasCertificate := func(m host.Module) bool { return m.Name == module.HTTPServer && m.Settings["tls_cert"] != "" }
	if config.Settings[module.HTTPServer]["tls_cert"] != "" || slices.ContainsFunc(config.Modules, hasCertificate) {
		return "https"
	}
	return "http"
}
