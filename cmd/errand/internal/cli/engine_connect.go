package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/errand-go/errand"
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

// Handle drops three kinds of record: of an error that DBOS also returns, that it keeps only the text of a
// failed run's error, which is all that there is, and of a request that was cancelled because the command is ending.
func (h warningsOnly) Handle(ctx context.Context, record slog.Record) error {
	if record.Message == "failed to create system database" ||
		strings.HasPrefix(record.Message, "workflow error type cannot be gob-encoded") || ofCancellation(record) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func ofCancellation(record slog.Record) bool {
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && isCancellation(err) {
			return true
		}
	}
	return false
}

// isCancellation also knows Temporal's two errors for it, of which one is not exported.
func isCancellation(err error) bool {
	_, cancelled := errors.AsType[*serviceerror.Canceled](err)
	return cancelled || errors.Is(err, context.Canceled) || err.Error() == "worker stopping"
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}

func (h warningsOnly) WithGroup(name string) slog.Handler {
	return warningsOnly{h.Handler.WithGroup(name)}
}

// queueName is that of the Temporal task queue and the DBOS application of an agent's workers.
func queueName(agent string) string { return "errand-" + agent }
