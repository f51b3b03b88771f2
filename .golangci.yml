version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [gocognit, unparam]}

  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      context-background: false # Clean-ups run after t.Context has ended.
    depguard:
      rules:
        # Each package may import only those of the project that its rule names, so that none can reach back to what made
        # it. A lax rule allows whatever it does not deny. A path that ends in $ is one package, and any other is a tree.
        leaves:
          files:
            - "**/{migrations,openapi,web}/*.go"
            - "**/api/wire/*.go"
            - "**/store/embedded/*.go"
            - "**/engine/{column,memory,nearest,operator}/*.go"
            - "**/jobs/{background,metrics/instruments,signature}/*.go"
            - "!$test"
          list-mode: lax
          deny: &project
            - pkg: github.com/tine-stream/tine
              desc: imports go downward only; see the layers in .golangci.yml
        layout:
          files: ["**/engine/layout/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/column$
        codec:
          files: ["**/engine/codec/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/nearest$
        erasure:
          files: ["**/engine/erasure/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/column$
        split:
          files: ["**/engine/codec/split/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/codec$
        expr:
          files: ["**/engine/expr/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/nearest$
        box:
          files: ["**/engine/box/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/operator$
        agg:
          files: ["**/engine/agg/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/erasure$
            - github.com/tine-stream/tine/engine/box$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/nearest$
            - github.com/tine-stream/tine/engine/operator$
        spill:
          files: ["**/engine/spill/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/memory$
        sql:
          files: ["**/engine/sql/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/nearest$
        topology:
          files: ["**/engine/topology/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/nearest$
            - github.com/tine-stream/tine/engine/sql$
        plan:
          files: ["**/engine/plan/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/agg$
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/layout$
            - github.com/tine-stream/tine/engine/nearest$
            - github.com/tine-stream/tine/engine/operator$
            - github.com/tine-stream/tine/engine/topology$
        exec:
          files: ["**/engine/exec/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/layout$
            - github.com/tine-stream/tine/engine/erasure$
            - github.com/tine-stream/tine/engine/agg$
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/memory$
            - github.com/tine-stream/tine/engine/plan$
            - github.com/tine-stream/tine/engine/spill$
        views:
          files: ["**/engine/views/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/erasure$
            - github.com/tine-stream/tine/engine/agg$
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/exec$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/plan$
            - github.com/tine-stream/tine/engine/spill$
            - github.com/tine-stream/tine/engine/sql$
            - github.com/tine-stream/tine/engine/topology$
        steps:
          files: ["**/engine/steps/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/erasure$
            - github.com/tine-stream/tine/engine/agg$
            - github.com/tine-stream/tine/engine/box$
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/exec$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/layout$
            - github.com/tine-stream/tine/engine/operator$
            - github.com/tine-stream/tine/engine/plan$
            - github.com/tine-stream/tine/engine/spill$
            - github.com/tine-stream/tine/engine/topology$
            - github.com/tine-stream/tine/engine/views$
        engine:
          files: ["**/engine/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/agg$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/exec$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/plan$
            - github.com/tine-stream/tine/engine/spill$
            - github.com/tine-stream/tine/engine/views$
        cases:
          files: ["**/engine/{cases,draft}/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
        store:
          files: ["**/store/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/layout$
            - github.com/tine-stream/tine/migrations$
        pgtest:
          files: ["**/store/pgtest/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/store/embedded$
        joberr:
          files: ["**/jobs/joberr/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/nearest$
            - github.com/tine-stream/tine/store$
        tokens:
          files: ["**/jobs/tokens/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/store$
        log:
          files: ["**/jobs/log/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/store$
        registry:
          files: ["**/jobs/registry/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/jobs/metrics/instruments$
            - github.com/tine-stream/tine/store$
        cluster:
          files: ["**/jobs/cluster/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        filter:
          files: ["**/jobs/filter/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        clock:
          files: ["**/jobs/clock/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/plan$
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        janitor:
          files: ["**/jobs/janitor/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/memory$
            - github.com/tine-stream/tine/engine/plan$
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        metrics:
          files: ["**/jobs/metrics/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/jobs/connector$
            - github.com/tine-stream/tine/engine/plan$
            - github.com/tine-stream/tine/engine$
            - github.com/tine-stream/tine/jobs/metrics/instruments$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        retry:
          files: ["**/jobs/retry/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        ingest:
          files: ["**/jobs/ingest/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/connector$
            - github.com/tine-stream/tine/jobs/filter$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/ledger$
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/jobs/retry$
            - github.com/tine-stream/tine/jobs/signature$
            - github.com/tine-stream/tine/store$
        read:
          files: ["**/jobs/read/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/filter$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        erase:
          files: ["**/jobs/erase/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        erasetest:
          files: ["**/jobs/erase/erasetest/*.go"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/store/pgtest$
        runner:
          files: ["**/jobs/runner/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/jobs/erase$
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/clock$
            - github.com/tine-stream/tine/jobs/filter$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/jobs/metrics/instruments$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/jobs/retry$
            - github.com/tine-stream/tine/store$
        catalog:
          files: ["**/jobs/catalog/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/jobs/connector$
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        ledger:
          files: ["**/jobs/ledger/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/codec
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/store$
        load:
          files: ["**/jobs/load/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/jobs/ledger$
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/cluster$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
        connector:
          files: ["**/jobs/connector/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/cluster$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/jobs/signature$
            - github.com/tine-stream/tine/store$
        connectors:
          files: ["**/jobs/source/postgres/*.go", "**/jobs/source/kafka/*.go", "**/jobs/sink/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/connector$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/log$
            - github.com/tine-stream/tine/jobs/read$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/store$
            - github.com/tine-stream/tine/store/upstream$
        upstream:
          files: ["**/store/upstream/*.go", "!$test"]
          list-mode: lax
          deny: *project
        files:
          files: ["**/jobs/source/files/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/codec
            - github.com/tine-stream/tine/jobs/ledger$
            - github.com/tine-stream/tine/jobs/load$
        spark:
          files: ["**/jobs/source/spark/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/load$
            - github.com/tine-stream/tine/jobs/source/spark
        jobs:
          files: ["**/jobs/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/jobs/erase$
            - github.com/tine-stream/tine/jobs/connector$
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/memory$
            - github.com/tine-stream/tine/engine/operator$
            - github.com/tine-stream/tine/engine/topology$
            - github.com/tine-stream/tine/jobs/background$
            - github.com/tine-stream/tine/jobs/catalog$
            - github.com/tine-stream/tine/jobs/clock$
            - github.com/tine-stream/tine/jobs/cluster$
            - github.com/tine-stream/tine/jobs/ingest$
            - github.com/tine-stream/tine/jobs/janitor$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/load$
            - github.com/tine-stream/tine/jobs/metrics$
            - github.com/tine-stream/tine/jobs/read$
            - github.com/tine-stream/tine/jobs/registry$
            - github.com/tine-stream/tine/jobs/runner$
            - github.com/tine-stream/tine/jobs/tokens$
            - github.com/tine-stream/tine/store$
        api:
          files: ["**/api/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/jobs/erase$
            - github.com/tine-stream/tine/api/wire$
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs$
            - github.com/tine-stream/tine/jobs/catalog$
            - github.com/tine-stream/tine/jobs/filter$
            - github.com/tine-stream/tine/jobs/ingest$
            - github.com/tine-stream/tine/jobs/joberr$
            - github.com/tine-stream/tine/jobs/load$
            - github.com/tine-stream/tine/jobs/read$
            - github.com/tine-stream/tine/jobs/signature$
            - github.com/tine-stream/tine/jobs/tokens$
            - github.com/tine-stream/tine/openapi$
            - github.com/tine-stream/tine/web$
        client:
          files: ["**/api/client/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/api/wire$
        commands:
          files: ["**/cmd/tine/internal/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/api/client$
            - github.com/tine-stream/tine/api/wire$
            - github.com/tine-stream/tine/cmd/tine/internal
            - github.com/tine-stream/tine/engine
        examples:
          files: ["**/examples/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/api/client$
            - github.com/tine-stream/tine/api/wire$
            - github.com/tine-stream/tine/cmd/tine/app$
            - github.com/tine-stream/tine/engine/operator$
        postgres:
          files: ["$all", "!**/store/**", "!**/cmd/bench/**", "!**/erasetest/**", "!$test"] # The benchmark's baseline is plain SQL.
          list-mode: lax
          deny:
            - {pkg: github.com/jackc/pgx, desc: all SQL belongs in store}
            - {pkg: database/sql, desc: all SQL belongs in store}
            - {pkg: github.com/tine-stream/tine/store/pgtest, desc: it is for tests}
        determinism:
          files: ["**/engine/**", "!**/engine/cases/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: os$, desc: the engine does no I/O}
            - {pkg: net, desc: the engine does no I/O}
            - {pkg: math/rand, desc: results depend on the topology and the batches alone}
            - {pkg: crypto/rand, desc: results depend on the topology and the batches alone}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tine-stream/tine]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
