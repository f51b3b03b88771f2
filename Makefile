# Everything here needs only Go and make.

PACKAGES ?= ./...

# The race detector needs cgo, and so a C compiler.
RACE ?= $(if $(and $(filter 1,$(shell go env CGO_ENABLED)),$(shell command -v $(firstword $(shell go env CC)))),-race)

.PHONY: build demo test bench lint generate

# Build bin/tine.
build:
	go build -o bin/tine ./cmd/tine

# Serve on a private Postgres, count some words, and keep serving.
demo: build
	go build -o bin/demo ./examples/demo
	@exec bin/demo

# Run the tests, on a Postgres that they start themselves.
test:
	go test $(RACE) $(TESTFLAGS) $(PACKAGES)

# Measure beside a hand-made service on the same Postgres, on Linux. For example: make bench BENCHFLAGS='-only words'
bench: build
	go run ./cmd/bench $(BENCHFLAGS)

# Lint all code, tests included. The linter has its own module file, so its dependencies stay out of go.mod.
lint:
	go tool -modfile=.ci/lint.mod golangci-lint run $(PACKAGES)

# Rewrite the generated files, which are committed.
generate:
	go generate ./...
