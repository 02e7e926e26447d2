package conformance_test

import (
	"context"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

func init() {
	scenarios["what hooks did to a request is on record"] = scenario{
		agent: func(l ledger) *errand.Agent {
			return &errand.Agent{
				Model: et.Then(func(*chat.Request) chat.Model {
					return []chat.Model{et.Say("rude"), done}[l.note("request")-1]
				}),
				Hooks: errand.Hooks{
					BeforeModel: func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
						req.Settings.Temperature, req.Messages = new(0.0), nil // neither is the same as not set
						return nil, nil
					},
					AfterModel: func(_ context.Context, reply *chat.Reply) error {
						if reply.Message().Text() == "rude" {
							return errand.Retry("be polite")
						}
						return nil
					},
				},
			}
		},
		check: func(r *rig) {
			run := r.start()
			res, err := run.Wait()
			r.completed(res, err)
			requests, err := run.Requests(r.ctx)
			r.must(err)
			if got := requests[0]; got.Settings.Temperature == nil || len(got.Messages) > 0 {
				r.Errorf("the request is on record with %+v and %d messages", got.Settings, len(got.Messages))
			}
			overruled := 0
			for e, err := range run.Events(r.ctx, 0) {
				r.must(err)
				if e.Overruled {
					overruled++
				}
			}
			if overruled != 1 {
				r.Errorf("%d replies are marked as overruled; want 1", overruled)
			}
		},
	}
}
