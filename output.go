package errand

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/errand-go/errand/internal/schema"
	"github.com/errand-go/errand/journal"
)

// Output declares what an agent's answer must be. The zero value takes any text.
// An answer that does not fit goes back to the model with the reason.
type Output struct {
	// Retries is how many unusable answers in a row are sent back. Zero means 2, and [None] means 0.
	Retries int

	schema   *schema.Schema
	validate func(ctx context.Context, answer string) error
}

// OutputOf asks for JSON that fits T, as in [NewTool], or for text if T is string. validate may be
// nil; it returns [Retry] to refuse an answer. Read the value from the result with [Decode].
func OutputOf[T any](validate func(context.Context, T) error) Output {
	o := Output{validate: func(ctx context.Context, answer string) error {
		value, err := decode[T](answer)
		if err != nil {
			return Retry("%v", err)
		}
		if validate == nil {
			return nil
		}
		return validate(ctx, value)
	}}
	if _, isText := any(new(T)).(*string); !isText {
		o.schema = schema.For(reflect.TypeFor[T]())
	}
	return o
}

// RawOutput asks for JSON that matches a JSON Schema.
func RawOutput(text json.RawMessage) Output { return Output{schema: schema.Parse(text)} }

// Decode returns the answer of a completed run as a T.
func Decode[T any](res *Result) (T, error) {
	if res.Output == "" {
		return *new(T), errors.New("errand: the run has no answer")
	}
	return decode[T](res.Output)
}

// DecodeTask returns the answer of a completed task, such as one of [Result.Tasks], as a T.
func DecodeTask[T any](task Task) (T, error) {
	if task.Status != journal.Completed {
		return *new(T), fmt.Errorf("errand: task %s has no answer, since it is %s", task.ID, task.Status)
	}
	return decode[T](task.Output)
}

func decode[T any](answer string) (value T, err error) {
	if text, isText := any(&value).(*string); isText {
		*text = answer
		return value, nil
	}
	err = schema.Decode([]byte(answer), &value)
	return value, err
}

// check returns an answer's value, if that is not just its text.
func (o *Output) check(ctx context.Context, answer string) (value string, err error) {
	if o.schema != nil {
		text, mismatch := o.schema.Answer(answer)
		if mismatch != "" {
			return "", Retry("it must be JSON that matches the schema: %s", mismatch)
		}
		if string(text) != answer {
			value, answer = string(text), string(text)
		}
	}
	if o.validate != nil {
		err = o.validate(ctx, answer)
	}
	return value, err
}
