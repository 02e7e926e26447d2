package telemetry_test

import (
	"context"
	"errors"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/errandtest"
)

func TestAPlanIsTracedWithItsItemsAndSteps(t *testing.T) {
	mended := false
	reader := &errand.Agent{Name: "reader", Model: errandtest.Say("read")}
	read := func(ctx context.Context, doc string) (string, error) {
		if doc == "bad" && !mended {
			return "", errors.New("unreadable")
		}
		return errand.CallAgent[string](ctx, reader, doc)
	}
	b := newBench(t, errand.NewPlan("", func(ctx context.Context, _ string) (int, error) {
		if _, err := errand.Map(ctx, "doc", []string{"good", "bad"}, 1, read); err != nil {
			return 0, err
		}
		return errand.Do(ctx, "send", 0, func(context.Context, int) (int, error) { return 0, nil })
	}))
	res := b.run()
	b.want(`
invoke_agent lead completed
  invoke_agent doc completed
    invoke_agent reader completed
      chat
  invoke_agent doc failed ERROR tool
  execute_tool do success`)
	mended = true
	if _, err := b.ResumeFailed(t.Context(), res.Run); err != nil {
		t.Fatal(err)
	}
	b.want(`
invoke_agent lead completed
  invoke_agent doc completed
    invoke_agent reader completed
      chat`)
}
