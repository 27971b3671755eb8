version: "2"

run:
  allow-parallel-runners: true

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sighost/sighost]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        proto:
          files: ["${base-path}/proto/**"]
          deny:
            - { pkg: github.com/sighost/sighost/, desc: proto imports nothing of ours }
        sdk:
          files: ["${base-path}/sdk/**"]
          list-mode: lax
          allow: [github.com/sighost/sighost/sdk, github.com/sighost/sighost/proto]
          deny:
            - { pkg: github.com/sighost/sighost/, desc: sdk imports only proto }
        host:
          files: ["${base-path}/host/**"]
          list-mode: lax
          allow: [github.com/sighost/sighost/host, github.com/sighost/sighost/sdk, github.com/sighost/sighost/proto]
          deny:
            - { pkg: github.com/sighost/sighost/, desc: host imports only sdk and proto }
        plugins:
          files: ["${base-path}/plugins/**"]
          list-mode: lax
          allow: [github.com/sighost/sighost/sdk, github.com/sighost/sighost/plugins/internal, github.com/sighost/sighost/plugins/sig-history/internal]
          deny:
            - { pkg: github.com/sighost/sighost/, desc: our modules use the SDK alone }
            - { pkg: github.com/sighost/sighost/sdk/x/wire, desc: our modules use what outsiders use }
        outside:
          files: ["${base-path}/examples/**", "${base-path}/integration/**"]
          deny:
            - { pkg: github.com/sighost/sighost/plugins, desc: use the public packages }
        examples:
          files: ["${base-path}/examples/**"]
          deny:
            - { pkg: github.com/sighost/sighost/sdk/x, desc: examples use what has a promise of compatibility }
        websocket:
          files: ["$all", "!${base-path}/sdk/ws/**", "!${base-path}/sdk/x/wsio/**"]
          deny:
            - { pkg: nhooyr.io/websocket, desc: use sdk/ws }
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      # The library is frozen and goes on as github.com/coder/websocket; only these packages import it.
      - { path: sdk/(ws|x/wsio)/, linters: [staticcheck], text: SA1019 }
