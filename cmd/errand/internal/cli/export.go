package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
	"github.com/errand-go/errand/ui"
)

func exportCommand() *cobra.Command {
	var o options
	var patterns patternFlag
	cmd := &cobra.Command{
		Use:   "export RUN",
		Short: "Write a run's recording, to replay or drill anywhere",
		Long: `Write the recording of a run, with the earlier turns of its conversation, to standard output.
It holds real prompts, results and errors. --redact masks text in a way that still replays.`,
		Example:           `  errand export 5f3a9c1e --redact '[\w.+-]+@[\w.-]+\w' > testdata/refund.json`,
		Args:              arguments(1, 1),
		ValidArgsFunction: o.completeRun(journal.Filter{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.export(cmd.Context(), args[0], patterns)
		},
	}
	o.bindStore(cmd)
	cmd.Flags().Var(&patterns, "redact", "mask what `REGEXP` matches, or its first group (repeatable)")
	return cmd
}

// A patternFlag collects regular expressions.
type patternFlag []*regexp.Regexp

func (*patternFlag) Type() string   { return "regexp" }
func (*patternFlag) String() string { return "" }

func (p *patternFlag) Set(text string) error {
	if text == "" { // as an unset shell variable gives it
		return errors.New("it is empty")
	}
	pattern, err := regexp.Compile(text)
	*p = append(*p, pattern)
	return err
}

func (o *options) export(ctx context.Context, id string, patterns patternFlag) error {
	s, err := o.openStore(ctx, false)
	if err != nil {
		return err
	}
	defer s.Close()
	rec, err := storedRecording(ctx, s, id)
	if err != nil {
		return err
	}
	for _, pattern := range patterns {
		if redacted, err := rec.Redact(pattern); err == nil && !redacted.Redacted() {
			notef("warning: nothing matches --redact %s", view.Line(pattern.String()))
		}
	}
	if len(patterns) == 0 {
		notef("The recording holds real prompts, results and errors. --redact masks text.")
	} else if rec, err = rec.Redact(patterns...); err != nil {
		return misuse("--redact: %w", err)
	}
	if !view.IsTerminal(os.Stdout) {
		_, err = rec.WriteTo(os.Stdout)
		return err
	}
	var text strings.Builder
	if _, err := rec.WriteTo(&text); err != nil {
		return err
	}
	_, err = os.Stdout.WriteString(view.JSON(text.String()))
	return err
}

func storedRecording(ctx context.Context, s journal.Store, given string) (*replay.Recording, error) {
	id, err := wholeRunID(ctx, s, given)
	if err != nil {
		return nil, err
	}
	rec, err := replay.Export(ctx, s, id)
	return rec, storeFailure(err)
}

// recordings finds the recordings that a command is given, and the agents to play them against.
type recordings struct {
	options
	source source
	opened store // once a run has been named
	agents map[source]*errand.Agent
}

func (r *recordings) bind(cmd *cobra.Command) {
	r.options.bind(cmd)
	r.source.bindAgent(cmd)
	cmd.Flags().StringVar(&r.source.file, "file", "", "the agent `FILE` (default: the one that the run was started from)")
	cmd.Flags().Lookup("root").Usage = "the `DIR` of the built-in file tools (default: the run's, if it is still there)"
	refuseEmpty(cmd, "file", "model")
	runs := r.completeRun(journal.Filter{})
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ids, _ := runs(cmd, args, prefix)
		return ids, cobra.ShellCompDirectiveDefault
	}
}

func (r *recordings) close() {
	if r.opened != nil {
		_ = r.opened.Close() // it was only read
	}
}

// find returns the recording in a file or, if there is no such file, that of a stored run.
func (r *recordings) find(ctx context.Context, name string) (rec *replay.Recording, err error) {
	rec, err = replay.ReadFile(name)
	if err == nil {
		return rec, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, misuse("%w", err)
	}
	if r.opened == nil {
		if r.opened, err = r.openStore(ctx, false); err != nil {
			return nil, err
		}
	}
	rec, err = storedRecording(ctx, r.opened, name)
	if errors.Is(err, journal.ErrNotFound) {
		return nil, misuse("%s is no file, and %w", name, err)
	}
	return rec, err
}

// agent returns today's agent for a recording.
func (r *recordings) agent(rec *replay.Recording) (*errand.Agent, error) {
	s, run := r.source, rec.Start()
	s.recall(run.Labels)
	if _, err := os.Stat(s.root); err != nil && r.source.root == "" { // it was recorded on another machine
		s.root = ""
	}
	switch _, err := os.Stat(s.file); {
	case s.file == "":
		return nil, misuse("run %s was not started from an agent file: use its own program, or give --file", run.ID)
	case err != nil && r.source.file == "":
		return nil, misuse("run %s was started from %s, which is not here: give --file", run.ID, s.file)
	}
	if r.agents[s] == nil {
		agent, err := s.load()
		if err != nil {
			return nil, err
		}
		if r.agents == nil {
			r.agents = map[source]*errand.Agent{}
		}
		r.agents[s] = agent
	}
	return ui.WithClientTools(&errand.Runner{Agent: r.agents[s]}, run.Labels).Agent, nil
}

// unplayable marks the error for a recording that cannot be replayed as one of usage.
func unplayable(err error) error {
	if errors.Is(err, replay.ErrFormat1) || errors.Is(err, journal.ErrDamaged) {
		return misuse("%w", err)
	}
	return err
}
