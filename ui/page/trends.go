package page

import (
	"time"

	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/stats"
)

// trends are the failures and the cost of the runs that were active in a range of time.
type trends struct {
	Runs    int         `json:"runs"`
	Unread  int         `json:"unread"`
	Periods []time.Time `json:"periods"` // when each begins
	All     series      `json:"all"`
	Agents  []agentLine `json:"agents"`
	Tools   []toolLine  `json:"tools"`
	Total   stats.Agent `json:"total"` // of all agents
}

// A series has a figure for each period.
type series struct {
	FailedTasks []int     `json:"failedTasks"`
	FailedCalls []int     `json:"failedCalls"`
	Cost        []float64 `json:"cost"`
	Unpriced    []int     `json:"unpriced"`
}

func newSeries(n int) series {
	return series{make([]int, n), make([]int, n), make([]float64, n), make([]int, n)}
}

func (s series) addAgent(i int, a *stats.Agent) {
	s.FailedTasks[i] += a.Failed
	s.Cost[i] += a.Usage.Cost
	s.Unpriced[i] += a.Usage.Unpriced
}

type agentLine struct {
	stats.Agent
	Series series `json:"series"`
}

type toolLine struct {
	stats.Tool
	Series series `json:"series"`
}

const maxDays = 366

// trends covers so many days, or one day by the hour.
func (p *Page) trends(r *request) (*trends, error) {
	n, period := r.number("days"), 24*time.Hour
	if n < 1 || n > maxDays {
		return nil, mistake("the range must be 1 to %d days", maxDays)
	} else if n == 1 {
		n, period = 24, time.Hour
	}
	since := time.Now().UTC().Truncate(period).Add(-time.Duration(n-1) * period)
	report, err := stats.Read(r.Context(), p.store, journal.Filter{Since: since}, period)
	if err != nil {
		return nil, err
	}
	t := &trends{
		Runs: report.Runs, Unread: len(report.Unread), All: newSeries(n), Agents: []agentLine{}, Tools: []toolLine{},
	}
	for i := range n {
		t.Periods = append(t.Periods, since.Add(time.Duration(i)*period))
	}
	agents, tools := map[string]series{}, map[[2]string]series{}
	for _, a := range report.Agents {
		agents[a.Agent] = newSeries(n)
		t.Agents = append(t.Agents, agentLine{a, agents[a.Agent]})
		t.Total.Tasks += a.Tasks
		t.Total.Failed += a.Failed
	}
	t.Total.Usage = report.Usage
	for _, tool := range report.Tools {
		own := newSeries(n)
		tools[[2]string{tool.Agent, tool.Tool}] = own
		t.Tools = append(t.Tools, toolLine{tool, own})
	}
	for _, figures := range report.Periods {
		i := int(figures.Start.Sub(since) / period)
		if i < 0 || i >= n {
			continue
		}
		for _, a := range figures.Agents {
			t.All.addAgent(i, &a)
			agents[a.Agent].addAgent(i, &a)
		}
		for _, tool := range figures.Tools {
			tools[[2]string{tool.Agent, tool.Tool}].FailedCalls[i] += tool.Failed
			if tool.Tool != "task" { // whose failures are there as those of tasks
				t.All.FailedCalls[i] += tool.Failed
				agents[tool.Agent].FailedCalls[i] += tool.Failed
			}
		}
	}
	return t, nil
}
