package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

// A served agent has the tools of [NewServer].
type served struct {
	ServerOptions
	runner *errand.Runner
	name   string
}

func (s served) answerTool() string { return s.name + "_answer" }

// A ticket is a run's id, a dot and a secret. The id alone would not do, since it also
// reaches logs, traces and other servers. The run has the secret's hash as a label.
const (
	labelTicket = "errand.ticket"
	metaTicket  = "errand/ticket" // where a result has it
)

func hash(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

type runArgs struct {
	Prompt string `json:"prompt" jsonschema:"the whole task, with all that the agent needs to know"`
}

func (s served) run(ctx context.Context, req *sdk.CallToolRequest, in runArgs) (*sdk.CallToolResult, any, error) {
	if strings.TrimSpace(in.Prompt) == "" {
		return nil, nil, errors.New("the prompt is empty")
	}
	secret, labels := rand.Text(), map[string]string{}
	maps.Copy(labels, s.Labels)
	labels[labelTicket] = hash(secret)
	// The run outlives a call that returns a ticket, but not one that is cancelled.
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	w := s.newWait(req)
	run, err := s.runner.Start(running, errand.Input{Prompt: in.Prompt, Labels: labels})
	if err != nil {
		s.log(running, "a run for an MCP client could not start", "", err)
		cancel()
		return s.reply(&errand.Result{Status: journal.Failed}, err, ""), nil, nil
	}
	if s.OnStart != nil {
		s.OnStart(run)
	}
	res, err := w.await(ctx, run.ID, func() (*errand.Result, error) {
		defer cancel()
		res, err := run.Wait()
		if err != nil && !isSuspension(err) {
			s.log(running, "a run for an MCP client gave no answer", res.Run, err)
		}
		return res, err
	})
	return s.reply(res, err, run.ID+"."+secret), nil, nil
}

type answerArgs struct {
	Ticket string `json:"ticket" jsonschema:"as the earlier call gave it"`
}

func (s served) answer(ctx context.Context, req *sdk.CallToolRequest, in answerArgs) (*sdk.CallToolResult, any, error) {
	id, secret, _ := strings.Cut(in.Ticket, ".")
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	w := s.newWait(req)
	run, err := s.attach(watching, id, secret)
	if err == nil {
		var res *errand.Result
		res, err = w.await(ctx, id, run.Wait)
		if err == nil || isSuspension(err) || errors.Is(err, errAtWork) ||
			errors.Is(err, errand.ErrLeft) || res.Failure != nil {
			return s.reply(res, err, in.Ticket), nil, nil
		}
	}
	if errors.Is(err, errTakenOver) {
		return nil, nil, err
	}
	if errors.Is(err, journal.ErrNotFound) {
		return nil, nil, errors.New("no run has this ticket: it is mistyped, or its run was removed")
	}
	s.log(ctx, "a run could not be read for an MCP client", id, err)
	return nil, nil, errors.New("the run could not be read just now: try again")
}

// A ticket opens one run. Later turns hold somebody else's words.
var errTakenOver = errors.New("this run will give no answer: somebody went on with its conversation, where the calls " +
	"that waited may still run or have run. Asking again could repeat them")

// attach answers alike for a run that is not there and one that the secret does not open.
func (s served) attach(ctx context.Context, id, secret string) (*errand.Run, error) {
	found, err := s.runner.Store.List(ctx, journal.Filter{
		ID: id, Labels: map[string]string{labelTicket: hash(secret)}, Limit: 1,
	})
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, journal.ErrNotFound)
	}
	if found[0].Next != "" {
		return nil, errTakenOver
	}
	return s.runner.Attach(ctx, id)
}

func isSuspension(err error) bool { return errors.As(err, new(*errand.Suspended)) }

func (s served) log(ctx context.Context, message, run string, err error) {
	if ctx.Err() == nil {
		cmp.Or(s.runner.Logger, slog.Default()).ErrorContext(ctx, message, "run", run, "error", err)
	}
}

// reply returns what a client may know of a run, given what waiting for it returned.
func (s served) reply(res *errand.Result, err error, ticket string) *sdk.CallToolResult {
	text, meta := res.Output, sdk.Meta{"errand/run": res.Run, "errand/status": res.Status}
	switch {
	case err == nil && res.Partial:
		text += "\n\n[This answer is partial: the agent reached its limit.]"
	case err == nil:
	case res.Resumable && s.runner.Store != nil:
		meta[metaTicket] = ticket
		text = fmt.Sprintf(
			"There is no answer yet: run %s %s. To fetch the answer later, call %s with ticket %q. Calling %s again would start another run.",
			res.Run, holdUp(res, err), s.answerTool(), ticket, s.name)
	case res.Failure != nil:
		text = "The agent gave no answer: " + res.Failure.Public
	case res.Resumable:
		text = "There is no answer: the run " + holdUp(res, err) + ", and this server cannot resume it."
	default:
		text = "The agent could not be run."
	}
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: err != nil, Meta: meta}
}

// holdUp says why a run that can be resumed is not going on.
func holdUp(res *errand.Result, err error) string {
	switch suspended, ok := errors.AsType[*errand.Suspended](err); {
	case errors.Is(err, errAtWork):
		return "is still at work"
	case res.Failure != nil:
		return "has stopped (" + res.Failure.Public + ") and waits to be resumed"
	case !ok || len(suspended.Pending) == 0:
		return "waits to be resumed"
	case suspended.Kind() == journal.NeedsApproval:
		return "is suspended for a person's approval"
	case suspended.Kind() == journal.NeedsAnswer:
		return "is suspended for a person's answer"
	}
	return "is suspended for a result from outside"
}
