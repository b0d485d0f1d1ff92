GOLANGCI_LINT_VERSION := 2.12.2

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
COMMIT  := $(shell git rev-parse HEAD 2>/dev/null)
ARCHES  ?= amd64 arm64
DIST    ?= dist
TOOLS   ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/berth

RELEASE        = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/berth/berth/pkg/telemetry.version=$(VERSION) -X main.commit=$(COMMIT)'
LINT_PREFIX   := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)
GOLANGCI_LINT := $(LINT_PREFIX)/bin/golangci-lint

.PHONY: help build test test-short lint promises check bench soak fuzz image push release

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-11s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/berth
	$(RELEASE) -o bin/berth ./cmd/berth

test: ## Run all tests, installing etcd and Kubernetes if they are missing; TESTFLAGS=-race for races
	go test -C tests/api -count=1 $(TESTFLAGS) ./...
	go test -count=1 -timeout=60m $(TESTFLAGS) ./...

test-short: ## Run the tests that need no control plane
	go test -short $(TESTFLAGS) ./...

# The cache is this checkout's own: a shared one replays another's paths, which no exclusion matches.
lint: $(GOLANGCI_LINT) ## Compile, vet and lint everything, tests included
	go build ./...
	go vet ./...
	go mod tidy -diff
	GOLANGCI_LINT_CACHE=$(CURDIR)/bin/.lint-cache $(GOLANGCI_LINT) run ./...
	cd tests/api && go vet ./... && go mod tidy -diff && GOLANGCI_LINT_CACHE=$(CURDIR)/bin/.lint-cache $(GOLANGCI_LINT) run ./...
	cd tests/topolvm && go vet ./... && go mod tidy -diff && GOLANGCI_LINT_CACHE=$(CURDIR)/bin/.lint-cache $(GOLANGCI_LINT) run ./...
	cd tests/karpenter && go vet ./... && go mod tidy -diff && GOLANGCI_LINT_CACHE=$(CURDIR)/bin/.lint-cache $(GOLANGCI_LINT) run ./...
	go mod tidy -C tests/knative -diff

promises: ## Check that the released API, names, settings and recordings still work
	go test -count=1 -run='^TestReleased' ./tests
	go test -C tests/api -count=1 ./...

check: ## The gate: lint, then all tests
	bash .ci/run

bench: ## Measure berth beside the floor and, with PEER=path, topolvm-scheduler; BENCH=name picks one
	PEER='$(if $(PEER),$(abspath $(PEER)))' EARLIER='$(if $(EARLIER),$(abspath $(EARLIER)))' go test ./tests/bench -run='^$$' -bench='$(or $(BENCH),Ratio)' -benchtime=1x -timeout=90m -v

soak: ## Ten minutes of churn, kills, restarts and reloads
	go test ./tests/bench -run='^$$' -bench=Soak -benchtime=1x -timeout=20m -v

FUZZTIME ?= 2m
fuzz: ## Fuzz each parser for FUZZTIME
	for package in extender events settings replay admission object; do \
		go test ./pkg/$$package -run='^$$' -fuzz=. -fuzztime=$(FUZZTIME) || exit; \
	done

image: ## Write an OCI image for ARCHES to dist/image, with no container engine
	for arch in $(ARCHES); do GOOS=linux GOARCH=$$arch $(RELEASE) -o $(DIST)/berth-$$arch ./cmd/berth || exit; done
	rm -rf $(DIST)/image
	bash config/image.sh pack $(DIST)/image $(VERSION) $(foreach arch,$(ARCHES),$(arch)=$(DIST)/berth-$(arch))

# The name and the login are checked before the long build. The login is REGISTRY_USERNAME and
# REGISTRY_PASSWORD from the environment, or else what docker login or podman login has stored.
push: export REPOSITORY := $(value REPOSITORY)
push: export VERSION := $(VERSION)
push: ## Build the image and push it to REPOSITORY=host/path, tagged VERSION and the chart's appVersion
	@bash config/image.sh check "$$REPOSITORY" "$$VERSION"
	@$(MAKE) --no-print-directory image
	@bash config/image.sh push "$$REPOSITORY" "$$VERSION" $(DIST)/image

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
ifeq ($(origin VERSION),file)
release: VERSION = $(shell sed -n 's/^version: *//p' config/chart/Chart.yaml)
endif
release: ## Write the archives, their checksums, the image, the chart and a krew manifest to dist/release; VERSION is the chart's unless given
	@bash config/release.sh check '$(VERSION)'
	@$(MAKE) --no-print-directory image VERSION='$(VERSION)'
	for platform in $(PLATFORMS); do GOOS=$${platform%/*} GOARCH=$${platform#*/} $(RELEASE) -o $(DIST)/$$platform/ ./cmd/berth || exit; done
	bash config/release.sh pack '$(VERSION)' $(DIST) $(PLATFORMS)

$(GOLANGCI_LINT):
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(LINT_PREFIX) --override-channels --channel conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION); \
	else \
		GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION); \
	fi
