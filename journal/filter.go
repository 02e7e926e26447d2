package journal

import (
	"strings"
	"time"
)

// A Filter selects runs. Its zero value selects all.
type Filter struct {
	ID           string            // only this run
	Conversation string            // only the turns of this conversation
	Previous     string            // only the runs that continue this one
	Labels       map[string]string // only runs with all of these
	Status       Status            // only runs with this status
	Resumable    bool              // only runs that have not ended for good
	Pending      bool              // only runs with parked calls
	Since, Until time.Time         // only runs whose last event is at or after Since, and before Until
	// Text selects the runs whose prompt, or a reply of whose root agent, holds it. Case is ignored.
	Text string
	// Before selects the runs that were started before the one with this id, such as the last of a page.
	Before string
	Limit  int // at most this many
}

// Match reports whether the filter, apart from its Text, Before and Limit, selects s.
func (f Filter) Match(s *Summary) bool {
	for k, v := range f.Labels {
		if got, ok := s.Labels[k]; !ok || got != v {
			return false
		}
	}
	switch {
	case f.ID != "" && f.ID != s.Run,
		f.Conversation != "" && f.Conversation != s.Conversation,
		f.Previous != "" && f.Previous != s.Previous,
		f.Status != "" && f.Status != s.Status,
		f.Resumable && !s.Resumable,
		f.Pending && len(s.Pending) == 0,
		s.Updated.Before(f.Since),
		!f.Until.IsZero() && !s.Updated.Before(f.Until):
		return false
	}
	return true
}

// MatchText reports whether the filter's Text selects a run. It needs only the events that are [Event.InHistory].
func (f Filter) MatchText(events []Event) bool {
	wanted := strings.ToLower(f.Text)
	for i := range events {
		said := ""
		switch e := &events[i]; {
		case e.Task != Root:
		case e.Start != nil && len(e.Start.Messages) > 0:
			said = e.Start.Messages[len(e.Start.Messages)-1].Text()
		case e.Reply != nil:
			said = e.Reply.Message().Text()
		}
		if strings.Contains(strings.ToLower(said), wanted) {
			return true
		}
	}
	return false
}
