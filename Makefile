PREFIX    ?= /usr/local
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
FUZZTIME  ?= 1m
# The property tests' seed. 0 takes a new one each time.
export RAPID_SEED ?= 1

BINARIES := $(addprefix ./,$(wildcard host/cmd/* sdk/cmd/* plugins/sig-*))
BUILD    := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/sighost/sighost/sdk/x/version.Version=$(VERSION)'
# On Linux the race detector needs a C compiler, and Go turns cgo off where there is none.
RACE     := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
# The flags for the integration tests and their binaries. They wait a lot, so three packages run at once.
# CI gives -race here, which doubles their time.
INTEGRATION ?= -p 3
# The race detector leaves out SQLite, which is translated C, and which it would slow tenfold.
TEST_BUILD := -ldflags '-s -w' -gcflags 'modernc.org/...=-race=false -d=checkptr=0'
# Without GORACE, each test binary would sleep for a second at its end.
TEST     := GORACE=atexit_sleep_ms=0 SIGHOST_BIN='$(CURDIR)/bin/test/sighost' go test -count=1 $(TEST_BUILD)
BUF      := go run github.com/bufbuild/buf/cmd/buf@v1.75.0
GOLANGCI := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
# The module of 0.35 lacks the pages that its binary embeds, and so cannot be built alone.
ALERTMANAGER := github.com/prometheus/alertmanager/cmd/alertmanager@v0.31.1
# Copies the source files that follow it, without tests and fetched packages, to a tar stream.
PACK     := tar -cf - --exclude=node_modules --exclude=testdata --exclude='*_test.go' --exclude=.state
# Each test that lacks a tool adds a line to this file.
SKIPPED  := $(CURDIR)/bin/test/skipped
NODE_BIN := integration/node_modules/.bin
NODE_RED := integration/bench/nodered/node_modules/.package-lock.json
BUN      := integration/bench/bun/node_modules/.package-lock.json
FLINK    := bin/tools/flink/bin/java
DUCKDB   := bin/tools/duckdb/bin/duckdb
CONDA    := micromamba create -y -q --override-channels -c conda-forge

.PHONY: build run install dist clean test test-binaries soak fuzz lint node-packages generate doc-tables js-types bench bench-binaries

build:
	$(BUILD) -o bin/ $(BINARIES)

run: build
	@echo
	@echo 'Things to try once it is ready (Ctrl-C stops it):'
	@echo '  http://127.0.0.1:8080/ui/#service=cold&watch=cold/warm,cold/reading;key=dairy,cold/silent&span=60'
	@echo '  bin/sigctl tail cold/warm                      the alarms, live'
	@echo '  bin/sigctl history cold/reading --key dairy    the last hour of one freezer'
	@echo '  bin/sigctl apply                               after you have changed examples/demo/params.yaml'
	@echo
	bin/sighost -p examples/demo -m 8080 --module history --module long_poll

install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install $(addprefix bin/,$(notdir $(BINARIES))) '$(DESTDIR)$(PREFIX)/bin'
	rm -rf '$(DESTDIR)$(PREFIX)/share/sighost'
	install -d '$(DESTDIR)$(PREFIX)/share/sighost'
	$(PACK) go.mod go.sum proto sdk | tar -xof - -C '$(DESTDIR)$(PREFIX)/share/sighost'

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=sighost-$(VERSION)-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -o dist/$$name/bin/ $(BINARIES); \
		$(PACK) README.md CHANGELOG.md docs examples go.mod go.sum host plugins proto sdk | tar -xf - -C dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > SHA256SUMS

clean:
	rm -rf bin dist

# With -o, a test's binary is kept, and linked again only if it has changed. Its name must be unique,
# so sdk/flow runs apart from sdk/x/flow. The console is named first, since its tests take longest.
test: UNITS = $(filter-out %/sdk/flow,$(shell go list ./examples/... ./host/... ./plugins/... ./sdk/...))
test: build test-binaries
	@: > '$(SKIPPED)'
	@SIGHOST_TEST_SKIPPED='$(SKIPPED)' $(TEST) $(RACE) -p 3 -o bin/test/unit/ $(UNITS)
	SIGHOST_TEST_SKIPPED='$(SKIPPED)' $(TEST) $(INTEGRATION) -o bin/test/integration/ -timeout 15m ./integration/console ./integration/... ./sdk/flow
	cd integration/bench && go test -count=1 ./...
	@sort -u '$(SKIPPED)' | awk -F '\t' -f integration/skipped.awk

test-binaries:
	go build $(INTEGRATION) $(TEST_BUILD) -buildvcs=false -o bin/test/ $(BINARIES)

soak: INTEGRATION = $(RACE)
soak: test-binaries
	SIGHOST_TEST_LONG=1 $(TEST) $(INTEGRATION) -p 1 -timeout 1h -run '^TestSoak' ./...

fuzz:
	git grep -E '^func Fuzz' -- '*_test.go' | sed -E 's|/[^/]*:func ([A-Za-z0-9_]+).*| \1|' | while read -r dir target; do \
		(cd $$dir && go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x) || exit; \
	done

lint: node-packages
	$(GOLANGCI) run
	cd integration/bench && $(GOLANGCI) run
	$(NODE_BIN)/eslint -c integration/eslint.config.js .
	$(NODE_BIN)/tsc -p integration
	$(NODE_BIN)/tsc -p integration/bench
	$(NODE_BIN)/tsc -p examples/node-module

node-packages: integration/node_modules/.package-lock.json integration/manage/typed/node_modules/.package-lock.json examples/node-module/node_modules/.package-lock.json integration/brokers/node_modules/.package-lock.json

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund --omit=optional --ignore-scripts

generate: doc-tables js-types
	cd proto && $(BUF) generate
	cd plugins/sig-mqtt/internal/sparkplug && $(BUF) generate

js-types: node-packages
	rm -rf sdk/js/types && $(NODE_BIN)/tsc -p sdk/js

doc-tables:
	go test -count=1 ./integration/reference -update

# BENCH holds the benchmark's flags: make bench BENCH='-only delay'
bench: build bench-binaries $(if $(shell command -v npm),node-packages $(NODE_RED) $(BUN)) $(if $(shell command -v micromamba),$(FLINK) $(DUCKDB))
	@bin/bench/bench $(BENCH)

bench-binaries: bin/tools/alertmanager
	cd integration/bench && CGO_ENABLED=0 go build -o '$(CURDIR)/bin/bench/' . tool

bin/tools/alertmanager:
	GOBIN='$(CURDIR)/bin/tools' CGO_ENABLED=0 go install $(ALERTMANAGER)

# These are the jars of apache-flink, without its Python API.
$(FLINK):
	$(CONDA) -p '$(CURDIR)/bin/tools/flink' apache-flink-libraries=2.1.0 openjdk=21

$(DUCKDB):
	$(CONDA) -p '$(CURDIR)/bin/tools/duckdb' duckdb-cli=1.5

# Bun's binary is an optional package, one for each platform.
$(BUN): integration/bench/bun/package-lock.json
	cd $(<D) && npm ci --no-audit --no-fund --ignore-scripts
