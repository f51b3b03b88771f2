# A target needs only Go and make, unless its comment says otherwise.

PACKAGES ?= ./...
DURATION ?= 20m
SEED ?= 0
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# The race detector needs cgo, and so a C compiler.
RACE ?= $(if $(and $(filter 1,$(shell go env CGO_ENABLED)),$(shell command -v $(firstword $(shell go env CC)))),-race)

# The fault tests that take long, or need another program or root.
EXTENDED = cd cmd/tine/faults && go test -tags extended $(TESTFLAGS)

.PHONY: build dist demo test test-pgbouncer test-postgres test-full-disk soak bench lint generate test-spark test-kafka test-senders test-browser typecheck vendor

# Build bin/tine.
build:
	go build -o bin/tine ./cmd/tine

# Build an archive in dist/ for each of PLATFORMS, and their checksums. It needs bash, tar and sha256sum.
dist:
	.ci/dist $(PLATFORMS)

# Serve on a private Postgres, count some words, and keep serving.
demo: build
	go build -o bin/demo ./examples/demo
	@exec bin/demo

# Run the tests, on a Postgres that they start themselves. Those of the manual need curl, and those of followed tables pgbench.
test:
	go test -timeout 30m $(RACE) $(TESTFLAGS) $(PACKAGES)

# Test the console, the API reference and the tutorial's chart in Chromium. It, curl and python3 must be on the PATH.
test-browser:
	go test -tags extended -timeout 30m $(TESTFLAGS) ./cmd/tine/browser

# Run the tests that need Spark, on a cluster that they start from SPARK_HOME, with Java 17 or later. If that is not set,
# micromamba installs both in SPARK_ENV.
SPARK_ENV ?= $(HOME)/.cache/tine/spark-4.1.2
test-spark: $(if $(SPARK_HOME),,$(SPARK_ENV)/bin/java)
	$(if $(SPARK_HOME),,SPARK_HOME=$(SPARK_ENV)/lib/python3.11/site-packages/pyspark JAVA_HOME=$(SPARK_ENV)/lib/jvm) \
		go test -tags spark -p 1 -timeout 30m $(TESTFLAGS) $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build.*spark' .)))

$(SPARK_ENV)/bin/java:
	micromamba create --yes --quiet --prefix $(SPARK_ENV) --override-channels --channel conda-forge pyspark=4.1.2 python=3.11 openjdk=17

# Kill the real binary while it reads from kfake, and from librdkafka's mock cluster. kcat must be on the PATH.
test-kafka:
	go test -tags extended -timeout 30m $(TESTFLAGS) -run TestBinary ./jobs/source/kafka

# Kill the real binary while the senders in examples push to it. python3 and node must be on the PATH.
test-senders:
	go test -tags extended $(TESTFLAGS) -run TestSenders ./examples

# Run jobs and inject faults behind PgBouncer, which must be on the PATH.
test-pgbouncer:
	go test -tags extended $(TESTFLAGS) -run TestPgBouncer ./store ./jobs
	$(EXTENDED) -run TestPgBouncer

# Run the tests that depend on Postgres's version on another one. For example: make test-postgres POSTGRES_BIN=/opt/pg18/bin
test-postgres:
	TINE_TEST_DATABASE_URL= TINE_POSTGRES_BIN=$(or $(POSTGRES_BIN),$(error set POSTGRES_BIN to the folder of initdb)) \
		go test -timeout 30m $(TESTFLAGS) ./store ./jobs ./jobs/source/postgres ./api ./cmd/tine/faults

# Fill the disk under Postgres. It mounts a tmpfs, so it needs root, on Linux.
test-full-disk:
	$(EXTENDED) -run TestFullDisk

# Inject faults for DURATION. SEED repeats the choices of an earlier run.
soak:
	$(EXTENDED) -run TestSoak -timeout 0 -duration $(DURATION) -seed $(SEED)

# Measure beside a hand-made service on the same Postgres, on Linux. It needs pgbench. For example: make bench BENCHFLAGS='-only words'
bench: build
	go run ./cmd/bench $(BENCHFLAGS)

# Lint all code, with and without the build tags. The linter has its own module file, so its dependencies stay out of go.mod.
lint:
	go tool -modfile=.ci/lint.mod golangci-lint run $(PACKAGES)
	go tool -modfile=.ci/lint.mod golangci-lint run --build-tags faults,extended,spark $(PACKAGES)

# Rewrite the generated files, which are committed.
generate:
	go generate ./...

# Type-check the console's JavaScript. It needs npm.
typecheck: web/node_modules
	cd web && npx tsc

# Rewrite web/console/third_party, which is committed, from web/package-lock.json. It needs npm.
vendor: web/node_modules
	web/vendor.sh

web/node_modules: web/package-lock.json
	cd web && npm ci --ignore-scripts
