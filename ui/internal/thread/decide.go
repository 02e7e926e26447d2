package thread

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/ui/internal/public"
)

func (t *thread) mayDecide(p errand.Pending) bool {
	return t.options.MayDecide == nil || t.options.MayDecide(t.caller, p)
}

// mayGrant reports whether the caller may approve a call for good. A grant answers the same call of any agent,
// so the caller must be one who may decide it for each.
func (t *thread) mayGrant(p errand.Pending) bool {
	if p.Rule == "" || t.options.MayDecide == nil {
		return p.Rule != ""
	}
	root, _, _ := strings.Cut(p.Agent, "/")
	return t.mayDecide(p) && t.mayDecideBelow(p, root, []*errand.Agent{t.runner.Agent})
}

// mayDecideBelow reports whether the caller could decide a call of the last agent in line, and of all below it.
func (t *thread) mayDecideBelow(p errand.Pending, path string, line []*errand.Agent) bool {
	p.Agent = path
	if !t.mayDecide(p) {
		return false
	}
	for _, sub := range line[len(line)-1].Subagents {
		if a := sub.Agent; !slices.Contains(line, a) && !t.mayDecideBelow(p, path+"/"+a.Name, append(line, a)) {
			return false
		}
	}
	return true
}

// checkAlways refuses an answer of "always" where it was not offered.
func (t *thread) checkAlways(approvals []public.Approval) error {
	for _, a := range approvals {
		if a.Always && slices.ContainsFunc(t.newest().Pending, func(p errand.Pending) bool {
			return p.ID == a.ID && t.mayDecide(p) && !t.mayGrant(p)
		}) {
			return public.Refuse(http.StatusConflict, "call %.80q can be approved only once, not always", a.ID)
		}
	}
	return nil
}

// decisions returns a request's answers to the calls that are parked now.
func (t *thread) decisions(req *public.Request) (decisions []errand.Decision) {
	approvals := map[string]*public.Approval{}
	for i, a := range req.Approvals {
		approvals[a.ID] = &req.Approvals[i]
	}
	for _, p := range t.newest().Pending {
		d := errand.Decision{ID: p.ID, By: t.caller}
		approval, result := approvals[p.ID], req.Results[callID(p.Task, p.Call)]
		for _, run := range t.holders() {
			result = cmp.Or(result, req.Results[public.Plain(nestedID(run.Run, p.Task, p.Call))])
		}
		switch needsApproval := p.Kind == journal.NeedsApproval; {
		case p.Expired(time.Now()) || !t.mayDecide(p):
			continue
		case needsApproval && approval != nil && approval.Approved:
			d.Verdict, d.Args = journal.Approve, approval.Args
			d.Always = approval.Always && t.mayGrant(p)
		case needsApproval && approval != nil:
			d.Verdict, d.Text = journal.Deny, approval.Reason
		case needsApproval || result == nil || result.Outcome == chat.Open:
			continue
		case result.Outcome == chat.Success:
			d.Verdict, d.Text, d.Files = journal.Supply, result.Text, result.Files
		default:
			d.Verdict, d.Text, d.Details = journal.Fail, result.Text, result.Details
		}
		decisions = append(decisions, d)
	}
	return decisions
}

func errUnasked(id string) error {
	return public.Refuse(http.StatusConflict, "this thread has asked for no approval %.80q", id)
}

// checkApprovals refuses an approval that the caller was never asked for. One that comes late or
// again decides nothing, and the stream shows what became of its call.
func (t *thread) checkApprovals(ctx context.Context, approvals []public.Approval) error {
	unknown := map[string]bool{}
	for _, a := range approvals {
		unknown[a.ID] = true
	}
	strike := func(p errand.Pending) {
		if unknown[p.ID] && p.Kind == journal.NeedsApproval && t.mayDecide(p) {
			delete(unknown, p.ID)
		}
	}
	for _, p := range t.newest().Pending {
		strike(p)
	}
	for i := len(t.chain) - 1; i >= 0 && len(unknown) > 0; i-- {
		events, err := t.runner.Store.Events(ctx, t.chain[i].Run, 0)
		if err != nil {
			return err
		}
		for _, e := range events {
			if e.Kind == journal.CallParked {
				strike(*e.Pending)
			}
		}
	}
	for id := range unknown {
		return errUnasked(id)
	}
	return nil
}

// resume goes on with the newest run if anything can move it. It returns nil if the run is only to be watched.
func (t *thread) resume(ctx context.Context, req *public.Request) (*errand.Run, error) {
	newest, decisions := t.newest(), t.decisions(req)
	if !newest.Resumable || len(decisions) == 0 && (newest.MayHaveOwner() || newest.Waits(time.Now())) {
		return nil, nil
	}
	runner, err := t.runnerFor(newest.Labels)
	if err != nil {
		return nil, err
	}
	run, err := runner.Reopen(context.WithoutCancel(ctx), newest.Run, decisions...)
	switch {
	case err == nil:
		t.hold(run)
		return run, nil
	case errors.Is(err, journal.ErrOwned):
		newest.Live = true
		return nil, nil
	case !errors.Is(err, errand.ErrRefused):
		return nil, err
	}
	// Since the thread was loaded, a call may have expired or been decided, or the run have ended.
	now, unread := t.runner.Store.Get(ctx, newest.Run)
	if unread != nil {
		return nil, unread
	}
	*newest = now
	if !newest.Resumable || len(t.decisions(req)) < len(decisions) {
		return t.resume(ctx, req)
	}
	return nil, public.Refuse(http.StatusConflict, "%v", err) // in the machine's own words
}
