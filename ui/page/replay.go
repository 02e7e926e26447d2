package page

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/replay"
	"github.com/errand-go/errand/ui"
)

// export answers with a run's recording.
func (p *Page) export(w http.ResponseWriter, r *request) error {
	run, err := p.find(r)
	if err != nil {
		return err
	}
	recording, err := replay.Export(r.Context(), p.store, run.Run)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	if n, err := recording.WriteTo(w); n == 0 { // after that, an error is that of a client that is gone
		return err
	}
	return nil
}

// drill says what each fault at each step of a run would lead to, the worst first.
func (p *Page) drill(r *request) ([]replay.Group, error) {
	run, err := p.own(r)
	if err != nil {
		return nil, err
	}
	runner, err := p.runnerFor(run.Labels)
	if err != nil {
		return nil, err
	}
	recording, err := replay.Export(r.Context(), p.store, run.Run)
	if err != nil {
		return nil, err
	}
	findings, err := replay.Drill(r.Context(), ui.WithClientTools(runner, run.Labels).Agent, recording)
	if difference, ok := errors.AsType[*replay.Difference](err); ok {
		err = refusal("today's agents no longer replay this run, at " + difference.Error())
	}
	return append([]replay.Group{}, replay.Grouped(findings)...), err
}

// forkable says whether a run can be forked here, and what the fork can change.
type forkable struct {
	Refusal string `json:"refusal,omitempty"`
	Model   bool   `json:"model,omitzero"`
}

func (p *Page) forkable(run *journal.Summary) forkable {
	switch {
	case !p.resumes(run):
		return forkable{Refusal: "This server does not have the agent of this run, so it cannot fork it."}
	case run.Resumable:
		return forkable{Refusal: "A run can be forked once it has ended for good. This one can still go on."}
	}
	return forkable{Model: p.opts.RunnerFor != nil && run.Labels[machine.LabelFile] != ""} // as the command's can
}

// A change is how a fork parts from its original.
type change struct {
	// ID is the fork's, so that to send it again starts no other.
	ID   string
	Step int
	// With says what Text stands in for: "reply", "result" or "failure". If it is empty, the step is taken again.
	With, Text string
	Model      string
}

func (p *Page) fork(r *request) (to destination, err error) {
	var c change
	if err := r.decode(&c); err != nil {
		return to, err
	}
	if to, err := p.destination(r.Context(), c.ID); !errors.Is(err, journal.ErrNotFound) {
		return to, err
	}
	run, err := p.own(r)
	if err != nil {
		return to, err
	}
	opts, err := c.options(p.forkable(run))
	if err != nil {
		return to, err
	}
	own := map[string]string{}
	maps.Copy(own, p.opts.Labels)
	if model := strings.TrimSpace(c.Model); model != "" {
		own[machine.LabelModel] = model
	}
	opts.ID, opts.Labels = c.ID, machine.InheritLabels(run.Labels, own)
	runner, err := p.runnerFor(opts.Labels)
	if err != nil {
		return to, err
	}
	runner = ui.WithClientTools(runner, run.Labels)
	fork, err := replay.Fork(context.WithoutCancel(r.Context()), runner, run.Run, c.Step, opts)
	if err != nil {
		return to, err
	}
	p.hold(fork)
	return p.destination(r.Context(), fork.ID)
}

func (c *change) options(can forkable) (*replay.ForkOptions, error) {
	switch {
	case c.Model != "" && !can.Model:
		return nil, mistake("this server cannot choose a model for that run")
	case c.With == "":
		return new(replay.ForkOptions), nil
	case strings.TrimSpace(c.Text) == "":
		return nil, mistake("write what should stand in for the step")
	case c.With == "reply":
		return &replay.ForkOptions{Reply: &chat.Reply{Parts: []chat.Part{chat.TextPart(c.Text)}}}, nil
	case c.With == "result":
		return &replay.ForkOptions{Result: &chat.Result{Outcome: chat.Success, Text: c.Text}}, nil
	case c.With == "failure":
		return &replay.ForkOptions{Result: &chat.Result{Outcome: chat.Failed, Text: c.Text}}, nil
	}
	return nil, mistake("%q cannot stand in for a step", c.With)
}
