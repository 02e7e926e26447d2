package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	rundriver "github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
)

const chatHelp = `/compact      compact the history before the next request
/tasks        list the subagents' tasks
/grants       list what "always" has granted
/withdraw ID  end one of the grants
/cost         show what the conversation has spent
/resume       go on with a turn that waits or has stopped
/new          start afresh, in a new conversation
/exit         leave, as Ctrl-D does

Enter sends a message, which steers the agent if it is at work. Alt-Enter, or \ and Enter, begins a new line.
Up and Down bring back earlier messages. Ctrl-C stops the turn.
`

// errExit is what the command /exit returns.
var errExit = errors.New("the person has left")

// slashCommand matches a command with its argument, but no message that begins with a path such as /etc/hosts.
var slashCommand = regexp.MustCompile(`^/([a-z]+)(?: +(\S+))?$`)

func isCommand(line string) bool { return slashCommand.MatchString(strings.TrimSpace(line)) }

// take returns the turn that a line begins, or carries out its command. working is the run that is at work, if any.
func (s *session) take(line string, working *errand.Run) (*turn, error) {
	match := slashCommand.FindStringSubmatch(strings.TrimSpace(line))
	if match == nil {
		return s.nextTurn(line)
	}
	ctx, name, argument := s.signals.any, match[1], match[2]
	switch {
	case (name == "withdraw") != (argument != ""):
		return nil, misuse("there is no command %q: see /help", strings.TrimSpace(line))
	case name == "resume":
		return s.resumedTurn()
	case name == "exit", name == "quit":
		return nil, errExit
	case name == "help":
		fmt.Fprint(s.out, chatHelp)
	case name == "new", name == "clear":
		if turns, _ := s.turns(1); len(turns) > 0 { // it is only advice
			notef("To go back: %s", s.command())
		}
		s.id, s.compact = rundriver.RandomID(), false
		notef("This is a new conversation, with no history and no grants.")
	case name == "compact":
		s.compact = working == nil || working.Compact(ctx, journal.Root) != nil
		notef("The history will be compacted before the next request.")
	case name == "tasks":
		return nil, s.listTasks(ctx)
	case name == "grants":
		return nil, s.listGrants(ctx)
	case name == "withdraw":
		return nil, withdraw(ctx, &s.runner, s.id, argument)
	case name == "cost":
		turns, err := s.turns(0)
		notef("Turns: %d. Spent: %s.", len(turns), view.Spending(spentBy(turns)))
		return nil, err
	default:
		return nil, misuse("there is no command /%s: see /help", name)
	}
	return nil, nil
}

func (s *session) listGrants(ctx context.Context) error {
	grants, err := s.runner.Grants(ctx, s.id)
	if err != nil && !errors.Is(err, journal.ErrNotFound) { // as it is before the first turn
		return err
	}
	return printGrants(s.out, grants)
}

// recentTurns is how far back a chat looks for tasks, and for messages to bring back.
const recentTurns = 50

func (s *session) listTasks(ctx context.Context) error {
	turns, err := s.turns(recentTurns)
	if err != nil {
		return err
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TURN\tTASK\tAGENT\tSTATUS\tDESCRIPTION")
	listed := 0
	for _, turn := range slices.Backward(turns) {
		state, _, err := rundriver.Load(ctx, s.store, turn.Run)
		if err != nil {
			return storeFailure(err)
		}
		for _, t := range state.Tasks() {
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", turn.Turn, view.Line(t.ID), view.Line(t.Path), t.Status,
				view.Brief(t.Description, 60))
			listed++
		}
	}
	if listed == 0 {
		notef("No task has been delegated.")
		return nil
	}
	_ = table.Flush() // to memory
	_, err = fmt.Fprint(s.out, text.String())
	return err
}
