package conformance_test

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

// A gaining toolset tells of its new tool only in the step that enabled it, so any other process has just the journal.
type gaining struct{ l ledger }

func (g gaining) Open(context.Context) ([]errand.Tool, func(), error) {
	return tools(g.l.tool("enable", nil)), nil, nil
}

func (gaining) Grows(errand.Toolset) bool { return true }

func (gaining) Added(ctx context.Context) []journal.AddedTool {
	if errand.CallFrom(ctx).Tool != "enable" {
		return nil
	}
	return []journal.AddedTool{{ToolSpec: chat.ToolSpec{Name: "pay"}, ID: "pay"}}
}

func (g gaining) Tool(added journal.AddedTool) (errand.Tool, bool) {
	return approved(g.l.tool(added.ID, nil)), true
}

func ifOffered(tool string, then chat.Model) chat.Model {
	return et.Then(func(req *chat.Request) chat.Model {
		if !slices.ContainsFunc(req.Tools, func(spec chat.ToolSpec) bool { return spec.Name == tool }) {
			return et.Say(tool + " is not offered")
		}
		return then
	})
}

func init() {
	scenarios["a tool that a toolset adds is offered from the next request on"] = scenario{
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model:    et.Script(call("enable"), ifOffered("pay", call("pay")), ifOffered("pay", done)),
				Toolsets: []errand.Toolset{gaining{l}},
			}
		},
		check: func(r *rig) {
			_, err := r.start().Wait()
			s := r.suspended(err, "pay")
			res, err := s.Resume(r.ctx, errand.Approve(s.Pending[0].ID))
			r.completed(res, err, chat.Success, chat.Success)
			r.ran(map[string]int{"enable": 1, "pay": 1})
		},
	}
	scenarios["a call goes on after a stop and after its question"] = scenario{
		agent: func(l ledger) *errand.Agent {
			book := l.tool("book", func(ctx context.Context, n int) error {
				if n == 1 {
					return errand.Stop(errors.New("log in again"))
				}
				if a := errand.CallFrom(ctx).Answer; a != nil {
					return errand.Skip(a.State + string(a.Value))
				}
				return errand.NeedAnswer(errand.Question{Message: "Which day?", State: "seat "})
			})
			return &errand.Agent{Model: l.model("request", call("book"), done), Tools: tools(book)}
		},
		check: func(r *rig) {
			res, err := r.start().Wait()
			if err == nil || !strings.Contains(err.Error(), "log in again") || !res.Resumable {
				r.Fatalf("got %v; want it stopped", err)
			}
			_, err = r.client.Resume(r.ctx, r.ID)
			s := r.suspended(err, "book")
			res, err = s.Resume(r.ctx, errand.Supply(s.Pending[0].ID, `{"day":3}`, nil))
			if got := r.completed(res, err, chat.Success)[0].Text; got != `seat {"day":3}` {
				r.Errorf("got %q", got)
			}
			r.ran(map[string]int{"book": 3, "request": 2})
		},
	}
}
