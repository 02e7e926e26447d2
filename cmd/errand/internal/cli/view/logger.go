package view

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/errand-go/errand/internal/driver"
)

// Logger returns a logger for a server's log. Its lines have no time, and its values are quoted where they need it.
func Logger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
		if len(groups) == 0 && a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}

// Warnings returns a logger that writes in words, beside a run's progress.
// It leaves out a subagent's failure, which the progress shows.
func Warnings(w io.Writer) *slog.Logger { return slog.New(warnings{out: w}) }

type warnings struct {
	out   io.Writer
	attrs []slog.Attr
}

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warnings{w.out, slices.Concat(w.attrs, attrs)}
}

func (w warnings) WithGroup(string) slog.Handler { return w }

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	if record.Message == driver.SubagentFailed {
		return nil
	}
	text := "warning: " + record.Message
	var details []string
	for _, a := range slices.AppendSeq(slices.Clone(w.attrs), record.Attrs) {
		if a.Key == "error" {
			text += ": " + a.Value.String()
		} else {
			details = append(details, a.Key+" "+a.Value.String())
		}
	}
	if details != nil {
		text += " (" + strings.Join(details, ", ") + ")"
	}
	_, err := fmt.Fprintln(w.out, Line(text))
	return err
}
