package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	rundriver "github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// labelChat marks the turns of this command, so that --latest finds no conversation of a server's users.
const labelChat = "errand.chat"

type chatOptions struct {
	runOptions
	latest bool
}

func chatCommand() *cobra.Command {
	var o chatOptions
	cmd := &cobra.Command{
		Use:   "chat FILE",
		Short: "Talk with the agent of a file",
		Long: `Hold a conversation with the agent of a YAML or Markdown file. What you type while it works
steers it, Ctrl-C stops the turn, and Ctrl-D leaves. /help lists the commands.

Without a terminal, each line of standard input is a turn, and each answer goes to standard output.`,
		Example:           "  errand chat agents.yaml\n  errand chat agents.yaml --latest",
		Args:              arguments(1, 1),
		ValidArgsFunction: completeAgentFile,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.chat(cmd.Context(), args[0]) },
	}
	o.bind(cmd)
	o.source.bind(cmd)
	o.engine.bind(cmd, "have the workers of `ENGINE` run the turns: temporal, dbos or prefect")
	cmd.Flags().StringVar(&o.conversation, "conversation", "", "go on with the conversation `ID`, or else begin it")
	cmd.Flags().BoolVar(&o.latest, "latest", false, "go on with the latest chat with this file in this root folder")
	cmd.Flags().Lookup("json").Usage = "take a message a line, and print a line of JSON for each turn"
	cmd.MarkFlagsMutuallyExclusive("conversation", "latest")
	refuseEmpty(cmd, "conversation")
	return cmd
}

// A session is one process's part in a conversation.
type session struct {
	*chatOptions
	signals *signals
	store   journal.Store
	runner  errand.Runner
	labels  map[string]string
	id      string    // of the conversation
	out     io.Writer // for what commands print
}

func (o *chatOptions) chat(ctx context.Context, file string) error {
	o.source.file = file
	if err := o.engine.refuseWorkerFlags(&o.source); err != nil {
		return err
	}
	if err := o.findLatest(ctx); err != nil {
		return err
	}
	in := errand.Input{Conversation: o.conversation}
	if err := o.findEarlier(ctx, &in); err != nil {
		return err
	}
	agent, err := o.source.load()
	if err != nil {
		return err
	}
	labels, err := o.source.labels()
	if err != nil {
		return err
	}
	labels[labelChat] = "true"
	if o.engine.chosen() {
		labels[machine.LabelEngine] = string(o.engine)
	}
	store, err := o.openStore(ctx, true)
	if err != nil {
		return err
	}
	defer store.Close()
	s := &session{
		chatOptions: o, signals: watchSignals(ctx), store: store, runner: *o.source.runner(agent, store), labels: labels,
		id: cmp.Or(in.Conversation, rundriver.RandomID()), out: os.Stderr,
	}
	if !o.engine.chosen() {
		defer holdToolsets(s.signals.any, agent)()
		if err := agent.Check(s.signals.any); err != nil { // before anybody has typed a message
			return cmp.Or(context.Cause(s.signals.any), err)
		}
	}
	if view.CanChat(os.Stdin, os.Stdout) && !o.json {
		err = s.onTerminal()
	} else {
		err = s.byLines()
	}
	if turns, _ := s.turns(1); len(turns) > 0 { // it is only advice
		notef("To go on: %s", s.command())
	}
	return err
}

func (o *chatOptions) findLatest(ctx context.Context) error {
	if !o.latest {
		return nil
	}
	labels, err := o.source.labels()
	if err != nil {
		return err
	}
	s, err := o.openStore(ctx, false)
	if err != nil {
		return err
	}
	defer s.Close()
	here := map[string]string{labelChat: "true", labelFile: labels[labelFile], labelRoot: labels[labelRoot]}
	runs, err := s.List(ctx, journal.Filter{Labels: here, Limit: 1})
	if err != nil {
		return storeFailure(err)
	} else if len(runs) == 0 {
		return misuse("there is no earlier chat with %s in %s", o.source.file, labels[labelRoot])
	}
	o.conversation = runs[0].Conversation
	return nil
}

// holdToolsets keeps a tree's MCP servers, and what they remember, from one turn to the next.
func holdToolsets(ctx context.Context, a *errand.Agent) (release func()) {
	var releases []func()
	for _, set := range a.Toolsets {
		if _, release, err := set.Open(ctx); err == nil && release != nil { // a check or a run reports the error
			releases = append(releases, release)
		}
	}
	for _, sub := range a.Subagents {
		releases = append(releases, holdToolsets(ctx, sub.Agent))
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

// command returns the one that goes on with the conversation.
func (s *session) command() string {
	command := "errand chat " + shellWord(s.source.file) + " --conversation " + shellWord(s.id)
	if s.options.store != "" {
		command += " --store " + shellWord(withoutPassword(s.options.store))
	}
	if s.engine.chosen() {
		command += " --engine " + string(s.engine)
	}
	return command
}

// turns returns the conversation's latest turns, newest first, or with a limit of zero all.
func (s *session) turns(limit int) ([]journal.Summary, error) {
	turns, err := s.store.List(context.WithoutCancel(s.signals.any), journal.Filter{Conversation: s.id, Limit: limit})
	return turns, storeFailure(err)
}

func spentBy(turns []journal.Summary) (spent chat.Usage) {
	for _, turn := range turns {
		spent.Add(turn.Usage)
	}
	return spent
}

// A turn is a run that is about to be started or resumed.
type turn struct {
	begin   func(context.Context, *errand.Runner) (*errand.Run, error)
	message string           // with which it begins, if it is new
	resumes *journal.Summary // nil if it is new
	kept    []errand.Pending // the calls that have been put off, and are not asked about again
}

// nextTurn returns the turn for a message. Calls that wait go on waiting.
func (s *session) nextTurn(message string) (*turn, error) {
	if err := checkPrompt(message); err != nil {
		return nil, err
	}
	latest, err := s.turns(1)
	if err != nil {
		return nil, err
	}
	in := errand.Input{Prompt: message, Conversation: s.id, Labels: maps.Clone(s.labels), Compact: s.compact}
	t := &turn{message: message, begin: func(ctx context.Context, r *errand.Runner) (*errand.Run, error) {
		if len(latest) > 0 {
			if err := outwaitOwner(ctx, s.store, &latest[0]); err != nil {
				return nil, err
			}
		}
		return r.Start(ctx, in)
	}}
	if len(latest) > 0 && len(latest[0].Pending) > 0 {
		in.KeepWaiting, t.kept = true, latest[0].Pending
	}
	s.compact = false
	return t, nil
}

// resumedTurn returns the latest turn, to go on with after some decisions.
func (s *session) resumedTurn(decisions ...errand.Decision) (*turn, error) {
	latest, err := s.turns(1)
	if err != nil {
		return nil, err
	} else if len(latest) == 0 || !latest[0].Resumable {
		return nil, misuse("the last turn has ended, so there is nothing to resume")
	}
	return &turn{resumes: &latest[0], begin: func(ctx context.Context, r *errand.Runner) (*errand.Run, error) {
		if err := outwaitOwner(ctx, s.store, &latest[0]); err != nil {
			return nil, err
		}
		return r.Reopen(ctx, latest[0].Run, decisions...)
	}}, nil
}

func (t *turn) keeps(p errand.Pending) bool {
	return slices.ContainsFunc(t.kept, func(kept errand.Pending) bool { return kept.ID == p.ID })
}

// drive sees a turn through. started, which may be nil, is given its run.
func (s *session) drive(d *driver, t *turn, started func(*errand.Run)) (*errand.Result, error) {
	d.seen, d.kept = 0, t.kept
	if t.resumes != nil {
		d.seen = t.resumes.Seq
	}
	base := d.runner
	defer func() { d.runner = base }()
	d.runner = new(*base) // which telemetry and an engine change
	return s.engine.drive(d, func(ctx context.Context) (*errand.Run, error) {
		run, err := t.begin(ctx, d.runner)
		if err == nil && started != nil {
			started(run)
		}
		return run, err
	})
}

// byLines takes a message a line. It returns the first failure, or else the suspension of the last turn.
func (s *session) byLines() error {
	d := s.newDriver(s.signals, &s.runner)
	input := d.progress.(*view.Progress)
	var failure, last error
	for {
		line, err := input.ReadLine(s.signals.any)
		switch {
		case errors.Is(err, io.EOF):
			return cmp.Or(failure, last)
		case s.signals.any.Err() != nil:
			return reported{context.Cause(s.signals.any)}
		case err != nil:
			return misuse("reading a message of up to %d MiB: %w", view.MaxMessage>>20, err)
		case strings.TrimSpace(line) == "":
			continue
		}
		t, err := s.take(line, nil)
		switch {
		case errors.Is(err, errExit):
			return cmp.Or(failure, last)
		case err != nil:
			return err
		case t == nil:
			continue
		}
		res, err := s.drive(d, t, nil)
		last = s.conclude(res, err)
		if res == nil || s.signals.any.Err() != nil {
			return last
		}
		if kindOf(last) != kindSuspended {
			failure = cmp.Or(failure, last)
		}
	}
}
