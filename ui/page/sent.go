package page

import (
	"fmt"
	"slices"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// A sent is a request as its model got it.
type sent struct {
	Agent    string  `json:"agent"`
	Model    string  `json:"model"`
	Setup    []block `json:"setup"`
	Messages []block `json:"messages"`
}

type block struct {
	Title string `json:"title"`
	Text  string `json:"text"`
}

func (p *Page) modelRequest(r *request) (*sent, error) {
	run, err := p.runner.Attach(r.Context(), r.query("run"))
	if err != nil {
		return nil, err
	}
	requests, err := run.Requests(r.Context())
	if err != nil {
		return nil, err
	}
	step := r.number("step")
	i := slices.IndexFunc(requests, func(q journal.Request) bool { return q.Step == step })
	if i < 0 {
		return nil, mistake("the run made no request at step %d", step)
	}
	q := &requests[i]
	return &sent{q.Agent, q.Model, setupBlocks(&q.Setup), messageBlocks(q.Messages)}, nil
}

func setupBlocks(s *journal.Setup) []block {
	blocks := []block{{"Instructions", s.Instructions}, {"Settings", indent(encode(s.Settings))}}
	if s.Output != nil {
		blocks = append(blocks, block{"Schema of the answer", indent(s.Output)})
	}
	for _, tool := range s.Tools {
		blocks = append(blocks, block{"Tool " + tool.Name, tool.Description + "\n\n" + indent(tool.Schema)})
	}
	return blocks
}

func messageBlocks(messages []chat.Message) []block {
	blocks := []block{}
	for _, m := range messages {
		for _, part := range m.Parts {
			b := block{string(m.Role), part.Text}
			switch {
			case part.Call != nil:
				b = block{fmt.Sprintf("%s calls %s (%s)", m.Role, part.Call.Name, part.Call.ID), indent(part.Call.Args)}
			case part.Result != nil:
				b.Title = fmt.Sprintf("result of %s (%s): %s", part.Result.Name, part.Result.CallID, part.Result.Outcome)
				b.Text = resultText(part.Result)
			case part.File != nil:
				b.Text = fileText(part.File)
			case part.Kind != chat.KindText:
				b.Title += ", " + string(part.Kind)
			}
			blocks = append(blocks, b)
		}
	}
	return blocks
}
