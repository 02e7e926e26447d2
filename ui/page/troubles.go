package page

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/internal/tree"
	"github.com/errand-go/errand/journal"
)

// A class keeps failures apart from what was mended by itself, and from what somebody wanted.
type class int

const (
	failure    class = iota // as [journal.Event.IsFailure] has it, by which the list counts too
	otherError              // a call's real error, which ended no task
	retry
	cancellation
)

// A trouble sets what really happened at a node beside what a model was told of it.
type trouble struct {
	class  class
	node   *tree.Node
	what   string
	real   string // empty if the failure was meant for the model
	told   string
	reader string // the agent that was told
}

// troubles are those of one run. The zero value has none.
type troubles struct {
	changed int // the Seq of the last event that changed them
	all     []*trouble
	// untold has, by task, its crash or cancellation for its parent, or its unusable reply for itself.
	untold map[*tree.Node]*trouble
	// fatal has, by task, the last error that may yet end it. Its crash is then listed in that one's place.
	fatal map[*tree.Node]*trouble
	// crashes are by failure, which the agents above pass up if they do not contain it.
	crashes map[[2]string]*trouble
}

// apply notes an event of a task, and of one of its calls unless that is nil.
func (t *troubles) apply(e *journal.Event, run *tree.Tree, task, call *tree.Node) {
	if t.untold == nil {
		t.untold, t.fatal = map[*tree.Node]*trouble{}, map[*tree.Node]*trouble{}
		t.crashes = map[[2]string]*trouble{}
	}
	reports := false
	for _, id := range e.Reported {
		reports = reports || t.untold[run.Task(id)] != nil
		t.tell(t.untold[run.Task(id)], e, task)
	}
	switch {
	case e.Call != "" && call == nil: // it is a plan's function, whose end is that of its task
	case e.Kind == journal.TaskReopened, e.Kind == journal.CallReopened:
		t.noteReopened(cmp.Or(call, task), e)
	case e.Kind == journal.CallRetrying:
		t.add(retry, call, "call retried", e)
	case e.Retry != nil && e.Failure != nil:
		t.add(retry, task, "request retried", e)
	case e.NoFiles != nil:
		t.add(retry, task, "file left out", e)
	case e.Kind == journal.Compacted && e.Failure != nil:
		t.add(retry, task, "no summary", e)
	case e.Kind == journal.Replied && e.Failure != nil && len(e.Reply.Message().Calls()) == 0:
		t.untold[task] = t.add(retry, task, "unusable reply", e)
	case e.Kind == journal.TaskTold && e.Injected:
		t.tell(t.untold[task], e, task)
	case e.Kind == journal.RunStopping && e.IsFailure():
		t.add(failure, task, "stopped the run", e)
	case e.Kind == journal.TaskEnded && e.Status == journal.Cancelled:
		t.untold[task] = t.add(cancellation, task, "cancelled", e)
	case e.Kind == journal.TaskEnded && e.Status == journal.Failed:
		t.noteCrash(task, e)
	case e.Kind == journal.CallSettled && e.IsFailure():
		t.tell(t.add(failure, call, string(e.Result.Outcome), e), e, task)
	case e.Kind == journal.CallSettled && !reports:
		t.noteResult(e, task, call)
	}
}

// noteResult notes a call's result that does not count as a failure.
func (t *troubles) noteResult(e *journal.Event, task, call *tree.Node) {
	switch outcome := e.Result.Outcome; {
	case outcome != chat.Failed && outcome != chat.Interrupted:
	case call.Delegate != nil && t.untold[call.Delegate] != nil:
		t.tell(t.untold[call.Delegate], e, task)
	case outcome == chat.Interrupted:
		t.tell(t.add(cancellation, call, "interrupted", e), e, task)
	default:
		failed := t.add(otherError, call, string(outcome), e)
		t.tell(failed, e, task)
		t.fatal[task] = cmp.Or(t.fatal[task], failed)
	}
}

// noteCrash lists the error that ended a task once, however many of the tasks above it ends too.
func (t *troubles) noteCrash(task *tree.Node, e *journal.Event) {
	cause := cmp.Or(e.Failure, new(journal.Failure))
	if own := t.fatal[task]; own != nil && own.real == realError(cause) {
		t.all, t.changed = slices.DeleteFunc(t.all, func(other *trouble) bool { return other == own }), e.Seq
	}
	id := [2]string{cause.Agent, cause.Message}
	if e.IsFailure() {
		t.crashes[id] = t.add(failure, task, "crashed", e)
	} else if below := t.crashes[id]; below != nil {
		below.told, below.reader, t.changed = "", "", e.Seq // that model was never asked again
	}
	t.untold[task] = t.crashes[id]
}

func (t *troubles) noteReopened(n *tree.Node, e *journal.Event) {
	delete(t.fatal, n)
	for _, one := range t.all {
		if one.node == n && one.class == failure && !strings.HasSuffix(one.what, triedAgain) {
			one.what, t.changed = one.what+triedAgain, e.Seq
			if e.Retried {
				one.class = retry
			}
		}
	}
}

const triedAgain = ", and was run again"

func (t *troubles) add(c class, n *tree.Node, what string, e *journal.Event) *trouble {
	added := &trouble{class: c, node: n, what: what, real: realError(e.Failure)}
	t.all, t.changed = append(t.all, added), e.Seq
	return added
}

// tell notes the event that first told a model of a trouble, which may be nil.
func (t *troubles) tell(of *trouble, e *journal.Event, reader *tree.Node) {
	if of == nil || of.reader != "" {
		return
	}
	of.told, of.reader, t.changed = e.Text, reader.Name, e.Seq
	if e.Result != nil {
		of.told = resultText(e.Result)
	}
}

// A list has the troubles of one class, by cause.
type list struct {
	Count      int     `json:"count"`
	Causes     []cause `json:"causes,omitempty"`
	MoreCauses int     `json:"moreCauses,omitzero"`
}

// A cause is what several troubles have in common, in the words of the first.
type cause struct {
	Name   string  `json:"name"` // of the agent or the tool
	What   string  `json:"what"`
	Real   string  `json:"real,omitempty"`
	Told   string  `json:"told,omitempty"`
	Reader string  `json:"reader,omitempty"`
	Count  int     `json:"count"`
	Places []place `json:"places"` // the first of them
}

// A place is a row that met a trouble, named by its task.
type place struct {
	Row   int    `json:"row"`
	Agent string `json:"agent"`
	Task  string `json:"task"`
}

const (
	maxCauses = 100
	maxPlaces = 100
)

// particulars are numbers and ids, in which errors with one cause differ.
var particulars = regexp.MustCompile(`HTTP \d{3}|\w*\d\w*`)

func general(text string) string {
	line, _, _ := strings.Cut(shorten(text, 300), "\n")
	return particulars.ReplaceAllStringFunc(line, func(word string) string {
		if strings.HasPrefix(word, "HTTP ") {
			return word
		}
		return "#"
	})
}

func (t *troubles) list(c class) (l list) {
	index := map[[3]string]int{}
	for _, one := range t.all {
		if one.class != c {
			continue
		}
		l.Count++
		id := [3]string{one.node.Name, one.what, general(cmp.Or(one.real, one.told))}
		i, known := index[id]
		if !known {
			i, index[id] = len(l.Causes), len(l.Causes)
			l.Causes = append(l.Causes, cause{
				Name: one.node.Name, What: one.what, Real: shorten(one.real, 1000), Told: shorten(one.told, 1000),
				Reader: one.reader,
			})
		}
		l.Causes[i].add(one.node)
	}
	l.MoreCauses = max(0, len(l.Causes)-maxCauses)
	l.Causes = l.Causes[:len(l.Causes)-l.MoreCauses]
	return l
}

func (c *cause) add(n *tree.Node) {
	c.Count++
	task := n
	if !n.IsTask() {
		task = n.ParentTask
	}
	if at := (place{key(n), task.Path, about(task)}); len(c.Places) < maxPlaces && !slices.Contains(c.Places, at) {
		c.Places = append(c.Places, at)
	}
}

func (t *troubles) count(c class) (n int) {
	for _, one := range t.all {
		if one.class == c {
			n++
		}
	}
	return n
}
