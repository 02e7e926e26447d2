package ui_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/errand-go/errand"
)

// planned makes the root a plan that gives the fixture's agent each word of its prompt.
func planned(r *errand.Runner) {
	lead := r.Agent
	each := func(ctx context.Context, word string) (string, error) {
		if word == "crash" {
			return "", errors.New(canary)
		}
		return errand.CallAgent[string](ctx, lead, word)
	}
	r.Agent = errand.NewPlan("plan", func(ctx context.Context, prompt string) (string, error) {
		items, err := errand.Map(ctx, "word", strings.Fields(prompt), 1, each)
		if err != nil {
			return "", err
		}
		return errand.Do(ctx, "count", len(items), func(_ context.Context, n int) (string, error) {
			return fmt.Sprint(n, " words"), nil
		})
	})
}

func TestAPlanShowsItsItemsAndItsAnswer(t *testing.T) {
	eachProtocol(t, func(t *testing.T, path string) {
		f := serve(t, nil, planned)
		stream := f.do(200, "POST", path, "ann", saying("crash pay"))
		has(t, stream, "plan 'word' returned an error", "plan/word/lead", f.runs()[0].Pending[0].ID)
		f.approveAll()
		f.hasPaid(5)
		history := f.do(200, "GET", path+"/t/messages", "ann", "")
		has(t, history, "2 words")
		lacks(t, stream+history, canary)
	})
}
