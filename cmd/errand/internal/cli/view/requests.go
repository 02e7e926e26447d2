package view

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// Requests writes what each request held. Whatever its task's last request held too is not repeated.
func Requests(w io.Writer, requests []journal.Request) error {
	out := bufio.NewWriter(w)
	last := map[string]*journal.Request{}
	for i := range requests {
		r := &requests[i]
		fmt.Fprintf(out, "Step %d: %s", r.Step, Line(r.Agent))
		if r.Model != "" {
			fmt.Fprintf(out, " to %s", Line(r.Model))
		}
		if r.Compacting {
			fmt.Fprint(out, ", for a summary")
		}
		fmt.Fprintln(out)
		writeRequest(out, r, cmp.Or(last[r.Task], new(journal.Request)))
		fmt.Fprintln(out)
		last[r.Task] = r
	}
	return out.Flush()
}

func writeRequest(out io.Writer, r, last *journal.Request) {
	if r.Instructions != last.Instructions {
		writeField(out, "instructions", r.Instructions)
	}
	if !reflect.DeepEqual(r.Tools, last.Tools) {
		names := make([]string, len(r.Tools))
		for i, tool := range r.Tools {
			names[i] = tool.Name
		}
		writeField(out, "tools", strings.Join(names, ", "))
	}
	same := 0
	for same < min(len(r.Messages), len(last.Messages)) && reflect.DeepEqual(r.Messages[same], last.Messages[same]) {
		same++
	}
	if same > 0 {
		writeField(out, "messages", fmt.Sprintf("the first %d of step %d", same, last.Step))
	}
	for _, m := range r.Messages[same:] {
		for _, part := range m.Parts {
			writePart(out, string(m.Role), part)
		}
	}
}

func writePart(out io.Writer, role string, part chat.Part) {
	switch {
	case part.Call != nil:
		writeField(out, role+" calls "+part.Call.Name, string(part.Call.Args))
	case part.Result != nil:
		writeField(out, fmt.Sprintf("%s (%s)", part.Result.Name, part.Result.Outcome), part.Result.Text)
	case part.File != nil:
		writeField(out, role, fmt.Sprintf("[a file: %s, %d bytes]", part.File.MediaType, len(part.File.Data)))
	case part.Kind == chat.KindReasoning:
		writeField(out, role+" reasons", part.Text)
	default:
		writeField(out, role, part.Text)
	}
}

// writeField indents every line of text, so that none can pass for a heading.
func writeField(out io.Writer, name, text string) {
	fmt.Fprintf(out, "  %s: %s\n", Line(name), strings.ReplaceAll(cmp.Or(Text(text), "(none)"), "\n", "\n    "))
}
