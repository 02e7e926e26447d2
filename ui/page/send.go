package page

import (
	"context"
	"errors"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A box says what a message to a conversation would do.
type box struct {
	Open    bool   `json:"open"`
	Hint    string `json:"hint"`
	Warning string `json:"warning,omitempty"`
	// CanKeep says that the next turn can keep the calls waiting, in which case the warning does not hold.
	CanKeep bool `json:"canKeep,omitzero"`
}

func (p *Page) box(latest *journal.Summary) box {
	thread := latest.Labels[journal.ThreadLabel] != ""
	b := box{Open: true, Hint: "Write to " + latest.Agent}
	switch {
	case latest.Live && latest.Resumable:
		b.Hint = latest.Agent + " is at work, and reads this before its next request"
		if thread {
			b.Warning = "A chat client's turn is at work. A message goes into that thread, whose user sees what comes of it."
		}
		return b
	case !p.resumes(latest):
		return box{Hint: "This server does not have the agent of this conversation, so it cannot add a turn."}
	case thread:
		b.Hint = "This is a chat client's thread. Your message starts a branch, which its user does not see"
	}
	switch {
	case len(latest.Pending) > 0:
		b.CanKeep = !thread
		b.Warning = "A new message denies " + counted(len(latest.Pending), "call that waits", "calls that wait") +
			", and ends the last turn for good."
	case latest.Resumable:
		b.Warning = "The last turn can still be resumed. A new message ends it for good."
	}
	return b
}

// confirm asks about the box's warning, if it has one.
func (b box) confirm(r *request) error {
	if b.Warning == "" {
		return nil
	}
	return r.confirm(b.Warning + " Send it?")
}

// A prompt is a message to a conversation, or without one the start of a new one.
type prompt struct {
	// ID is that of the run which it starts, or else of the [message], so that to send it again does nothing.
	ID                 string
	Conversation, Text string
	Keep               bool // the calls that wait
	Again              bool // it has been sent before, and any turn may have it
}

// A destination is where the page goes after an action.
type destination struct {
	Conversation string `json:"conversation"`
	Run          string `json:"run"`
}

func (p *Page) send(r *request) (to destination, err error) {
	var m prompt
	if err := r.decode(&m); err != nil {
		return to, err
	}
	ctx := r.Context()
	if to, err := p.destination(ctx, m.ID); !errors.Is(err, journal.ErrNotFound) {
		return to, err
	}
	in := errand.Input{ID: m.ID, Prompt: m.Text, Labels: p.opts.Labels}
	if m.Conversation == "" {
		return p.start(ctx, in)
	}
	latest, steered, err := p.steer(r, &m)
	if err != nil {
		return to, err
	} else if steered {
		return destination{latest.Conversation, latest.Run}, nil
	}
	b := p.box(latest)
	in.KeepWaiting = m.Keep && b.CanKeep
	if !b.Open {
		return to, refusal(b.Hint)
	}
	if !in.KeepWaiting {
		if err := b.confirm(r); err != nil {
			return to, err
		}
	}
	if err := p.continueFrom(ctx, latest, &in); err != nil {
		return to, err
	}
	return p.start(ctx, in)
}

// steer returns the latest turn of a prompt's conversation, and gives the prompt to that if it is at work.
func (p *Page) steer(r *request, m *prompt) (latest *journal.Summary, steered bool, err error) {
	ctx := r.Context()
	letter := message{m.ID, journal.Root, m.Text}.letter()
	if m.Again {
		if turn, err := p.taker(ctx, m.Conversation, letter.ID); turn != nil || err != nil {
			return turn, true, err
		}
	}
	var refused error
	for {
		turns, err := p.turns(ctx, journal.Filter{Conversation: m.Conversation, Limit: 1})
		if err != nil {
			return nil, false, err
		}
		latest = &turns[0]
		if !latest.Live || !latest.Resumable {
			return latest, false, nil
		} else if refused != nil { // and not because it had just ended
			return nil, false, refused
		}
		if err := p.box(latest).confirm(r); err != nil {
			return nil, false, err
		}
		refused = p.deliver(ctx, latest.Run, letter)
		if !errors.Is(refused, errand.ErrRefused) {
			return latest, true, refused
		}
	}
}

// taker returns the turn of a conversation that has carried out a letter's order, or nil.
func (p *Page) taker(ctx context.Context, conversation, letter string) (*journal.Summary, error) {
	turns, err := p.turns(ctx, journal.Filter{Conversation: conversation})
	for i := range turns {
		events, err := p.store.Events(ctx, turns[i].Run, 0)
		if err != nil {
			return nil, err
		}
		if read, refusal := driver.Answer(letter, events...); read && refusal == nil {
			return &turns[i], nil
		}
	}
	return nil, err
}

// continueFrom makes in the turn after latest. A chat client's thread is left as it is, and in branches off.
func (p *Page) continueFrom(ctx context.Context, latest *journal.Summary, in *errand.Input) error {
	in.Labels = machine.InheritLabels(latest.Labels, in.Labels)
	if latest.Labels[journal.ThreadLabel] == "" {
		in.Conversation = latest.Conversation
		return nil
	}
	run, err := p.runner.Attach(ctx, latest.Run)
	if err == nil {
		in.Continue, err = run.Snapshot(ctx)
	}
	return err
}

func (p *Page) start(ctx context.Context, in errand.Input) (destination, error) {
	if p.runner.Agent == nil {
		return destination{}, refusal("this server has no agent")
	}
	runner, err := p.runnerFor(in.Labels)
	if err != nil {
		return destination{}, err
	}
	run, err := runner.Start(context.WithoutCancel(ctx), in)
	if err != nil {
		return destination{}, err
	}
	p.hold(run)
	return p.destination(ctx, run.ID)
}

func (p *Page) destination(ctx context.Context, id string) (destination, error) {
	if id == "" {
		return destination{}, journal.ErrNotFound
	}
	run, err := p.store.Get(ctx, id)
	return destination{run.Conversation, run.Run}, err
}
