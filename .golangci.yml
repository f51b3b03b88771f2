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
        # Packages that import nothing of the project. A lax rule allows whatever it does not deny,
        # so each rule denies the whole project and then names the exceptions.
        leaves:
          files:
            - "**/migrations/*.go"
            - "**/openapi/*.go"
            - "**/web/*.go"
            - "**/api/wire/*.go"
            - "**/store/embedded/*.go"
            - "**/engine/{column,nearest,operator}/*.go"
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
            - github.com/tine-stream/tine/engine/operator$
        split:
          files: ["**/engine/codec/split/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/codec$
        expr-and-box:
          files: ["**/engine/{expr,box}/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/nearest$
            - github.com/tine-stream/tine/engine/operator$
            - github.com/tine-stream/tine/engine/codec$
        agg:
          files: ["**/engine/agg/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/nearest$
            - github.com/tine-stream/tine/engine/operator$
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/box$
        topology:
          files: ["**/engine/topology/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/nearest$
            - github.com/tine-stream/tine/engine/operator$
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/box$
            - github.com/tine-stream/tine/engine/agg$
        plan:
          files: ["**/engine/plan/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/nearest$
            - github.com/tine-stream/tine/engine/operator$
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/box$
            - github.com/tine-stream/tine/engine/agg$
            - github.com/tine-stream/tine/engine/layout$
            - github.com/tine-stream/tine/engine/topology$
        engine:
          files: ["**/engine/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/nearest$
            - github.com/tine-stream/tine/engine/operator$
            - github.com/tine-stream/tine/engine/codec$
            - github.com/tine-stream/tine/engine/expr$
            - github.com/tine-stream/tine/engine/box$
            - github.com/tine-stream/tine/engine/agg$
            - github.com/tine-stream/tine/engine/topology$
            - github.com/tine-stream/tine/engine/plan$
        cases:
          files: ["**/engine/cases/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
        store:
          files: ["**/store/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/migrations$
            - github.com/tine-stream/tine/engine/column$
            - github.com/tine-stream/tine/engine/layout$
        pgtest:
          files: ["**/store/pgtest/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/store/embedded$
        jobs:
          files: ["**/jobs/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs
            - github.com/tine-stream/tine/store$
        load:
          files: ["**/jobs/load/**", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs/load
        api:
          files: ["**/api/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/api/wire$
            - github.com/tine-stream/tine/engine
            - github.com/tine-stream/tine/jobs$
            - github.com/tine-stream/tine/openapi$
            - github.com/tine-stream/tine/web$
        client:
          files: ["**/api/client/*.go", "!$test"]
          list-mode: lax
          deny: *project
          allow:
            - github.com/tine-stream/tine/api/wire$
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
          files: ["$all", "!**/store/**", "!**/cmd/bench/**", "!$test"] # The benchmark's baseline is plain SQL.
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
