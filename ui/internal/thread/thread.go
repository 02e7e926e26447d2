package thread

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui/internal/public"
)

// The labels of a thread's runs.
const (
	labelKey     = journal.ThreadLabel // a digest of scope, caller and thread
	LabelCaller  = machine.LabelCaller
	labelThread  = "errand.thread"
	labelMessage = machine.LabelMessage
	labelTools   = journal.ClientToolsLabel
)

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
	if err != nil || len(runs) == 0 {
		return t, err
	}
	// The thread points to the conversation of its newest run, to which a program may have added turns.
	known := map[string]journal.Summary{}
	for _, run := range runs {
		known[run.Run] = run
	}
	latest, err := s.runner.Store.List(ctx, journal.Filter{Conversation: runs[0].Conversation, Limit: 1})
	if err == nil && len(latest) > 0 && latest[0].HandingOver {
		latest[0], err = driver.Holder(ctx, s.runner.Store, latest[0].Run)
	}
	t.chain = latest
	for err == nil && len(t.chain) > 0 && t.chain[len(t.chain)-1].Previous != "" {
		id := t.chain[len(t.chain)-1].Previous
		run, found := known[id]
		if !found {
			run, err = s.runner.Store.Get(ctx, id)
		}
		t.chain = append(t.chain, run)
	}
	slices.Reverse(t.chain)
	return t, err
}

// messageID returns the id of a run's prompt, which is the client's if the client sent it.
func messageID(run *journal.Summary) string {
	return cmp.Or(run.Labels[labelMessage], run.Run+"-prompt")
}

func (t *thread) newest() *journal.Summary { return &t.chain[len(t.chain)-1] }

// holders returns the newest run, after those from which it has taken over calls.
func (t *thread) holders() []journal.Summary {
	first := len(t.chain) - 1
	for first > 0 && t.chain[first-1].Next != "" {
		first--
	}
	return t.chain[first:]
}

// find returns the position of the run that answers a message, or -1.
func (t *thread) find(said public.Said) int {
	return slices.IndexFunc(t.chain, func(run journal.Summary) bool {
		return said.User && messageID(&run) == said.ID
	})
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
	if last >= 0 {
		if err := t.checkAlways(req.Approvals); err != nil {
			return nil, err
		}
	}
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
		var err error
		if len(t.decisions(req)) > 0 { // on calls that have been taken over
			_, err = t.resume(ctx, req)
		}
		return t.turn(ctx, t.chain[at:at+1], req.Has), err
	}
	from := last
	if req.Whole && (at >= 0 || len(req.Said) == 0) {
		from = max(at, 0)
	}
	if err := t.checkApprovals(ctx, req.Approvals); err != nil {
		return nil, err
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
			return text == said.Text && slices.EqualFunc(files, said.Files, func(a, b chat.File) bool {
				return public.URL(a) == public.URL(b)
			}), nil
		}
	}
	return false, err
}
