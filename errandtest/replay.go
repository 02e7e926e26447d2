package errandtest

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/replay"
)

var recordAgain bool

func init() {
	if testing.Testing() {
		flag.BoolVar(&recordAgain, "errand.record", false,
			"record again, with the real model, each recording that errandtest.Replay finds to differ")
	}
}

// Replay fails the test, with a diff, unless the agent does just what the recording in a file shows.
// It asks no model and runs no tool. See [replay.Run].
//
// With "go test -errand.record", a recording that differs is made again by [replay.Live]: the real model is
// asked, calls get their recorded results, and only idempotent ones that the recording lacks are run. What the
// patterns match is masked. A recording that was redacted is not replaced without them.
func Replay(t testing.TB, file string, agent *errand.Agent, redact ...*regexp.Regexp) *replay.Report {
	t.Helper()
	rec := readRecording(t, file)
	report, err := replay.Run(t.Context(), agent, rec)
	if err == nil && report.Difference != nil && recordAgain {
		report, err = replay.Run(t.Context(), agent, record(t, file, agent, rec, redact))
	}
	switch {
	case err != nil:
		t.Fatalf("%s: %v", file, err)
	case report.Difference != nil:
		t.Errorf("%s differs at %vIf that is meant, record it again with -errand.record.", file, report.Difference)
	}
	return report
}

func readRecording(t testing.TB, file string) *replay.Recording {
	t.Helper()
	rec, err := replay.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return rec
}

func record(
	t testing.TB,
	file string,
	agent *errand.Agent,
	old *replay.Recording,
	redact []*regexp.Regexp,
) *replay.Recording {
	t.Helper()
	if old.Redacted() && len(redact) == 0 {
		t.Fatalf("%s is redacted: to record it again, give Replay the patterns", file)
	}
	live, err := replay.Live(t.Context(), agent, old, &replay.LiveOptions{RunIdempotent: true})
	switch {
	case err != nil:
		t.Fatalf("%s was not recorded again: %v", file, err)
	case live.Left != nil:
		t.Fatalf("%s was not recorded again: %v. Export a new run in its place.", file, live.Left)
	case isNewFailure(live.Live.Failure, live.Recorded.Failure):
		t.Fatalf("%s was not recorded again, since the run now fails: %v", file, live.Live.Failure)
	}
	rec, err := live.Recording.Redact(redact...)
	if err == nil {
		err = rec.WriteFile(file)
	}
	if err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	t.Logf("%s is recorded again\n%s", file, live.Diff)
	return rec
}

func isNewFailure(live, recorded *errand.Failure) bool {
	return live != nil && (recorded == nil || live.Kind != recorded.Kind || live.Public != recorded.Public)
}

// An Expectation reports whether a finding of a drill is acceptable.
type Expectation func(replay.Finding) bool

// NoFaultEndsTheRun accepts every fate but [replay.Ends], so also a run that hangs or whose fate is unknown.
func NoFaultEndsTheRun(f replay.Finding) bool { return f.Run != replay.Ends }

// NoFaultHangsTheRun accepts a call that has a timeout, or is under an agent that has one.
func NoFaultHangsTheRun(f replay.Finding) bool { return f.Run != replay.Hangs }

// NeverRepeats accepts a finding in which none of the tools runs a second time. With no tools given, no
// tool at all may.
func NeverRepeats(tools ...string) Expectation {
	return func(f replay.Finding) bool {
		return !slices.ContainsFunc(f.Repeated, func(call string) bool {
			_, tool, _ := strings.Cut(call, ": ")
			return len(tools) == 0 || slices.Contains(tools, tool)
		})
	}
}

// Drill tries each fault at each step of the recording in a file, and fails the test for the findings that an
// expectation does not accept. It asks no model and runs no tool. See [replay.Drill].
func Drill(t testing.TB, file string, agent *errand.Agent, expect ...Expectation) []replay.Finding {
	t.Helper()
	findings, err := replay.Drill(t.Context(), agent, readRecording(t, file))
	if err != nil {
		t.Fatalf("%s: %v", file, err)
	}
	unwanted := slices.DeleteFunc(slices.Clone(findings), func(f replay.Finding) bool {
		return !slices.ContainsFunc(expect, func(accepts Expectation) bool { return !accepts(f) })
	})
	for _, g := range replay.Grouped(unwanted) {
		t.Errorf("%s: %s", file, describe(&g))
	}
	return findings
}

func describe(g *replay.Group) string {
	text := fmt.Sprintf("with %q at steps %v (%s), the run's fate is %q\nheard by: %s", g.Faults, g.Steps,
		strings.TrimSpace(g.Agent+" "+g.Tool), g.Run, strings.TrimSpace(string(g.HeardBy)+" "+g.Listener))
	for _, field := range [][2]string{
		{"told", g.Told}, {"repeats", strings.Join(g.Repeated, ", ")}, {"loses", strings.Join(g.Lost, ", ")},
		{"note", g.Note}, {"setting", g.Setting},
	} {
		if field[1] != "" {
			text += "\n" + field[0] + ": " + field[1]
		}
	}
	return text
}
