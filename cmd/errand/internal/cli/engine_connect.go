package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	dbossdk "github.com/dbos-inc/dbos-transact-golang/dbos"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/engine/dbos"
	"github.com/errand-go/errand/engine/prefect"
	"github.com/errand-go/errand/engine/temporal"
)

func connectTemporal(ctx context.Context, _, agent string, logger *slog.Logger) (*engine, error) {
	settings, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, err
	}
	settings.Logger = log.NewStructuredLogger(logger)
	c, err := client.DialContext(ctx, settings)
	if err != nil {
		return nil, err
	}
	return &engine{
		client: func(r *errand.Runner) *errand.Runner { return temporal.NewRunner(c, queueName(agent), r) },
		serve: func(ctx context.Context, r *errand.Runner) error {
			w := worker.New(c, queueName(agent), temporal.WorkerOptions())
			if err := temporal.Register(ctx, w, c, r, nil); err != nil {
				return err
			}
			stop := make(chan any)
			defer context.AfterFunc(ctx, func() { close(stop) })()
			return w.Run(stop)
		},
		close: c.Close,
	}, nil
}

func connectDBOS(ctx context.Context, url, agent string, logger *slog.Logger) (*engine, error) {
	// The version is fixed, so that a new binary recovers the workflows of an old one.
	app := strings.ToLower(queueName(agent))
	config := dbossdk.Config{
		AppName: app, ApplicationVersion: app, DatabaseURL: url, Logger: logger, SystemDBStartupTimeout: 20 * time.Second,
	}
	c, err := dbossdk.NewContext(context.WithoutCancel(ctx), config)
	// Processes that first use a database together race to make DBOS's tables, and the losers fail.
	for tries := 1; tries < 10 && err != nil && strings.Contains(err.Error(), "failed to run migrations"); tries++ {
		time.Sleep(time.Duration(tries) * 100 * time.Millisecond)
		c, err = dbossdk.NewContext(context.WithoutCancel(ctx), config)
	}
	if err != nil {
		return nil, err
	}
	shutdown := func() error { return dbossdk.Shutdown(c, 15*time.Second) }
	return &engine{
		client: func(r *errand.Runner) *errand.Runner { return dbos.NewRunner(c, r) },
		serve: func(ctx context.Context, r *errand.Runner) error {
			err := dbos.Register(c, r)
			if err == nil {
				err = dbossdk.Launch(c)
			}
			if err == nil {
				<-ctx.Done()
			}
			return errors.Join(err, shutdown())
		},
		close: func() { _ = shutdown() }, // nothing is at work
	}, nil
}

func connectPrefect(_ context.Context, url, _ string, _ *slog.Logger) (*engine, error) {
	c := &prefect.Client{URL: url, APIKey: os.Getenv("PREFECT_API_KEY"), BasicAuth: os.Getenv("PREFECT_API_AUTH_STRING")}
	return &engine{
		client: func(r *errand.Runner) *errand.Runner { return prefect.NewRunner(c, r) },
		serve:  func(ctx context.Context, r *errand.Runner) error { return prefect.Serve(ctx, c, r) },
		close:  func() {},
	}, nil
}

// warningsOnly keeps an SDK's account of its ordinary work out of the log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

// Handle drops two of DBOS's records: of an error that it also returns, and that connectDBOS retries or reports,
// and that it keeps only the text of a failed run's error, which is all that there is.
func (h warningsOnly) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "failed to create system database" ||
		strings.HasPrefix(record.Message, "workflow error type cannot be gob-encoded") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}

func (h warningsOnly) WithGroup(name string) slog.Handler {
	return warningsOnly{h.Handler.WithGroup(name)}
}

// queueName is that of the Temporal task queue and the DBOS application of an agent's workers.
func queueName(agent string) string { return "errand-" + agent }
