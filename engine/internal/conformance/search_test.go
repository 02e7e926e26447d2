package conformance_test

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/skills"
)

type shelved []errand.Tool

func (s shelved) Open(context.Context) ([]errand.Tool, func(), error) { return s, nil, nil }

func init() {
	scenarios["a found tool and a tool's instructions outlast a suspension"] = scenario{
		agent: func(l ledger) *errand.Agent {
			learn := l.tool("learn", func(ctx context.Context, _ int) error {
				errand.Instruct(ctx, "the handbook", "Pay on time.")
				return nil
			})
			return &errand.Agent{
				Model: et.Script(call("learn"), et.Call("search_tools", `{"query":"pay"}`), ifOffered("pay", call("pay")),
					ifOffered("pay", call("learn")), done),
				Tools: tools(learn), Toolsets: []errand.Toolset{shelved{approved(l.tool("pay", nil))}},
				Context: errand.Context{ToolSearch: errand.AlwaysSearch},
			}
		},
		check: func(r *rig) {
			_, err := r.start().Wait()
			s := r.suspended(err, "pay")
			res, err := s.Resume(r.ctx, errand.Approve(s.Pending[0].ID))
			got := r.completed(res, err, chat.Success, chat.Success, chat.Success, chat.Success)
			if !strings.Contains(got[0].Text, "Pay on time.") || strings.Contains(got[3].Text, "Pay on time.") {
				r.Errorf("the instructions came as %q, and then %q", got[0].Text, got[3].Text)
			}
			r.ran(map[string]int{"learn": 2, "pay": 1})
		},
	}
}

func init() {
	scenarios["a skill is loaded and its file is read"] = scenario{
		agent: func(ledger) *errand.Agent {
			here, _ := filepath.Abs(".") // a worker has the same folder
			return &errand.Agent{
				Model: et.Script(et.Call("skill", `{"name":"go"}`),
					et.Call("skill", `{"name":"go","file":"search_test.go"}`), done),
				Tools: tools(skills.Tool(here, []skills.Skill{{Name: "go", Instructions: "Test it.", Dir: here}})),
			}
		},
		check: func(r *rig) {
			res, err := r.start().Wait()
			got := r.completed(res, err, chat.Success, chat.Success)
			if !strings.Contains(got[0].Text, "Test it.") || !strings.HasPrefix(got[1].Text, "1\tpackage") {
				r.Errorf("got %.200q and %.200q", got[0].Text, got[1].Text)
			}
		},
	}
}
