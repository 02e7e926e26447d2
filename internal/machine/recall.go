package machine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
)

const (
	toolRecall = "recall"
	recallPage = 16_000 // bytes
	// matchContext is how many bytes a search shows on each side of a match.
	matchContext = 120
)

var recallSpec = chat.ToolSpec{
	Description: "Searches or reads the parts of this conversation that were cut or removed to save space. " +
		"Use it instead of repeating a call.",
	Schema: json.RawMessage(`{"type":"object","properties":{` +
		`"pattern":{"type":"string","description":"A word or regular expression to search for"},` +
		`"id":{"type":"string","description":"The id of a call or of a match, to read it"},` +
		`"offset":{"type":"integer","description":"Where to go on, as the last page says"}}}`),
}

// recallName returns the name of the recall tool. A tool of the user's keeps its own.
func (a *Agent) recallName() string {
	name := toolRecall
	for a.tool(name) != nil {
		name += "_history"
	}
	return name
}

// recalls reports whether t is offered the recall tool, as it is from its first cut or compaction.
func (m *Machine) recalls(t *Task) bool {
	m.shown(t)
	return t.view.Compaction != nil || t.mem.view.wasCut
}

// An entry is a text, call or result in a history.
type entry struct {
	id    string // a call and its result share theirs
	tool  string
	label string
	text  string
	files []chat.File
}

// entriesOf returns the entries of a message. Its text has no id yet, and reasoning is left out.
func entriesOf(m chat.Message) (entries []entry) {
	m, _ = withEdits(m)
	said := entry{label: string(m.Role), text: m.Text()}
	for _, p := range m.Parts {
		switch {
		case p.File != nil:
			said.files = append(said.files, *p.File)
		case p.Call != nil:
			c := p.Call
			entries = append(entries, entry{id: c.ID, tool: c.Name, label: "call of " + c.Name, text: string(c.Args)})
		case p.Result != nil:
			r := p.Result
			label := fmt.Sprintf("result of %s (%s)", r.Name, r.Outcome)
			entries = append(entries, entry{r.CallID, r.Name, label, withDetails(r.Text, r.Details), r.Files})
		}
	}
	if said.text != "" || said.files != nil {
		entries = slices.Insert(entries, 0, said)
	}
	return entries
}

// entries returns those of t's whole history. Where a call's id has been used again since
// the call was dropped, the earlier ones get "~2" and so on, counting back.
func (t *Task) entries() (entries []entry) {
	later := map[string]int{}
	for i, m := range slices.Backward(t.Messages) {
		for _, e := range slices.Backward(entriesOf(m)) {
			given := e.id
			if n := later[given]; n > 0 {
				e.id = fmt.Sprintf("%s~%d", given, n+1)
			}
			if m.Role == chat.Assistant && given != "" {
				later[given]++
			}
			e.id = cmp.Or(e.id, fmt.Sprint("m", i+1))
			entries = append(entries, e)
		}
	}
	slices.Reverse(entries)
	return entries
}

type recallArgs struct {
	ID      string `json:"id"`
	Pattern string `json:"pattern"`
	Offset  int    `json:"offset"`
}

// recallTool pages through what an id names, through the matches of a pattern, or through a list of the history.
func (m *Machine) recallTool(c *call, args recallArgs) (mistake string) {
	if r := m.config.Replay.recalled(c); r != nil {
		m.succeedCall(c, r.Text, r.Files)
		return ""
	}
	entries, text := c.task.entries(), ""
	named := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.id != args.ID })
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.tool == c.Name }) // which only repeat others
	var files []chat.File
	switch {
	case args.Pattern != "" && len(named) > 0:
		text = cmp.Or(search(named, args.Pattern), search(entries, args.Pattern))
	case args.Pattern != "":
		text = search(entries, args.Pattern)
	case len(named) > 0:
		if earlier := args.ID + "~2"; slices.ContainsFunc(entries, func(e entry) bool { return e.id == earlier }) {
			text = fmt.Sprintf(textEarlierEntry, earlier)
		}
		for _, e := range named {
			text += fmt.Sprintf("%s:\n%s\n", e.label, e.text)
			files = append(files, e.files...)
		}
	case args.ID != "":
		m.refuseCall(c, fmt.Sprintf(textNoEntry, brief(args.ID)))
		return ""
	default:
		text = outline(entries)
	}
	text = cmp.Or(text, textNoMatch)
	if args.Offset < 0 || args.Offset >= len(text) {
		return fmt.Sprintf("offset must be between 0 and %d.", len(text)-1)
	}
	from := boundary(text, args.Offset)
	to := boundary(text, from+max(min(m.room(c.task), recallPage), 4))
	page := text[from:to]
	if to < len(text) {
		page += fmt.Sprintf(textMoreRecalled, from, to, len(text), c.Name, to)
	}
	if from > 0 {
		files = nil
	}
	m.succeedCall(c, page, files)
	return ""
}

func outline(entries []entry) string {
	var b strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&b, "[id %s] %s: %s\n", e.id, e.label, beginning(e.text, 80))
	}
	return b.String()
}

// maxMatches bounds the work of a search.
const maxMatches = 1000

// search returns a line for each match of a pattern, oldest first. Case is ignored, and
// what is no regular expression is taken literally.
func search(entries []entry, pattern string) string {
	pattern = pattern[:boundary(pattern, 1000)]
	literal := regexp.QuoteMeta(pattern)
	re, err := regexp.Compile("(?im)" + literal + "|(?:" + pattern + ")")
	if err != nil {
		re = regexp.MustCompile("(?i)" + literal)
	}
	var b strings.Builder
	left, isPlain, words := maxMatches, literal == pattern, withoutCase(pattern)
	for _, e := range entries {
		if isPlain && !strings.Contains(withoutCase(e.text), words) { // many times faster than the expression
			continue
		}
		shownTo := -1
		for _, at := range re.FindAllStringIndex(e.text, maxMatches) {
			if at[1] <= shownTo {
				continue
			}
			from := boundary(e.text, max(at[0]-matchContext, 0))
			shownTo = boundary(e.text, min(at[1], at[0]+2*matchContext)+matchContext)
			fmt.Fprintf(&b, "[id %s] %s: %s\n", e.id, e.label, strings.Join(strings.Fields(e.text[from:shownTo]), " "))
			left--
			if left == 0 {
				return b.String() + textTooManyMatches
			}
		}
	}
	return b.String()
}

// withoutCase gives one form to all the cases of a letter, such as Σ, σ and ς.
func withoutCase(text string) string { return strings.ToLower(strings.ToUpper(text)) }
