package errand_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
)

func giving[T any](value T) func(context.Context, int) (T, error) {
	return func(context.Context, int) (T, error) { return value, nil }
}

func onlyErr[T any](_ T, err error) error { return err }

// doing returns a plan that has no answer.
func doing(code func(context.Context) error) *errand.Agent {
	return planOf(func(ctx context.Context) (string, error) { return "", code(ctx) })
}

// stepsOf returns each way in which a plan can come by a value.
func stepsOf[T any](value T) map[string]func(context.Context) error {
	return map[string]func(context.Context) error{
		`step "s"`: func(ctx context.Context) error { return onlyErr(errand.Do(ctx, "s", 0, giving(value))) },
		`item 1 of "m"`: func(ctx context.Context) error {
			return onlyErr(errand.Map(ctx, "m", []int{0}, 0, giving(value)))
		},
		`agent "a"`: func(ctx context.Context) error {
			return onlyErr(errand.CallAgent[T](ctx, agent("a", et.Say(asJSON(value))), "x"))
		},
	}
}

func TestARenamedFieldStopsTheRunAndIsNotReadAsZero(t *testing.T) {
	before, renamed := stepsOf(struct{ Total int }{5}), stepsOf(struct{ Amount int }{5})
	for step, code := range before {
		subtest(t, step, func(t *testing.T) {
			pay := gated("pay")
			r := durable(doing(func(ctx context.Context) error {
				if err := code(ctx); err != nil {
					return err
				}
				return onlyErr(errand.CallTool[string](ctx, "pay", pay.Tool, args{}))
			}))
			s := suspended(t)(r.Run(t.Context(), begin))
			code = renamed[step]
			_, err := r.Resume(t.Context(), "r", approvals(s.Pending)...)
			has(t, as[*errand.ConfigError](t, err).Error(), "the result of "+step+" does not fit")
			pay.ran(t, 0)
			code = before[step]
			completed(t)(r.Resume(t.Context(), "r"))
		})
	}
}

// A square writes a field that it does not read.
type square struct{ Side int }

func (s square) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct{ Side, Area int }{s.Side, s.Side * s.Side})
}

func TestUnusualValuesComeBackWhole(t *testing.T) {
	type tree []tree
	completed(t)(doing(func(ctx context.Context) error {
		equal(t, must(errand.Do(ctx, "square", 0, giving(square{3}))), square{3})
		equal(t, must(errand.Do(ctx, "time", 0, giving(time.Unix(5, 5)))).UnixNano(), 5_000_000_005)
		equal(t, must(errand.Do(ctx, "nil", 0, giving[*args](nil))), nil)
		equal(t, must(errand.Do(ctx, "empty", 0, giving(struct{}{}))), struct{}{})
		equal(t, len(must(errand.Do(ctx, "tree", 0, giving(tree{{}, {}})))), 2)
		equal(t, asJSON(must(errand.Do(ctx, "any", 0, giving[any](square{2})))), `{"Area":4,"Side":2}`)
		return nil
	}).Run(t.Context(), "go"))
}

func TestAValueThatJSONWouldEmptyIsRefusedBeforeAnythingRuns(t *testing.T) {
	type hidden struct{ n int }
	never := func(context.Context, int) ([]*hidden, error) { panic("it ran") }
	for what, code := range map[string]func(context.Context) error{
		`the result of step "s"`: func(ctx context.Context) error { return onlyErr(errand.Do(ctx, "s", 0, never)) },
		`a result of "m"`: func(ctx context.Context) error {
			return onlyErr(errand.Map(ctx, "m", []int{0}, 0, never))
		},
		`an item of "m"`: func(ctx context.Context) error {
			never := func(context.Context, hidden) (int, error) { panic("it ran") }
			return onlyErr(errand.Map(ctx, "m", []hidden{{1}}, 0, never))
		},
		`the answer of plan "p"`: func(ctx context.Context) error {
			return onlyErr(errand.CallAgent[string](ctx, errand.NewPlan("p", never), 0))
		},
		"the input's Value": func(ctx context.Context) error {
			return onlyErr(errand.CallAgent[string](ctx, agent("a", et.Say("x")), hidden{1}))
		},
	} {
		_, err := doing(code).Run(t.Context(), "go")
		has(t, as[*errand.ConfigError](t, err).Error(), what, "errand_test.hidden has no exported fields")
	}
}

func TestAStepWhoseResultCannotBeRecordedIsNotRepeatedUnasked(t *testing.T) {
	ran := 0
	r := durable(doing(func(ctx context.Context) error {
		return onlyErr(errand.Do(ctx, "send", 0, func(context.Context, int) (float64, error) {
			ran++
			return math.NaN(), nil
		}))
	}))
	_, err := r.Run(t.Context(), begin)
	has(t, err.Error(), `step "send" ran, but its result cannot be recorded`)
	equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
	equal(t, ran, 1)
}

// A receipt cannot be encoded without a panic.
type receipt struct{ Number *int }

func (r receipt) MarshalJSON() ([]byte, error) { return json.Marshal(*r.Number) }

func TestAStepWhoseResultPanicsAsItIsEncodedIsNotRepeatedUnasked(t *testing.T) {
	var paid int
	pay := func(context.Context, args) (receipt, error) { paid++; return receipt{}, nil }
	for name, step := range map[string]func(context.Context) error{
		"a step": func(ctx context.Context) error { return onlyErr(errand.Do(ctx, "pay", args{}, pay)) },
		"a tool": func(ctx context.Context) error {
			return onlyErr(errand.CallTool[string](ctx, "pay", errand.NewTool("pay", "", pay), args{}))
		},
	} {
		subtest(t, name, func(t *testing.T) {
			paid = 0
			r := durable(doing(step))
			_, err := r.Run(t.Context(), begin)
			_ = as[*errand.PanicError](t, err)
			equal(t, suspended(t)(r.ResumeFailed(t.Context(), "r")).Pending[0].Repeat, true)
			equal(t, paid, 1)
		})
	}
}

func TestWorkThatOnlyItsOrderWouldTellApartIsRefused(t *testing.T) {
	translator := func(name, language string) *errand.Agent {
		return &errand.Agent{Name: name, Instructions: language, Model: after(time.Minute, et.Say(language))}
	}
	for want, translate := range map[string]func(ctx context.Context, name, language string) (string, error){
		"two agents named 'to'": func(ctx context.Context, name, language string) (string, error) {
			return errand.CallAgent[string](ctx, translator(name, language), "text")
		},
		"two maps named 'to'": func(ctx context.Context, name, language string) (string, error) {
			items, err := errand.Map(ctx, name, []string{"text"}, 0, func(ctx context.Context, text string) (string, error) {
				return errand.CallAgent[string](ctx, translator("a", language), text)
			})
			return items[0].Value, err
		},
	} {
		subtest(t, want, func(t *testing.T) {
			names := [2]string{"to", "to"}
			r := durable(planOf(func(ctx context.Context) (texts [2]string, _ error) {
				var errs [2]error
				var asking sync.WaitGroup
				for i, language := range []string{"fr", "de"} {
					asking.Go(func() { texts[i], errs[i] = translate(ctx, names[i], language) })
				}
				asking.Wait()
				return texts, errors.Join(errs[:]...)
			}))
			_, err := r.Run(t.Context(), begin)
			has(t, as[*errand.ConfigError](t, err).Error(), want)
			names = [2]string{"to_fr", "to_de"}
			equal(t, completed(t)(r.Resume(t.Context(), "r")).Output, `["fr","de"]`)
		})
	}
}

func TestADeadlineGivesTheSameErrorAfterARestart(t *testing.T) {
	bubble(t, func(t *testing.T) {
		model, pay := et.Script(after(time.Hour, et.Say("late"))), gated("pay")
		r := durable(doing(func(ctx context.Context) error {
			brief, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			is(t, onlyErr(errand.CallAgent[string](brief, agent("a", model), "x")), context.Canceled)
			return onlyErr(errand.CallTool[string](ctx, "pay", pay.Tool, args{}))
		}))
		s := suspended(t)(r.Run(t.Context(), begin))
		completed(t)(crashed(t, r).Resume(t.Context(), "r", approvals(s.Pending)...))
		equal(t, len(model.Requests()), 1)
	})
}
