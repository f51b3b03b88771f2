package app

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/load"
	"github.com/tine-stream/tine/jobs/sink/webhook"
	"github.com/tine-stream/tine/jobs/source/files"
	"github.com/tine-stream/tine/jobs/source/kafka"
	"github.com/tine-stream/tine/jobs/source/postgres"
	"github.com/tine-stream/tine/jobs/source/spark"
	"github.com/tine-stream/tine/store/embedded"
)

// largestDecodedDefault keeps a column well within its 32-bit offsets.
const largestDecodedDefault = 1 << 30

// leastSlotRoomMiB is more than a slot retains beyond its lag, so that tine's own limit comes first.
const leastSlotRoomMiB = 2 << 10

// settings are what the flags of serve set.
type settings struct {
	// spark is nil unless the server has a cluster for loads.
	spark           *spark.Cluster
	connections     connectionsFlag
	listen          string
	tlsCert, tlsKey string
	maxConnections  int
	maxSlotLag      int64
	logLevel        slog.Level
	logJSON         bool
	postgres        embedded.Options
	jobs            jobs.Config
	api             api.Config
}

func (s *settings) declare(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "`address` to serve on; any but loopback needs --token or --insecure")
	flags.StringVar(&s.api.Token, "token", "", "admin `token`, without which no request to /v1 is served; best given as TINE_TOKEN")
	flags.BoolVar(&s.api.Insecure, "insecure", false, "serve any interface, host and origin without a token")
	flags.Var(originsFlag{&s.api.CORSOrigins}, "cors-origin", "an `origin`, such as https://app.example.com, whose pages may call the API; repeat it for more (default: none)")
	flags.StringVar(&s.tlsCert, "tls-cert", "", "PEM `file` of the certificate and its chain, to serve HTTPS; it is read again when it changes")
	flags.StringVar(&s.tlsKey, "tls-key", "", "PEM `file` of the certificate's private key")
	flags.StringVar(&s.jobs.DatabaseURL, "database-url", "", "`URL` of Postgres (default: run a private one under --data-dir)")
	flags.StringVar(&s.postgres.Dir, "data-dir", defaultDataDir(), "`folder` of the private Postgres")
	flags.StringVar(&s.postgres.BinDir, "postgres-bin", "", "`folder` of initdb, pg_ctl and postgres (default: search, then download)")
	flags.StringVar(&s.postgres.Mirror, "postgres-mirror", "", "`URL` to download Postgres from, if none is installed")
	flags.Var(sizeFlag(&s.jobs.Memory, jobs.DefaultMemory), "memory", "budget for caches and batches in flight")
	flags.Var(durationFlag(&s.jobs.MaxCommitDelay, jobs.DefaultMaxCommitDelay), "max-commit-delay", "longest that a busy job puts off a commit that no one waits for")
	flags.Var(placesFlag{&s.jobs.LoadFrom}, "load-from", "folder or URL `prefix` under which loads may read; repeat it for more (default: no loads)")
	flags.Func("spark-url", "`URL` of a Spark Connect server for loads, as sc://HOST:15002", func(url string) (err error) {
		s.spark, err = spark.NewCluster(url)
		return err
	})
	flags.Var(&s.connections, "connection", "a place that topologies may name, as `NAME=URL`; repeat it for more; best given as TINE_CONNECTION_NAME")
	s.declareLimits(flags)
	flags.TextVar(&s.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	flags.BoolVar(&s.logJSON, "log-json", false, "log JSON instead of text")
}

func (s *settings) declareLimits(flags *pflag.FlagSet) {
	limits := &s.jobs.Limits
	flags.Var(sizeFlag(&s.api.MaxPushBytes, api.DefaultMaxPushBytes), "max-push-size", "largest push, after decompression")
	flags.Var(sizeFlag(&s.jobs.MaxTupleBytes, codec.DefaultMaxTupleBytes), "max-tuple-size", "largest tuple in a push")
	flags.Var(sizeFlag(&s.jobs.MaxDecodedBytes, 0), "max-decoded-size", "largest push, as columns (default: a quarter of --memory, and at least --max-push-size)")
	flags.Var(countFlag(&s.jobs.MaxDepth, codec.DefaultMaxDepth), "max-json-depth", "deepest nesting of JSON in a tuple")
	flags.Var(sizeFlag(&s.jobs.MaxBacklog, jobs.DefaultMaxBacklog), "max-backlog", "most unprocessed input of one job")
	flags.Var(sizeFlag(&s.maxSlotLag, postgres.DefaultMaxSlotLag), "max-slot-lag", "most WAL that a job may be behind its tables before it drops its slot, and copies them again")
	flags.Var(countFlag(&s.jobs.MaxFanOut, engine.DefaultMaxFanOut), "max-fan-out", "most tuples that explode and join make of one batch")
	flags.Var(sizeFlag(&s.jobs.MaxBatchMemory, 0), "max-batch-memory", "most memory that one batch may hold and not write in pieces (default: --memory, and at least 256MiB)")
	flags.Var(durationFlag(&s.jobs.MaxBatchTime, jobs.DefaultMaxBatchTime), "max-batch-time", "longest that one batch may run")
	flags.Var(sizeFlag(&s.jobs.MaxRetainedBatches, jobs.DefaultMaxRetained), "max-retained-batches", "most that one job retains of its processed batches")
	flags.Var(sizeFlag(&s.jobs.MaxRetainedOutputs, jobs.DefaultMaxRetained), "max-retained-outputs", "most that one job retains of its outputs and dead letters")
	flags.Var(sizeFlag(&s.jobs.MaxReturnBytes, jobs.DefaultMaxReturnBytes), "max-return-size", "most tuples' bytes in the answer to a push with return")
	flags.Var(sizeFlag(&limits.Bytes, topology.DefaultBytes), "max-topology-size", "largest topology, with its aliases expanded")
	flags.Var(countFlag(&limits.Steps, topology.DefaultSteps), "max-steps", "most steps in a topology")
	flags.Var(countFlag(&limits.ExpressionDepth, topology.DefaultExpressionDepth), "max-expression-depth", "deepest nesting in an expression")
	flags.Var(durationFlag(&s.jobs.QueryTimeout, jobs.DefaultQueryTimeout), "query-timeout", "longest that a query or a page of a state may take")
	flags.Var(countFlag(&s.jobs.MaxQueryFanOut, jobs.DefaultMaxQueryFanOut), "max-query-fan-out", "most tuples that explode makes in one query")
	flags.Var(durationFlag(&s.api.DryRunTimeout, api.DefaultDryRunTimeout), "dry-run-timeout", "longest that a dry run may take")
	flags.Var(durationFlag(&s.api.ClientTimeout, api.DefaultClientTimeout), "client-timeout", "longest that a client may stall while it sends or reads")
	flags.Var(countFlag(&s.api.MaxExports, api.DefaultMaxExports), "max-exports", "most exports under way")
	flags.Var(countFlag(&s.maxConnections, defaultMaxConnections), "max-connections", "most open connections")
	flags.Var(countFlag(&s.jobs.MaxDatabaseConnections, 0), "max-database-connections", "most connections to Postgres (default: a quarter of what it has)")
}

// derive sets what follows from the flags.
func (s *settings) derive() {
	s.jobs.LoadEngines = []load.Engine{files.Connector{}, spark.Connector{Cluster: s.spark}}
	s.jobs.LoadManifests = []load.ManifestFormat{spark.SinkLogs{}}
	s.jobs.ConnectorKinds = []connector.Kind{&postgres.Connector{MaxSlotLag: s.maxSlotLag}, kafka.Kind{}, webhook.Kind{}}
	// Otherwise a slot in the private Postgres would fill its disk, once the server is started without that slot's connection.
	s.postgres.Settings = []string{fmt.Sprintf("max_slot_wal_keep_size=%dMB", min(2*s.maxSlotLag>>20+leastSlotRoomMiB, math.MaxInt32))}
	s.api.Limits, s.api.Memory = s.jobs.Limits, s.jobs.Memory
	s.jobs.MaxDecodedBytes = cmp.Or(s.jobs.MaxDecodedBytes, int(min(max(s.jobs.Memory/4, s.api.MaxPushBytes), largestDecodedDefault)))
}

// checkToken refuses one that no client could send in a header. It does not quote it.
func checkToken(token string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("--token must be printable ASCII, with no space or line break")
	}
	return nil
}

// defaultDataDir is empty for a user with no home.
func defaultDataDir() string {
	if os.Geteuid() == 0 {
		return "/var/lib/tine"
	}
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "tine")
	}
	switch home, err := os.UserHomeDir(); {
	case err != nil:
		return ""
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Application Support", "tine")
	default:
		return filepath.Join(home, ".local", "share", "tine")
	}
}

func (s *settings) newLogger() *slog.Logger {
	options := &slog.HandlerOptions{Level: s.logLevel}
	if s.logJSON {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
