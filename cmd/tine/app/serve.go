package app

import (
	"context"
	"crypto/tls"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tine-stream/tine/api"
	"github.com/tine-stream/tine/jobs"
	"github.com/tine-stream/tine/store/embedded"
)

// shutdownTimeout is half of the ten seconds that Docker allows, to leave the rest for the last commits.
const shutdownTimeout = 5 * time.Second

func newServeCommand(options Options) *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long:  "Run the server. Each flag can also be set in the environment: --database-url as TINE_DATABASE_URL.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(applyEnvironment(cmd.Flags()), checkToken(s.api.Token), checkOrigins(s.api)); err != nil {
				return err
			}
			logger := s.newLogger()
			log.SetOutput(withoutAnswers{os.Stderr})
			s.postgres.Logger, s.jobs.Logger, s.api.Logger = logger, logger, logger
			s.jobs.Operators, s.api.Operators = options.Operators, options.Operators
			s.derive()

			err := serve(cmd.Context(), s, logger)
			if errors.Is(err, context.Canceled) {
				return nil // It was told to stop while it was starting.
			}
			return err
		},
	}
	s.declare(cmd.Flags())
	return cmd
}

// serve starts each part in turn, serves until the context ends, and stops them in reverse order.
func serve(ctx context.Context, s settings, logger *slog.Logger) (err error) {
	own, err := s.readConnections(os.Environ())
	if err != nil {
		return err
	}
	tlsConfig, err := newTLSConfig(s.tlsCert, s.tlsKey, logger)
	if err != nil {
		return err
	}
	// The port comes first, so that a taken one is reported before anything is started.
	listener, err := listen(s.listen, s.api.Token != "" || s.api.Insecure)
	if err != nil {
		return err
	}
	defer listener.Close()
	tuneCollector(s.jobs.Memory)

	otlp := readTelemetry(ctx, logger)
	s.api.Telemetry, s.api.EveryRequest = otlp.exports(), otlp.hasSampler
	stopTraces := otlp.exportTraces(ctx)
	defer stopTraces()

	if s.jobs.DatabaseURL == "" {
		postgres, startErr := startPostgres(ctx, s.postgres)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, postgres.Stop()) }()
		s.jobs.DatabaseURL = postgres.URL()
	}

	if err := s.connectToOwnDatabase(own); err != nil {
		return err
	}
	manager, err := jobs.Open(ctx, s.jobs)
	if err != nil {
		return err
	}
	defer manager.Close()

	stopMetrics := otlp.exportMetrics(ctx, manager.Metrics)
	defer stopMetrics()

	server := newHTTPServer(api.New(manager, s.api), s.api.ClientTimeout, logger)
	server.TLSConfig = tlsConfig
	server.RegisterOnShutdown(manager.Drain)
	return serveHTTP(ctx, server, limitClients(listener, s.maxConnections, s.api.ClientTimeout), logger)
}

func startPostgres(ctx context.Context, options embedded.Options) (*embedded.Server, error) {
	if options.Dir == "" {
		return nil, errors.New("there is nowhere to keep data: set --data-dir or --database-url")
	}
	postgres, err := embedded.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	options.Logger.Info("the private Postgres is running", "connect", postgres.PsqlCommand())
	return postgres, nil
}

func serveHTTP(ctx context.Context, server *http.Server, listener net.Listener, logger *slog.Logger) error {
	scheme := "http://"
	if server.TLSConfig != nil {
		scheme, listener = "https://", tls.NewListener(listener, server.TLSConfig)
	}
	var serveErr error
	served := make(chan struct{})
	go func() {
		defer close(served)
		serveErr = server.Serve(listener)
	}()
	logger.Info("serving", "url", scheme+listener.Addr().String(), "version", version())
	select {
	case <-served:
		return errors.Join(serveErr, server.Close())
	case <-ctx.Done():
	}

	logger.Info("stopping")
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	err := server.Shutdown(limited)
	if err != nil {
		logger.Warn("closing the connections of unfinished requests", "waited", shutdownTimeout)
		err = server.Close()
	}
	<-served
	return err
}
