package thread

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui/internal/public"
)

// contextMark separates a prompt from the context that its client gave.
const contextMark = "\n\nContext from my application:\n"

// prompt returns what the user said to start a run.
func prompt(root *journal.TaskStart) (string, []chat.File) {
	if len(root.Messages) == 0 { // it only took over calls
		return "", nil
	}
	m := root.Messages[len(root.Messages)-1]
	text, _, _ := strings.Cut(m.Text(), contextMark)
	return text, public.Files(m)
}

// next starts the turn that follows the newest. seen says whether the client has that one.
func (t *thread) next(ctx context.Context, req *public.Request, news int, seen bool) (*Turn, error) {
	turn, err := t.start(ctx, req, news, len(t.chain))
	if err == nil && req.Whole && seen && len(t.chain) > 0 && (t.newest().Resumable || lacksResults(req.Has)) {
		turn.runs = slices.Insert(turn.runs, 0, *t.newest()) // to close the calls that the client has open
	}
	return turn, err
}

func lacksResults(has public.Has) bool {
	for call := range has.Calls {
		if !has.Results[call] {
			return true
		}
	}
	return false
}

// start starts a run on the messages from req.Said[news], after the first keep runs of the chain.
func (t *thread) start(ctx context.Context, req *public.Request, news, keep int) (*Turn, error) {
	in, err := t.input(ctx, req, news)
	if err != nil {
		return nil, err
	}
	if keep > 0 && t.chain[keep-1].Next != "" { // only the turns that would go know what became of its calls
		return nil, errShared
	}
	// The id follows from the newest run, so two requests cannot both continue it.
	in.ID = digest(t.key)
	if len(t.chain) > 0 {
		in.ID = digest(t.key, t.newest().Run)
		in.KeepWaiting, err = t.close(ctx, req, keep < len(t.chain))
		if err != nil {
			return nil, err
		}
	}
	if keep > 0 {
		previous, err := t.runner.Attach(ctx, t.chain[keep-1].Run)
		if err == nil {
			in.Continue, err = previous.Snapshot(ctx)
		}
		if err != nil {
			return nil, err
		}
		in.Labels = machine.InheritLabels(in.Continue.Labels, in.Labels)
	} else {
		in.History = words(req.Said[:news])
	}
	runner, err := t.runnerFor(in.Labels)
	if err != nil {
		return nil, err
	}
	run, err := runner.Start(context.WithoutCancel(ctx), in)
	if in.KeepWaiting && errors.Is(err, errand.ErrRefused) { // a decision, or this request's twin, came in between
		if err := t.outwait(ctx); err != nil {
			return nil, err
		}
		run, err = runner.Start(context.WithoutCancel(ctx), in)
	}
	if errors.Is(err, errand.ErrRefused) || errors.Is(err, journal.ErrNotFound) {
		return nil, errBusy
	} else if err != nil {
		return nil, err
	}
	t.hold(run)
	started, err := t.runner.Store.Get(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	started.Seq = 0 // all of it is news
	turn := t.turn(ctx, []journal.Summary{started}, req.Has)
	turn.run = run
	return turn, nil
}

var errBusy = public.Refuse(http.StatusConflict, "another message reached this thread first: send this one again")

// input joins a client's new messages into one prompt.
func (t *thread) input(ctx context.Context, req *public.Request, news int) (in errand.Input, err error) {
	last := req.Said[len(req.Said)-1]
	id := cmp.Or(last.ID, rand.Text())
	if err := cmp.Or(last.Unfit, checkID("message", id)); err != nil {
		return in, err
	}
	var texts []string
	for _, said := range req.Said[news:] {
		if said.Unfit == nil { // one that was refused earlier stays in the client's history
			texts = append(texts, said.Text)
			in.Files = append(in.Files, said.Files...)
		}
	}
	in.Prompt = strings.Join(texts, "\n\n")
	if strings.TrimSpace(in.Prompt) == "" && len(in.Files) == 0 {
		return in, public.Bad("the message is empty")
	}
	if req.Context != "" {
		in.Prompt += contextMark + req.Context
	}
	in.Labels = map[string]string{}
	maps.Copy(in.Labels, t.options.Labels)
	maps.Copy(in.Labels, map[string]string{labelKey: t.key, LabelCaller: t.caller, labelThread: t.id, labelMessage: id})
	if len(req.Tools) > 0 {
		in.Labels[labelTools], err = t.toolsLabel(ctx, req.Tools)
	}
	return in, err
}

// words returns a client's messages as the history of a thread that the server does not have.
func words(messages []public.Said) (history []chat.Message) {
	for _, said := range messages {
		if said.User && said.Unfit == nil {
			history = append(history, chat.UserMessage(said.Text, said.Files...))
		} else if !said.User && said.Text != "" && len(history) > 0 {
			history = append(history, chat.Message{Role: chat.Assistant, Parts: []chat.Part{chat.TextPart(said.Text)}})
		}
	}
	return history
}
