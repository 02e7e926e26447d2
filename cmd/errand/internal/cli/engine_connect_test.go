package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"go.temporal.io/api/serviceerror"
)

func TestAnEngineLogsItsFailuresButNotThatItWasStopped(t *testing.T) {
	var out strings.Builder
	logger := slog.New(warningsOnly{slog.NewTextHandler(&out, nil)}).With("queue", "q")
	logger.Error("stopped", "key", "", "error", fmt.Errorf("dequeuing: %w", context.Canceled))
	logger.Warn("stopped", "Error", serviceerror.NewCanceled("context canceled"))
	logger.Warn("stopped", "Error", errors.New("worker stopping"))
	logger.Error("broken", "key", "", "error", io.EOF)
	if got := out.String(); strings.Contains(got, "stopped") || !strings.Contains(got, "broken") {
		t.Errorf("got %q; want only the failure", got)
	}
}
