# build, test and demo need only Go. docs/testing.md describes the rest.
VERSION  ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX   ?= $(HOME)/.local
PKGS     ?= ./...
RUN      ?= .
FUZZTIME ?= 30s
# End-to-end tests mostly wait, so more of them run at once than there are cores.
PARALLEL ?= 6
SEED     ?= 1
FAULTS   ?= 50
MIN_COVERAGE ?= 85

# The packages that have tests with the e2e tag.
E2E_PKGS ?= $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build e2e' .)))
E2E_TEST  = K8SDIAG_BIN='$(CURDIR)/bin/k8sdiag' go test -tags e2e -count=1 -parallel $(PARALLEL) $(TESTFLAGS)

# The product is what the program and the public packages are built from, but for the Slack stand-in.
PRODUCT = $(shell go list -deps ./cmd/bot ./bot ./diagnose ./kube ./rules ./silences | grep '^k8sdiag/' | grep -v /slackstandin | paste -sd, -)

.PHONY: build test cover lint demo record-demo record-faults lab-tools node-tools slack-types e2e e2e-nodes soak bench fuzz dist install check-install clean

build:
	go build -ldflags '-X k8sdiag/internal/cli.version=$(VERSION)' -o bin/k8sdiag ./cmd/bot

test:
	go test $(TESTFLAGS) $(PKGS)

# go test ends each package's line with the whole list of covered packages, which sed cuts off.
cover:
	@mkdir -p bin
	@go test -coverpkg='$(PRODUCT)' -coverprofile=bin/cover.out $(TESTFLAGS) $(PKGS) >bin/cover.log; \
	  status=$$?; sed 's/[[:space:]]*coverage: .*//' bin/cover.log; exit $$status
	@scripts/cover.sh $(MIN_COVERAGE) bin/cover.out

lint:
	golangci-lint run $(PKGS)

demo: build
	@bin/k8sdiag demo

record-demo: lab-tools
	go test -tags record -count=1 -timeout 20m -run TestRecordDemo ./internal/demo/recording

record-faults: node-tools lab-tools
	go test -tags record -count=1 -timeout 20m -run TestRecordFaults ./internal/demo/recording

lab-tools:
	@scripts/lab-tools.sh

slack-types: lab-tools
	@scripts/slack-types/check.sh

e2e: build lab-tools
	$(E2E_TEST) -p 2 -timeout 25m -run '$(RUN)' $(E2E_PKGS)

node-tools:
	@scripts/node-tools.sh

e2e-nodes: node-tools build lab-tools
	K8SDIAG_BIN='$(CURDIR)/bin/k8sdiag' go test -tags nodes -count=1 -parallel $(PARALLEL) -timeout 40m -run '$(RUN)' ./e2e/nodes $(TESTFLAGS)

soak: build lab-tools
	$(E2E_TEST) -v -timeout 2h -run '^TestSoak$$' ./e2e -soak.seed=$(SEED) -soak.faults=$(FAULTS)

bench: build lab-tools
	go test -run '^$$' -bench . ./diagnose ./kube ./internal/cluster/...
	go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./internal/testenv/bench
	K8SDIAG_BIN='$(CURDIR)/bin/k8sdiag' go run ./internal/testenv/bench $(BENCHFLAGS)

fuzz:
	@scripts/fuzz.sh $(FUZZTIME) $(PKGS)

dist:
	VERSION='$(VERSION)' scripts/dist.sh

# kubectl finds the plugin, and its completion, by these two names on PATH.
install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/k8sdiag '$(DESTDIR)$(PREFIX)/bin/k8sdiag'
	ln -sf k8sdiag '$(DESTDIR)$(PREFIX)/bin/kubectl-diag'
	printf '#!/bin/sh\nexec kubectl-diag __complete "$$@"\n' >'$(DESTDIR)$(PREFIX)/bin/kubectl_complete-diag'
	chmod 755 '$(DESTDIR)$(PREFIX)/bin/kubectl_complete-diag'

check-install:
	@scripts/check-install.sh

clean:
	rm -rf bin dist
