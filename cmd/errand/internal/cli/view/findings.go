package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/errand-go/errand/replay"
)

var fateHeadings = map[replay.Fate]string{
	replay.Ends: "The run ends", replay.Hangs: "The run hangs", replay.Stops: "The run stops, and can be resumed",
	replay.Unknown: "The recording cannot say", replay.Suspends: "The run waits for a person",
	replay.GoesOn: "The run goes on",
}

// Findings writes a drill's findings in groups, the worst first: all of them, or so many for each fate.
func Findings(w io.Writer, findings []replay.Finding, most int) error {
	out := bufio.NewWriter(w)
	steps, counts, shown := map[int]bool{}, map[replay.Fate]int{}, map[replay.Fate]int{}
	for _, f := range findings {
		steps[f.Step] = true
		counts[f.Run]++
	}
	fmt.Fprintf(out, "%s at %s.\n", counted(len(findings), "fault"), counted(len(steps), "step"))
	for _, g := range replay.Grouped(findings) {
		if shown[g.Run] == 0 {
			fmt.Fprintf(out, "\n%s (%s)\n", fateHeadings[g.Run], counted(counts[g.Run], "fault"))
		}
		shown[g.Run]++
		if most == 0 || shown[g.Run] <= most {
			writeGroup(out, &g)
		}
	}
	return out.Flush()
}

func writeGroup(out io.Writer, g *replay.Group) {
	faults := make([]string, len(g.Faults))
	for i, fault := range g.Faults {
		faults[i] = string(fault)
	}
	fmt.Fprintf(out, "  %s, %s (%s): %s\n", Line(g.Agent), Line(cmp.Or(g.Tool, "its model")), stepList(g.Steps),
		strings.Join(faults, ", "))
	field := func(name, text string) {
		if text != "" {
			fmt.Fprintf(out, "    %-9s %s\n", name, Brief(text, 240))
		}
	}
	field("heard by", listener(g))
	if len(g.Faults) > 1 && g.Told != "" {
		field("told", "("+string(g.Fault)+") "+g.Told)
	} else {
		field("told", g.Told)
	}
	field("repeats", strings.Join(g.Repeated, ", "))
	field("loses", strings.Join(g.Lost, ", "))
	field("note", g.Note)
	for setting := range strings.SplitSeq(g.Setting, "; ") {
		field("setting", setting)
	}
}

func listener(g *replay.Group) string {
	switch g.HeardBy {
	case replay.Model:
		return "its own model"
	case replay.Parent:
		return "the model of " + g.Listener
	case replay.Function:
		return "the function of " + g.Listener
	case replay.Caller:
		return "the calling program"
	case replay.Person:
		return "a person"
	}
	return string(g.HeardBy)
}

func stepList(steps []int) string {
	const listed = 6
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(steps[:min(len(steps), listed)]), "[]"), " ", ", ")
	switch {
	case len(steps) == 1:
		return "step " + text
	case len(steps) > listed:
		return fmt.Sprintf("steps %s and %d more", text, len(steps)-listed)
	}
	return "steps " + text
}
