# Terraform does not choose a prerelease unless asked, so a build from source has a plain version too.
VERSION ?= 0.1.0
BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)
PLUGINDIR ?= $(HOME)/.terraform.d/plugins
# ARGS goes to the command behind test, race, fuzz, bench, soak and sizes, as in: make test ARGS='-run Cases'
ARGS ?=

export CGO_ENABLED := 0

PROVIDER := terraform-provider-rowsync
PLATFORM = $(shell go env GOOS)_$(shell go env GOARCH)
BUILD := go build -ldflags '-X main.version=$(VERSION)'
# TOOL prints the path of a program, which it installs into .tools if the machine lacks it.
TOOL := go run ./internal/testenv/tool

.PHONY: build install tools test test-enterprise lint docs demo bench soak sizes race fuzz snapshot check-install clean

build:
	$(BUILD) -o bin/$(PROVIDER) .
	$(BUILD) -o bin/rowsync ./runtime/cmd/rowsync

install: build
	mkdir -p '$(BINDIR)'
	install bin/rowsync '$(BINDIR)/rowsync'
	@for registry in registry.terraform.io registry.opentofu.org; do \
		dir='$(PLUGINDIR)'/$$registry/rowsync/rowsync/$(VERSION)/$(PLATFORM); \
		mkdir -p "$$dir" && install bin/$(PROVIDER) "$$dir/$(PROVIDER)_v$(VERSION)" && echo "Installed $$dir" || exit 1; \
	done
	@echo 'If a configuration has used an earlier build, delete its .terraform.lock.hcl before init.'

tools:
	@$(TOOL) postgres mysql 'mariadb?' terraform,tofu 'terraform-actions?' 'tofu?'

# Go's test cache cannot see the servers and binaries that the tests run.
test: tools
	go test -count=1 -parallel 4 -timeout 30m ./... $(ARGS)

# The conformance suite on Oracle and SQL Server, which need Docker.
test-enterprise: COMPOSE := docker compose -f runtime/connector/conformance/servers/compose.yaml
test-enterprise:
	trap '$(COMPOSE) down --volumes' EXIT && $(COMPOSE) up --wait && \
		$(COMPOSE) exec -T oracle sqlplus -s / as sysdba @/oracle.sql && \
		$(COMPOSE) exec -T sqlserver /opt/mssql-tools18/bin/sqlcmd -C -b -i /sqlserver.sql && \
		ROWSYNC_TEST_ORACLE_DSN='oracle://c%23%23rowsync:Rowsync_test_1@127.0.0.1:11521/FREEPDB1' \
		ROWSYNC_TEST_SQLSERVER_DSN='sqlserver://sa:Rowsync_test_1@127.0.0.1:11433/rowsync' \
		go test -count=1 -v -timeout 60m -run Conformance ./runtime/connector/oracle ./runtime/connector/sqlserver $(ARGS)

lint:
	linter=$$($(TOOL) golangci-lint) && "$$linter" run

docs:
	go generate ./...

demo:
	@$(TOOL) postgres terraform,tofu >/dev/null
	@go run ./internal/demo

bench: build
	@$(TOOL) postgres mysql 'mariadb?' >/dev/null
	@ROWSYNC_TEST_RUNTIME='$(CURDIR)/bin/rowsync' go run ./internal/bench $(ARGS)

soak: tools
	ROWSYNC_SOAK=1 go test -count=1 -v -parallel 6 -timeout 0 ./internal/soak $(ARGS)

sizes: tools
	ROWSYNC_SIZES=1 go test -count=1 -v -timeout 0 ./internal/sizes $(ARGS)

# The race detector needs cgo. The end-to-end tests fail if the runtime's log reports a race.
race: tools
	CGO_ENABLED=1 go build -race -o bin/rowsync-race ./runtime/cmd/rowsync
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 ROWSYNC_TEST_RUNTIME='$(CURDIR)/bin/rowsync-race' go test -race -count=1 -parallel 2 -timeout 90m ./... $(ARGS)

# Go fuzzes one target at a time. FUZZ narrows them by name, as in: make fuzz FUZZ=JSON FUZZTIME=5m
FUZZ ?= Fuzz
FUZZTIME ?= 10s
fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[[:alnum:]]*' internal provider runtime | grep -E ':func .*($(FUZZ))' | sort | { \
		status=0; \
		while IFS=': ' read -r file _ name; do \
			echo "$$name in $${file%/*}"; \
			go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "./$${file%/*}" $(ARGS) </dev/null || status=1; \
		done; \
		exit $$status; \
	}

# HERE=1 builds only for this machine's platform.
snapshot: NARROW = s/goos: .*/goos: [$(shell go env GOOS)]/; s/goarch: .*/goarch: [$(shell go env GOARCH)]/
snapshot:
	releaser=$$($(TOOL) goreleaser) && sed '$(if $(HERE),$(NARROW))' .goreleaser.yml | \
		VERSION=$(VERSION) "$$releaser" release --config - --snapshot --clean $(if $(GPG_FINGERPRINT),,--skip=sign) $(ARGS)

check-install: HERE = 1
check-install: snapshot
	@$(TOOL) postgres terraform >/dev/null
	go run ./internal/installcheck

clean:
	rm -rf bin dist
