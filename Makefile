PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

BINARIES := $(addprefix ./,$(wildcard host/cmd/* sdk/cmd/* plugins/sig-*))
BUILD    := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/sighost/sighost/sdk/version.Version=$(VERSION)'
BUF      := go run github.com/bufbuild/buf/cmd/buf@v1.75.0

.PHONY: build run test test-binaries lint generate

build:
	$(BUILD) -o bin/ $(BINARIES)

run: build
	bin/sighost -p examples/counter -m 8080

test-binaries:
	go build -race -o bin/test/ $(BINARIES)

test: test-binaries
	SIGHOST_BIN=$(CURDIR)/bin/test/sighost go test -race -count=1 -timeout 12m ./...

lint: lint-js
	golangci-lint run

generate:
	cd proto && $(BUF) generate

.PHONY: node-packages lint-js

node-packages: integration/node_modules/.package-lock.json

integration/node_modules/.package-lock.json: integration/package-lock.json
	cd integration && npm ci --no-audit --no-fund

lint-js: node-packages
	integration/node_modules/.bin/eslint -c integration/eslint.config.js .
	integration/node_modules/.bin/tsc -p integration
