package thread

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui/internal/public"
)

// The labels of a thread's runs.
const (
	labelKey      = "errand.thread_key" // a digest of scope, caller and thread
	labelCaller   = "errand.caller"
	labelThread   = "errand.thread"
	labelMessage  = "errand.message"  // the client's id of the prompt
	labelPrevious = "errand.previous" // the run that it continues
	labelTools    = "errand.client_tools"
)

// contextMark separates a prompt from the context that its client gave.
const contextMark = "\n\nContext from my application:\n"

// A thread is one conversation of one caller, as it stood when it was loaded.
type thread struct {
	*Service
	caller, id, key string
	// chain has its runs, oldest first, without those that a redo has replaced.
	chain []journal.Summary
}

func digest(texts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}

func checkID(what, id string) error {
	if id == "" || len(id) > 256 || strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return public.Bad("the id of a %s must be from 1 to 256 bytes of printable text", what)
	}
	return nil
}

func (s *Service) load(ctx context.Context, caller, id string) (*thread, error) {
	if err := checkID("thread", id); err != nil {
		return nil, err
	}
	t := &thread{Service: s, caller: caller, id: id, key: digest(s.options.Scope, caller, id)}
	runs, err := s.runner.Store.List(ctx, journal.Filter{Labels: map[string]string{labelKey: t.key}})
	for _, run := range runs {
		if n := len(t.chain); n == 0 || t.chain[n-1].Labels[labelPrevious] == run.Run {
			t.chain = append(t.chain, run)
		}
	}
	slices.Reverse(t.chain)
	return t, err
}

func (t *thread) newest() *journal.Summary { return &t.chain[len(t.chain)-1] }

// find returns the position of the run that answers a message, or -1.
func (t *thread) find(said public.Said) int {
	return slices.IndexFunc(t.chain, func(run journal.Summary) bool { return said.User && run.Labels[labelMessage] == said.ID })
}

// take does what a request asks, and returns what to stream.
func (t *thread) take(ctx context.Context, req *public.Request) (*Turn, error) {
	// at is the last run that the client knows, and req.Said[news:] are its new messages.
	at, news := -1, len(req.Said)
	for news > 0 && req.Said[news-1].User && t.find(req.Said[news-1]) < 0 {
		news--
	}
	for i := news - 1; i >= 0 && at < 0; i-- {
		at = t.find(req.Said[i])
	}
	last := len(t.chain) - 1
	switch {
	case news < len(req.Said):
		return t.next(ctx, req, news, at == last)
	case last < 0 && len(req.Approvals) > 0:
		return nil, errUnasked(req.Approvals[0].ID)
	case last < 0 && len(req.Said) > 0:
		return nil, public.Bad("a thread begins with a message from the user")
	case last < 0:
		return t.turn(ctx, nil, req.Has), nil
	case req.Redo && at >= 0 && req.Said[news-1].User:
		if same, err := t.goesOn(ctx, at, req.Said[news-1]); err != nil {
			return nil, err
		} else if !same {
			return t.start(ctx, req, news-1, at)
		}
	case !req.Whole && at >= 0 && at < last: // a client that is behind gets the end of its own turn
		return t.turn(ctx, t.chain[at:at+1], req.Has), nil
	}
	from := last
	if req.Whole && (at >= 0 || len(req.Said) == 0) {
		from = max(at, 0)
	}
	turn := t.turn(ctx, t.chain[from:], req.Has)
	turn.prompts, turn.hasPrompt = req.Whole, len(req.Said) > 0
	var err error
	turn.run, err = t.resume(ctx, req)
	return turn, err
}

// goesOn reports whether a redo is better served by the run that it would replace: one for the
// same words that is at work, or that was stopped from outside.
func (t *thread) goesOn(ctx context.Context, at int, said public.Said) (bool, error) {
	if run := t.chain[at]; !run.Resumable || len(run.Pending) > 0 {
		return false, nil
	}
	events, err := t.runner.Store.Events(ctx, t.chain[at].Run, 0)
	for _, e := range events {
		if e.Kind == journal.TaskStarted {
			text, files := prompt(e.Start)
			return text == said.Text && slices.EqualFunc(files, said.Files, func(a, b chat.File) bool { return public.URL(a) == public.URL(b) }), nil
		}
	}
	return false, err
}

// prompt returns what the user said to start a run.
func prompt(root *journal.TaskStart) (string, []chat.File) {
	m := root.Messages[len(root.Messages)-1]
	text, _, _ := strings.Cut(m.Text(), contextMark)
	return text, public.Files(m)
}

// next starts the turn that follows the newest. seen says whether the client has that one.
func (t *thread) next(ctx context.Context, req *public.Request, news int, seen bool) (*Turn, error) {
	turn, err := t.start(ctx, req, news, len(t.chain))
	if err == nil && req.Whole && seen && len(t.chain) > 0 && t.newest().Resumable {
		turn.runs = slices.Insert(turn.runs, 0, *t.newest()) // to close the calls that it had open
	}
	return turn, err
}

// start starts a run on the messages from req.Said[news], after the first keep runs of the chain.
func (t *thread) start(ctx context.Context, req *public.Request, news, keep int) (*Turn, error) {
	in, err := t.input(ctx, req, news)
	if err != nil {
		return nil, err
	}
	// The id follows from the newest run, so two requests cannot both continue it.
	in.ID = digest(t.key)
	if len(t.chain) > 0 {
		in.ID = digest(t.key, t.newest().Run)
		if err := t.close(ctx, req, keep < len(t.chain)); err != nil {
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
		in.Labels[labelPrevious] = previous.ID
	} else {
		in.History = words(req.Said[:news])
	}
	run, err := WithClientTools(t.runner, in.Labels).Start(context.WithoutCancel(ctx), in)
	if errors.Is(err, errand.ErrRefused) {
		return nil, errBusy
	} else if err != nil {
		return nil, err
	}
	t.hold(run)
	started, err := t.runner.Store.List(ctx, journal.Filter{ID: run.ID})
	if err != nil {
		return nil, err
	} else if len(started) == 0 || started[0].Labels[labelMessage] != in.Labels[labelMessage] {
		return nil, errBusy
	}
	started[0].Seq = 0 // all of it is news
	turn := t.turn(ctx, started, req.Has)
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
			texts, in.Files = append(texts, said.Text), append(in.Files, said.Files...)
		}
	}
	if in.Prompt = strings.Join(texts, "\n\n"); strings.TrimSpace(in.Prompt) == "" && len(in.Files) == 0 {
		return in, public.Bad("the message is empty")
	}
	if req.Context != "" {
		in.Prompt += contextMark + req.Context
	}
	in.Labels = map[string]string{}
	maps.Copy(in.Labels, t.options.Labels)
	maps.Copy(in.Labels, map[string]string{labelKey: t.key, labelCaller: t.caller, labelThread: t.id, labelMessage: id})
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

// close readies the newest run for another to follow or replace it. It keeps the results and
// denials that came with the new message.
func (t *thread) close(ctx context.Context, req *public.Request, replaced bool) error {
	newest := t.newest()
	decisions := slices.DeleteFunc(t.decisions(req), func(d errand.Decision) bool { return d.Verdict == journal.Approve })
	if len(decisions) > 0 {
		run, err := t.runner.Attach(ctx, newest.Run)
		if err == nil {
			err = run.Decide(ctx, decisions...)
		}
		if err != nil && !errors.Is(err, errand.ErrRefused) {
			return err
		}
	}
	if newest.Resumable && (newest.Live || replaced) {
		return t.cancel(ctx)
	}
	return nil
}

// cancel cancels the newest run, and waits until it has ended.
func (t *thread) cancel(ctx context.Context) error {
	run, err := t.runs.Attach(ctx, t.runner, t.newest().Run)
	if err == nil {
		err = run.Cancel(ctx, journal.Root, true)
	}
	if err != nil && !errors.Is(err, errand.ErrRefused) { // it may have just ended
		return err
	}
	for _, err := range run.Events(ctx, t.newest().Seq) {
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *thread) hold(run *errand.Run) {
	id := run.ID
	t.runs.Add(run, func(err error) {
		_, suspended := errors.AsType[*errand.Suspended](err)
		if err != nil && !suspended && !errors.Is(err, context.Canceled) && !errors.Is(err, errand.ErrLeft) {
			t.logger().Error("a run for a chat client gave no answer", "run", id, "error", err)
		}
	})
	if t.options.OnStart != nil {
		t.options.OnStart(run)
	}
}
