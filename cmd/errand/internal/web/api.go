package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/httpbody"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/internal/sse"
	"github.com/errand-go/errand/journal"
)

const maxRequest = 32 << 20

func (s *Server) route(mux *http.ServeMux) {
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /api/runs":      s.list,
		"POST /api/runs":     s.start,
		"GET /api/events":    s.events,
		"GET /api/event":     s.event,
		"POST /api/resume":   s.resume,
		"POST /api/order":    s.order,
		"GET /api/grants":    s.grants,
		"POST /api/withdraw": s.withdraw,
	} {
		handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				http.Error(w, err.Error(), statusOf(err))
			}
		})
		mux.Handle(pattern, httpbody.Handler(handler, maxRequest))
	}
}

// find returns the run that a request names, if it is one of the server's.
func (s *Server) find(r *http.Request) (*journal.Summary, error) {
	id := r.URL.Query().Get("run")
	found, err := s.Runner.Store.Get(r.Context(), id)
	if err == nil && !(journal.Filter{Labels: s.Own}).Match(&found) {
		err = fmt.Errorf("%w: %q", journal.ErrNotFound, id)
	}
	return &found, err
}

// list answers with the newest runs, the inbox, and the run that the request names, if any.
func (s *Server) list(w http.ResponseWriter, r *http.Request) error {
	limit := cmp.Or(number(r, "limit"), 50)
	runs, err := s.Runner.Store.List(r.Context(), journal.Filter{Labels: s.Own, Limit: limit})
	if err != nil {
		return err
	}
	waiting, err := s.Runner.Store.List(r.Context(), journal.Filter{Labels: s.Own, Pending: true, Limit: limit})
	if err != nil {
		return err
	}
	o := overview{Agent: cmp.Or(s.Runner.Agent.Name, machine.Unnamed), Suggestion: s.Suggestion, More: len(runs) == limit}
	for i := range runs {
		o.Runs = append(o.Runs, showRun(&runs[i], 0))
	}
	room := limit
	for i := range waiting {
		run := showRun(&waiting[i], room)
		o.Inbox = append(o.Inbox, run)
		room = room - len(run.Pending)
	}
	if r.URL.Query().Has("run") {
		if run, err := s.find(r); err == nil {
			o.Run = new(showRun(run, limit))
		} else if !errors.Is(err, journal.ErrNotFound) {
			return err
		}
	}
	return answer(w, o)
}

// start starts a run, which continues the one that the request names, if any.
func (s *Server) start(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[struct {
		Prompt string
		Deny   bool // the calls that wait, which are otherwise kept waiting
	}](r)
	if err != nil {
		return err
	}
	in := errand.Input{Prompt: body.Prompt}
	if r.URL.Query().Has("run") {
		earlier, err := s.attach(r)
		if err == nil {
			in.Continue, err = earlier.Snapshot(r.Context())
		}
		if err != nil {
			return err
		}
		in.KeepWaiting = !body.Deny && len(in.Continue.Pending) > 0
	}
	id, err := s.Start(r.Context(), in)
	if err != nil {
		return err
	}
	return answer(w, started{id})
}

func (s *Server) attach(r *http.Request) (*errand.Run, error) {
	stored, err := s.find(r)
	if err != nil {
		return nil, err
	}
	return s.runs.Attach(r.Context(), s.Runner, stored.Run)
}

// events streams the updates to a run's drawing after a given event, for as long as a process works on it.
func (s *Server) events(w http.ResponseWriter, r *http.Request) error {
	stored, err := s.find(r)
	if err != nil {
		return err
	}
	run, err := s.runs.Attach(r.Context(), s.Runner, stored.Run)
	if err != nil {
		return err
	}
	out := sse.Open[update](r.Context(), w)
	defer out.Close()
	var d drawing
	after := number(r, "after")
	for e, err := range run.Events(r.Context(), 0) {
		if err == nil {
			err = d.apply(&e)
		}
		switch {
		case err != nil:
			out.Send(update{Error: err.Error()})
			return nil
		case e.Seq <= after && e.Kind != journal.Streamed:
			d.forget()
		case e.Seq >= max(after, stored.Seq): // what is on record goes in one update
			out.Send(d.take())
		}
	}
	return nil
}

// event answers with one event, whole.
func (s *Server) event(w http.ResponseWriter, r *http.Request) error {
	stored, err := s.find(r)
	if err != nil {
		return err
	}
	events, err := s.Runner.Store.Events(r.Context(), stored.Run, max(number(r, "seq")-1, 0))
	if err != nil || len(events) == 0 {
		return cmp.Or(err, journal.ErrNotFound)
	}
	return answer(w, showEvent(&events[0], 0))
}

// resume goes on with a run, after any decision.
func (s *Server) resume(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[struct {
		ID, Text string
		Verdict  journal.Verdict
		Always   bool
		Rule     string
		Args     *string // JSON, as text so that the page cannot round its numbers
	}](r)
	if err != nil {
		return err
	}
	stored, err := s.find(r)
	if err == nil {
		*stored, err = driver.Holder(r.Context(), s.Runner.Store, stored.Run)
	}
	if err != nil {
		return err
	}
	var decisions []errand.Decision
	if body.ID != "" {
		d := errand.Decision{
			ID: body.ID, Verdict: body.Verdict, Text: body.Text, Always: body.Always, Rule: body.Rule, By: operator,
		}
		if body.Args != nil {
			if err := json.Unmarshal([]byte(*body.Args), &d.Args); err != nil {
				return &errand.ConfigError{Err: fmt.Errorf("the arguments are not JSON: %w", err)}
			}
		}
		decisions = append(decisions, d)
	}
	if err := s.reopen(r.Context(), stored, decisions...); err != nil {
		return err
	}
	return answer(w, struct{}{})
}

// order cancels a task, or sends it a message.
func (s *Server) order(w http.ResponseWriter, r *http.Request) error {
	body, err := decode[struct {
		Task, Message string
		Cancel        bool
	}](r)
	if err != nil {
		return err
	}
	run, err := s.attach(r)
	if err == nil && body.Cancel {
		err = run.Cancel(r.Context(), body.Task, true)
	} else if err == nil {
		err = run.Send(r.Context(), body.Task, body.Message)
	}
	if err != nil {
		return err
	}
	// An order to a suspended run is only recorded.
	if stored, err := s.find(r); err == nil && stored.Status == journal.Suspended {
		if err := s.nudge(r.Context(), stored); err != nil {
			return err
		}
	}
	return answer(w, struct{}{})
}
