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
        # The layers of the SDK, from the bottom.
        sdk-base:
          files: ["${base-path}/sdk/base/**", "!$test"]
          deny:
            - { pkg: github.com/sighost/sighost/, desc: sdk/base imports nothing of ours }
        sdk-values:
          files: ["${base-path}/sdk/fault/**", "${base-path}/sdk/terminal/**", "${base-path}/sdk/value/**", "${base-path}/sdk/ws/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sighost/sighost/sdk/base
          deny:
            - { pkg: github.com/sighost/sighost/, desc: these import only sdk/base }
        sdk-expr:
          files: ["${base-path}/sdk/expr/**", "${base-path}/sdk/access/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sighost/sighost/sdk/base
            - github.com/sighost/sighost/sdk/fault
            - github.com/sighost/sighost/sdk/terminal
            - github.com/sighost/sighost/sdk/value
          deny:
            - { pkg: github.com/sighost/sighost/, desc: these import only the layers below }
        sdk-declarations:
          files: ["${base-path}/sdk/capsule/**", "${base-path}/sdk/manage/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sighost/sighost/sdk/base
            - github.com/sighost/sighost/sdk/fault
            - github.com/sighost/sighost/sdk/terminal
            - github.com/sighost/sighost/sdk/value
            - github.com/sighost/sighost/sdk/access
            - github.com/sighost/sighost/sdk/expr
            - github.com/sighost/sighost/sdk/capsule
          deny:
            - { pkg: github.com/sighost/sighost/, desc: these import only the layers below }
        sdk-x:
          files: ["${base-path}/sdk/x/**", "!$test"]
          deny:
            - { pkg: github.com/sighost/sighost/sdk/client, desc: it is built on sdk/x }
            - { pkg: github.com/sighost/sighost/sdk/flow, desc: it is built on sdk/x }
            - { pkg: github.com/sighost/sighost/sdk/module, desc: it is built on sdk/x }
        host:
          files: ["${base-path}/host/**"]
          list-mode: lax
          allow: [github.com/sighost/sighost/host, github.com/sighost/sighost/sdk, github.com/sighost/sighost/proto]
          deny:
            - { pkg: github.com/sighost/sighost/, desc: host imports only sdk and proto }
        plugins:
          files: ["${base-path}/plugins/**"]
          list-mode: lax
          allow: [github.com/sighost/sighost/sdk, github.com/sighost/sighost/plugins/internal, github.com/sighost/sighost/plugins/sig-history/internal, github.com/sighost/sighost/plugins/sig-mqtt/internal]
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
            - { pkg: github.com/sighost/sighost/sdk/base, desc: examples use what has a promise of compatibility }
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
