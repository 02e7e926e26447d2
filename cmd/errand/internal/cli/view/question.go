package view

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/errand-go/errand/internal/form"
	"github.com/errand-go/errand/journal"
)

// question describes the question of a parked call. Every line of the asker's own is indented.
func question(p journal.Pending) string {
	q := p.Question
	text := Line(fmt.Sprintf("%s asks, for %s (id %s):", cmp.Or(q.From, "Tool "+p.Tool), p.Agent, p.ID)) + "\n"
	text += "  " + strings.ReplaceAll(Text(strings.TrimSpace(q.Message)), "\n", "\n  ") + "\n"
	if q.URL != "" {
		text += "  If you trust it, open this page, and answer once you are done there: " + Line(q.URL) + "\n"
	}
	for _, f := range form.Fields(q.Schema) {
		text += "  - " + Line(f.Name+describeField(&f, false)) + "\n"
	}
	if !p.Live {
		text += "  In a call to " + Line(p.Tool) + " with " + Brief(string(p.Args), 200) + "\n"
	}
	return text
}

// describeField says what a field takes: as it is typed, or else as JSON.
func describeField(f *form.Field, typed bool) string {
	var choices []string
	for i, c := range f.Choices {
		switch {
		case !typed:
			choices = append(choices, c.Value)
		case f.Numbered():
			choices = append(choices, fmt.Sprintf("%d: %s", i+1, c.Label))
		default:
			choices = append(choices, c.Label)
		}
	}
	takes := cmp.Or(strings.Join(choices, ", "), f.Type, "anything")
	if f.Type == "array" && choices != nil {
		takes = "any of " + takes
	}
	if f.Default != "" {
		takes += "; " + f.Default + " by default"
	} else if !f.Required {
		takes += "; optional"
	}
	return strings.TrimRight(" ("+takes+") "+f.Description, " ")
}

// AnswerFlag returns the flag of "errand resume" that answers a question, with JSON to be filled in if it has fields.
func AnswerFlag(p journal.Pending) string {
	if len(form.Fields(p.Question.Schema)) > 0 {
		return "--result " + p.ID + "=JSON"
	}
	return "--result " + p.ID + "='{}'"
}

// answer asks whether to answer a question, and then for each of its fields.
func (q dialog) answer(ctx context.Context, call journal.Pending, canWait bool) journal.Decision {
	fields, prompt := form.Fields(call.Question.Schema), "Agree?"
	if len(fields) > 0 {
		prompt = "Answer it?"
	}
	choices := "y(es) or n(o)"
	if canWait {
		choices = "y(es), n(o) or l(ater)"
	}
	for {
		line, ok := q.readLine(ctx, prompt+" "+choices+": ")
		switch word := strings.ToLower(strings.TrimSpace(line)); {
		case !ok, (word == "l" || word == "later") && canWait:
			return journal.Decision{}
		case word == "n" || word == "no":
			return journal.Decision{ID: call.ID, Verdict: journal.Deny}
		case word == "y" || word == "yes":
			return q.fill(ctx, call, fields)
		}
	}
}

func (q dialog) fill(ctx context.Context, call journal.Pending, fields []form.Field) journal.Decision {
	values := map[string]json.RawMessage{}
	for len(fields) > 0 {
		f := &fields[0]
		line, ok := q.readLine(ctx, Line(f.Label+describeField(f, true))+": ")
		if !ok {
			return journal.Decision{}
		}
		value, err := f.Parse(line)
		if err != nil {
			fmt.Fprintln(q.out, "That will not do:", Line(err.Error()))
			continue
		}
		if value != nil {
			values[f.Name] = value
		}
		fields = fields[1:]
	}
	text, _ := json.Marshal(values) // each is valid
	return journal.Decision{ID: call.ID, Verdict: journal.Supply, Text: string(text)}
}
