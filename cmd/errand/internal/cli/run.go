package cli

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

type runOptions struct {
	options
	source       source
	earlier      string
	conversation string
	labels       labelFlag
	compact      bool
	keepWaiting  bool
	each         string
	waiting      []errand.Pending // in the run that it continues
}

func runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run FILE [PROMPT]",
		Short: "Run the agent of a file on a prompt",
		Long: `Run the agent of a YAML or Markdown file. Without PROMPT, or with "-", the prompt is read
from standard input. The answer goes to standard output, and progress to standard error.

On a terminal, approvals are asked as they come up. Otherwise the run suspends, and the
command that resumes it is printed.

With --each, the agent answers each item of a file by itself, many at once, and a line of JSON
is printed for each. An item is a line of text, a line of JSON, or a row of a .csv or .tsv file
with a header.`,
		Example:           "  errand run agents.yaml \"Which invoices are overdue?\"\n  git diff | errand run review.md --json",
		Args:              arguments(1, 2),
		ValidArgsFunction: completeAgentFile,
		Annotations:       reporting,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args[0], args[1:]) },
	}
	o.bind(cmd)
	o.source.bind(cmd)
	o.engine.bind(cmd, "have the workers of `ENGINE` run it: temporal, dbos or prefect")
	cmd.Flags().StringVar(&o.earlier, "continue", "",
		"start from the history of `RUN`, which ends it if it could be resumed")
	cmd.Flags().StringVar(&o.conversation, "conversation", "",
		"make the run the next turn of the conversation `ID`, or else its first")
	cmd.Flags().Var(&o.labels, "label", "give the run the label `KEY=VALUE`, which later turns inherit (repeatable)")
	cmd.Flags().BoolVar(&o.compact, "compact", false, "compact the history of earlier turns before the first request")
	cmd.Flags().BoolVar(&o.keepWaiting, "keep-waiting", false,
		"take over the calls that wait in the turn before, and do not deny them")
	cmd.Flags().StringVar(&o.each, "each", "", "run the agent on each item of the file `ITEMS`, or of standard input for -")
	cmd.MarkFlagsMutuallyExclusive("continue", "conversation", "each")
	refuseEmpty(cmd, "continue", "conversation", "each")
	_ = cmd.RegisterFlagCompletionFunc("continue", o.completeRun(journal.Filter{})) // it was just added
	return cmd
}

func (o *runOptions) run(ctx context.Context, file string, prompt []string) (err error) {
	o.source.file = file
	if err := o.engine.refuseWorkerFlags(&o.source); err != nil {
		return err
	}
	for key := range o.labels {
		if strings.HasPrefix(key, "errand.") {
			return misuse("--label %s: labels that begin with \"errand.\" are errand's own", key)
		}
	}
	in := errand.Input{Conversation: o.conversation, Compact: o.compact, KeepWaiting: o.keepWaiting}
	if err := o.findEarlier(ctx, &in); err != nil {
		return err
	}
	agent, err := o.source.load()
	if err != nil {
		return err
	}
	in.Labels, err = o.source.labels()
	if err != nil {
		return err
	}
	maps.Copy(in.Labels, o.labels)
	if o.engine.chosen() {
		in.Labels[machine.LabelEngine] = string(o.engine)
	}
	if err := o.readInput(&in, prompt); err != nil {
		return err
	}
	s, err := o.openStore(ctx, true)
	if err != nil {
		return err
	}
	defer s.Close()
	d := o.newDriver(watchSignals(ctx), o.source.runner(agent, s))
	if o.keepWaiting {
		d.kept = o.waiting
	}
	return o.conclude(o.engine.drive(d, func(ctx context.Context) (*errand.Run, error) {
		defer func() { in.Each = nil }() // the run has its own copy
		return d.runner.Start(ctx, in)
	}))
}

func (o *runOptions) readInput(in *errand.Input, prompt []string) (err error) {
	switch {
	case o.each != "" && len(prompt) > 0:
		return misuse("with --each the items are the prompts: put what they have in common in the agent's instructions")
	case o.each != "":
		saveMemory()
		in.Each, err = readItems(o.each)
		return err
	}
	in.Prompt, err = readPrompt(prompt)
	if err == nil && strings.TrimSpace(in.Prompt) == "" && o.earlier == "" {
		return misuse("there is no prompt: give one after the file, or on standard input")
	}
	return err
}

// findEarlier looks up the run that the flags say to continue. It makes no store, since the agent file may yet
// be refused.
func (o *runOptions) findEarlier(ctx context.Context, in *errand.Input) error {
	if o.earlier == "" && o.conversation == "" {
		return nil
	}
	s, err := o.openStore(ctx, false)
	if err != nil {
		return err
	}
	defer s.Close()
	if o.conversation != "" {
		if in.Conversation, err = wholeConversationID(ctx, s, o.conversation, toChange); err != nil {
			return err
		}
		latest, err := s.List(ctx, journal.Filter{Conversation: in.Conversation, Limit: 1})
		if err != nil || len(latest) == 0 {
			return storeFailure(err)
		}
		o.waiting = latest[0].Pending
		return o.inherit(latest[0].Run, latest[0].Labels)
	}
	if o.earlier, err = wholeRunID(ctx, s, o.earlier); err != nil {
		return err
	}
	in.Continue, err = loadRun(ctx, s, o.earlier)
	if err != nil {
		return err
	}
	o.waiting = in.Continue.Pending
	return o.inherit(o.earlier, in.Continue.Labels)
}

// inherit takes the root and the model of the run that is continued, unless flags give them.
func (o *runOptions) inherit(run string, labels map[string]string) error {
	if model := labels[labelModel]; model != "" && o.engine.chosen() {
		return misuse("run %s was on the model %s, and on %s it would go to the worker's", run, model, o.engine)
	}
	o.source.root = cmp.Or(o.source.root, labels[labelRoot])
	o.source.model = cmp.Or(o.source.model, labels[labelModel])
	return nil
}

const maxPrompt = 16 << 20

// readPrompt returns the argument, if there is one, or else standard input.
func readPrompt(args []string) (string, error) {
	if len(args) > 0 && args[0] != "-" {
		return args[0], checkPrompt(args[0])
	}
	if len(args) == 0 && view.IsTerminal(os.Stdin) {
		return "", nil
	}
	text := transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, maxPrompt+1))
	switch {
	case err != nil:
		return "", misuse("reading the prompt: %w", err)
	case len(data) > maxPrompt:
		return "", misuse("the prompt on standard input is over the limit of %d MiB", maxPrompt>>20)
	}
	return strings.TrimRight(string(data), "\r\n"), checkPrompt(string(data))
}

func checkPrompt(prompt string) error {
	number := 0
	for line := range strings.Lines(prompt) {
		number++
		if !utf8.ValidString(line) {
			return misuse("line %d of the prompt is not UTF-8 text: convert it, as with iconv -f WINDOWS-1252 -t UTF-8", number)
		}
	}
	return nil
}
