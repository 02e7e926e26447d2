package page

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// An overview is what every screen shows.
type overview struct {
	Operator   string `json:"operator"`
	Agent      string `json:"agent"` // that the page can start
	Suggestion string `json:"suggestion,omitempty"`
	Waiting    int    `json:"waiting"` // calls, counted in up to maxWaiting runs
}

const maxWaiting = 100

func (p *Page) overview(r *request) (overview, error) {
	o := overview{Operator: r.operator, Agent: p.agent(), Suggestion: p.opts.Suggestion}
	runs, err := p.store.List(r.Context(), journal.Filter{Pending: true, Limit: maxWaiting})
	for i := range runs {
		o.Waiting += len(runs[i].Pending)
	}
	return o, err
}

// A conversation is a line of the list.
type conversation struct {
	totals
	ID      string            `json:"id"`
	Agent   string            `json:"agent"`
	Labels  map[string]string `json:"labels,omitempty"`
	Badge   badge             `json:"badge"`
	Waiting int               `json:"waiting"`
	Updated time.Time         `json:"updated"`
	// Match is the latest turn that the filters select, if the line does not already show it.
	Match *match `json:"match,omitempty"`
}

type match struct {
	Run    string `json:"run"`
	Turn   int    `json:"turn"`
	Prompt string `json:"prompt"`
	Badge  badge  `json:"badge"`
}

func (p *Page) summarize(ctx context.Context, latest *journal.Summary) (conversation, error) {
	sum, err := p.totalsBefore(ctx, latest)
	sum.add(latest)
	return conversation{
		totals: sum, ID: latest.Conversation, Agent: latest.Agent, Labels: machine.UserLabels(latest.Labels),
		Badge: p.standing(latest), Waiting: len(latest.Pending), Updated: latest.Updated,
	}, err
}

// A listing is a page of the list.
type listing struct {
	Conversations []conversation `json:"conversations"`
	// Before is the run from which the next page goes on, if there may be one. With filters,
	// that page can repeat a conversation of this one.
	Before string `json:"before,omitempty"`
	// Partial says that a search has stopped early, to show what it has found so far.
	Partial bool `json:"partial,omitzero"`
}

// linesAtOnce is how many conversations a listing has.
const linesAtOnce = 50

// searchPatience is how long a search for text, which reads run after run, keeps back what it has found.
const searchPatience = 200 * time.Millisecond

// A search selects turns.
type search struct {
	journal.Filter
	agent    string
	failures bool // only those that failed, or contained a failure
	all      bool // it selects every turn
}

func readSearch(r *request) (s search, err error) {
	s.Text, s.Before = strings.TrimSpace(r.query("search")), r.query("before")
	s.agent = strings.TrimSpace(r.query("agent"))
	switch status := journal.Status(r.query("status")); status {
	case "waiting":
		s.Pending = true
	case "failures":
		s.failures = true
	default:
		s.Status = status
	}
	if label := strings.TrimSpace(r.query("label")); label != "" {
		name, value, found := strings.Cut(label, "=")
		if !found {
			return s, mistake("write a label as KEY=VALUE")
		}
		s.Labels = map[string]string{name: value}
	}
	for name, when := range map[string]*time.Time{"since": &s.Since, "until": &s.Until} {
		if text := r.query(name); text != "" && when.UnmarshalText([]byte(text)) != nil {
			return s, mistake("%q is not a time", text)
		}
	}
	s.all = s.Text+s.agent+r.query("status") == "" && s.Labels == nil && s.Since.IsZero() && s.Until.IsZero()
	return s, nil
}

// selects reports whether the search selects a run that its Filter does.
func (s *search) selects(run *journal.Summary) bool {
	failed := run.Failures > 0 || run.Status == journal.Failed
	return (s.agent == "" || strings.EqualFold(s.agent, run.Agent)) && (!s.failures || failed)
}

// conversations lists those with a turn that the request selects, by that turn, newest first.
func (p *Page) conversations(r *request) (l listing, err error) {
	s, err := readSearch(r)
	if err != nil {
		return l, err
	}
	ctx, seen := r.Context(), map[string]bool{}
	l.Conversations = []conversation{}
	runs, err := p.named(ctx, &s)
	more := len(runs) == 0
	patient, stop := context.WithTimeout(ctx, searchPatience)
	defer stop()
	batch := linesAtOnce
	if s.Text != "" {
		batch = 1
	}
	for ; err == nil; batch = min(4*batch, 1000) {
		for i := range runs {
			if run := &runs[i]; !seen[run.Conversation] && s.selects(run) {
				seen[run.Conversation] = true
				if err := p.addLine(ctx, &l, run, s.all && r.query("before") != ""); err != nil {
					return l, err
				}
			}
			s.Before = runs[i].Run
			if len(l.Conversations) == linesAtOnce {
				l.Before = s.Before
				return l, nil
			}
		}
		if !more {
			break
		}
		s.Limit = batch
		if s.Text == "" || len(l.Conversations) == 0 {
			runs, err = p.store.List(ctx, s.Filter)
		} else if runs, err = p.store.List(patient, s.Filter); err != nil && patient.Err() != nil {
			l.Before, l.Partial = s.Before, true
			return l, ctx.Err()
		}
		more = len(runs) == batch
	}
	return l, err
}

// named returns the run whose id, or whose conversation's, is the text of a search, if there is one.
func (p *Page) named(ctx context.Context, s *search) ([]journal.Summary, error) {
	if s.Text == "" || s.Before != "" {
		return nil, nil
	}
	run, err := p.store.Get(ctx, s.Text)
	if errors.Is(err, journal.ErrNotFound) {
		return p.store.List(ctx, journal.Filter{Conversation: s.Text, Limit: 1})
	}
	return []journal.Summary{run}, err
}

// addLine adds the conversation of a run that was selected. If every later turn has been listed, it does so
// only for a conversation's latest.
func (p *Page) addLine(ctx context.Context, l *listing, run *journal.Summary, laterListed bool) error {
	turns, err := p.store.List(ctx, journal.Filter{Conversation: run.Conversation, Limit: 1})
	if err != nil || len(turns) == 0 { // if it has none, it has just been removed
		return err
	}
	if laterListed && run.Run != turns[0].Run {
		return nil
	}
	line, err := p.summarize(ctx, &turns[0])
	if run.Run != turns[0].Run {
		line.Match = &match{run.Run, run.Turn, run.Prompt, p.standing(run)}
	}
	l.Conversations = append(l.Conversations, line)
	return err
}
