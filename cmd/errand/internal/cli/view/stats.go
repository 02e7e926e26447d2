package view

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
	"github.com/errand-go/errand/stats"
)

// table writes rows whose cells are parted by tabs, and have been escaped.
func table(out io.Writer, head string, rows []string) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, head)
	for _, row := range rows {
		fmt.Fprintln(w, strings.TrimRight(row, "\t"))
	}
	_ = w.Flush() // out keeps the error
}

// costCell never shows an unknown cost as nothing, or as all there was.
func costCell(u chat.Usage) string {
	switch {
	case u.Cost > 0 && u.Unpriced > 0:
		return dollars(u.Cost) + "+"
	case u.Cost > 0:
		return dollars(u.Cost)
	case u.Unpriced > 0:
		return "unknown"
	}
	return "$0"
}

// Stats writes a report's tables.
func Stats(w io.Writer, r *stats.Report) error {
	out := bufio.NewWriter(w)
	var statuses, agents, tools, periods []string
	for _, status := range slices.Sorted(maps.Keys(r.Statuses)) {
		statuses = append(statuses, fmt.Sprint(r.Statuses[status], " ", Line(string(status))))
	}
	fmt.Fprintf(out, "%s (%s): %s\n\n", counted(r.Runs, "run"), strings.Join(statuses, ", "), Usage(r.Usage))
	for _, a := range r.Agents {
		agents = append(agents, fmt.Sprintf("%s\t%d\t%d\t%d\t%d\t%d\t%s\t%s",
			Line(a.Agent), a.Tasks, a.Failed, a.Usage.Requests, a.FailedRequests,
			a.Usage.InputTokens+a.Usage.OutputTokens, costCell(a.Usage), lastError(a.LastError)))
	}
	table(out, "AGENT\tTASKS\tFAILED\tREQUESTS\tERRORS\tTOKENS\tCOST\tLAST ERROR", agents)
	for _, t := range r.Tools {
		mean := time.Duration(t.Seconds / float64(max(t.Calls, 1)) * float64(time.Second))
		tools = append(tools, fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%d\t%d\t%s\t%s", Line(t.Agent), Brief(t.Tool, 64), t.Calls,
			t.Failed, t.Interrupted, t.Denied, t.Retries, duration(mean), lastError(t.LastError)))
	}
	if tools != nil {
		fmt.Fprintln(out)
		table(out, "AGENT\tTOOL\tCALLS\tFAILED\tINTERRUPTED\tDENIED\tRETRIES\tMEAN\tLAST ERROR", tools)
	}
	for _, p := range r.Periods {
		failedTasks, failedCalls := 0, 0
		for _, a := range p.Agents {
			failedTasks += a.Failed
		}
		for _, t := range p.Tools {
			failedCalls += t.Failed
		}
		periods = append(periods, fmt.Sprintf("%s\t%d\t%d\t%d\t%d\t%d\t%s", p.Start.Format("2006-01-02 15:04"), p.Runs,
			p.Statuses[journal.Failed], failedTasks, failedCalls, p.Usage.Requests, costCell(p.Usage)))
	}
	if periods != nil {
		fmt.Fprintln(out)
		table(out, "FROM (UTC)\tRUNS\tFAILED\tFAILED TASKS\tFAILED CALLS\tREQUESTS\tCOST", periods)
	}
	return out.Flush()
}

func lastError(text string) string {
	if text == "" {
		return "-"
	}
	return Brief(text, 50)
}
