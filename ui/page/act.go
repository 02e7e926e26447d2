package page

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui"
)

type done struct{}

// reopen goes on with a run in this process, after any decisions.
func (p *Page) reopen(ctx context.Context, run *journal.Summary, decisions ...errand.Decision) error {
	runner, err := p.runnerFor(run.Labels)
	if err != nil {
		return err
	}
	handle, err := ui.WithClientTools(runner, run.Labels).Reopen(context.WithoutCancel(ctx), run.Run, decisions...)
	if err == nil {
		p.hold(handle)
	}
	return err
}

// own returns the run that a request names, if this server may work on it.
func (p *Page) own(r *request) (*journal.Summary, error) {
	run, err := p.find(r)
	if err == nil && !p.resumes(run) {
		err = refusal("this server does not have the agent of that run")
	}
	return run, err
}

func (p *Page) resume(r *request) (done, error) {
	run, err := p.own(r)
	if err != nil {
		return done{}, err
	}
	return done{}, p.reopen(r.Context(), run)
}

// retry runs again what has failed in a plan.
func (p *Page) retry(r *request) (done, error) {
	run, err := p.own(r)
	if err != nil {
		return done{}, err
	}
	runner, err := p.runnerFor(run.Labels)
	if err != nil {
		return done{}, err
	}
	handle, err := runner.ReopenFailed(context.WithoutCancel(r.Context()), run.Run)
	if err == nil {
		p.hold(handle)
	}
	return done{}, err
}

// A choice is what an operator made of a card.
type choice struct {
	ID, Text, Rule string
	Verdict        journal.Verdict
	Always         bool
	Args           *string
}

// decide records a decision, and goes on with its run if this server can.
func (p *Page) decide(r *request) (done, error) {
	var c choice
	if err := r.decode(&c); err != nil {
		return done{}, err
	}
	run, err := driver.Holder(r.Context(), p.store, r.query("run"))
	if err != nil {
		return done{}, err
	}
	d, err := c.decision(r)
	if err != nil {
		return done{}, err
	}
	if p.resumes(&run) {
		return done{}, p.reopen(r.Context(), &run, d)
	}
	handle, err := p.runner.Attach(r.Context(), run.Run)
	if err != nil {
		return done{}, err
	}
	return done{}, handle.Decide(r.Context(), d)
}

// decision returns the decision that the operator of r has chosen, once it is clear that they mean it.
func (c *choice) decision(r *request) (errand.Decision, error) {
	d := errand.Decision{ID: c.ID, Verdict: c.Verdict, Text: c.Text, Always: c.Always, Rule: c.Rule, By: r.operator}
	if c.Args != nil {
		if err := json.Unmarshal([]byte(*c.Args), &d.Args); err != nil {
			return d, mistake("the arguments are not JSON: %w", err)
		}
	}
	switch blank := strings.TrimSpace(c.Text) == ""; {
	case c.Verdict == journal.Approve && !blank:
		d.Text = ""
		return d, r.confirm("You have written a reason, which only a denial passes on. Approve the call without it?")
	case c.Verdict == journal.Supply && blank:
		return d, r.confirm("You have written no result. Tell the model that the call succeeded, without one?")
	}
	return d, nil
}

// A message is what the operator writes to a task. The browser keeps its ID when it sends it again.
type message struct{ ID, Task, Text string }

// letter returns m as a letter, whose ID is the same each time that m is sent.
func (m message) letter() journal.Letter {
	m.ID = cmp.Or(m.ID, rand.Text())
	id := fmt.Sprintf("message %x", sha256.Sum256(encode(m)))
	return journal.Letter{ID: id, Order: journal.Order{Task: m.Task, Message: m.Text}}
}

// message gives a task a message, or the answer to its question.
func (p *Page) message(r *request) (done, error) {
	var m message
	if err := r.decode(&m); err != nil {
		return done{}, err
	}
	return done{}, p.deliver(r.Context(), r.query("run"), m.letter())
}

func (p *Page) deliver(ctx context.Context, run string, letter journal.Letter) error {
	if err := driver.Deliver(ctx, p.store, run, letter); err != nil {
		return err
	}
	return p.wake(ctx, run)
}

func (p *Page) cancel(r *request) (done, error) {
	var o struct{ Task string }
	if err := r.decode(&o); err != nil {
		return done{}, err
	}
	if o.Task == journal.Root {
		err := r.confirm("A cancelled run ends for good: it cannot be resumed, and the calls that wait will not run. " +
			"Its finished work is kept. Cancel it?")
		if err != nil {
			return done{}, err
		}
	}
	run, err := p.runs.Attach(r.Context(), p.runner, r.query("run"))
	if err != nil {
		return done{}, err
	}
	if err := run.Cancel(r.Context(), o.Task, true); err != nil {
		return done{}, err
	}
	return done{}, p.wake(r.Context(), run.ID)
}

// wake resumes a suspended run that an order has let go on, since such a run only records the order.
func (p *Page) wake(ctx context.Context, id string) error {
	run, err := p.store.Get(ctx, id)
	if err != nil || run.Status != journal.Suspended || run.Waits(time.Now()) || !p.resumes(&run) {
		return err
	}
	if err := p.reopen(ctx, &run); !errors.Is(err, journal.ErrOwned) {
		return err
	}
	return nil
}

// withdraw ends one of a conversation's grants.
func (p *Page) withdraw(r *request) (done, error) {
	var body struct{ Conversation, Grant string }
	if err := r.decode(&body); err != nil {
		return done{}, err
	}
	return done{}, p.runner.Withdraw(r.Context(), body.Conversation, body.Grant)
}
