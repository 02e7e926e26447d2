package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
)

func TestAnEngineLogsItsFailuresButNotThatItWasStopped(t *testing.T) {
	var out strings.Builder
	logger := slog.New(warningsOnly{slog.NewTextHandler(&out, nil)}).With("queue", "q")
	logger.Error("stopped", "key", "", "error", fmt.Errorf("dequeuing: %w", context.Canceled))
	logger.Error("broken", "key", "", "error", io.EOF)
	if got := out.String(); strings.Contains(got, "stopped") || !strings.Contains(got, "broken") {
		t.Errorf("got %q; want only the failure", got)
	}
}
