package machine

import (
	"bytes"
	"maps"
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// The labels in which the command keeps what a run was started with.
const (
	LabelFile   = "errand.file"
	LabelRoot   = "errand.root"
	LabelModel  = "errand.model"
	LabelEngine = "errand.engine"
)

// The labels in which a chat's turn says who sent its prompt, and what the client calls that.
const (
	LabelCaller  = "errand.caller"
	LabelMessage = "errand.message"
)

// InheritLabels returns the labels of a run that continues one with the earlier labels. Its own
// win. Of errand's labels, only the command's file, root and model are passed on.
func InheritLabels(earlier, own map[string]string) map[string]string {
	labels := maps.Clone(own)
	for key, value := range earlier {
		_, set := own[key]
		if !set && (!strings.HasPrefix(key, "errand.") || key == LabelFile || key == LabelRoot || key == LabelModel) {
			setKey(&labels, key, value)
		}
	}
	return labels
}

// ChangedLabel returns the key of a label, other than errand's own, to which own gives another value than
// earlier, or "".
func ChangedLabel(earlier, own map[string]string) string {
	for key, value := range own {
		if old, set := earlier[key]; set && old != value && !strings.HasPrefix(key, "errand.") {
			return key
		}
	}
	return ""
}

// Branches reports whether a run that continues a given run leaves its conversation. It does if it acts
// for somebody else, or is outside the earlier run's chat thread, whose user would otherwise be shown it.
func Branches(earlier, own map[string]string) bool {
	thread := earlier[journal.ThreadLabel]
	return ChangedLabel(earlier, own) != "" || thread != "" && thread != own[journal.ThreadLabel]
}

// UserLabels returns labels without errand's own.
func UserLabels(labels map[string]string) map[string]string {
	labels = maps.Clone(labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, "errand.") })
	return labels
}

// An Input is what a caller asks to start a run with.
type Input struct {
	Agent        string
	Labels       map[string]string // its own
	Inherited    map[string]string // those of the run that it continues
	Conversation string            // whose latest turn it continues
	Continues    string            // that run's id, if it is stored
	History      []chat.Message    // if it continues none
	Prompt       chat.Message
}

// Started reports whether a sound journal is that of a run which was started with this input.
func (in *Input) Started(events []journal.Event) bool {
	run, stored, inherited := events[0].Run, rootStart(events), in.Inherited
	if in.Conversation != "" {
		inherited = run.Labels
	}
	switch {
	case in.Conversation != "" && run.Conversation != in.Conversation:
		return false
	case run.Agent != in.Agent, run.Prompt != brief(in.Prompt.Text()):
		return false
	case !maps.Equal(run.Labels, in.Labels) && !maps.Equal(run.Labels, InheritLabels(inherited, in.Labels)):
		return false
	case run.Earlier == nil:
		return in.Continues == "" && sameMessages(stored, firstMessages(nil, in.History, in.Prompt))
	case in.Conversation == "" && run.Earlier.Run != in.Continues:
		return false
	}
	return len(in.Prompt.Parts) == 0 ||
		len(stored) > 0 && sameMessages(stored[len(stored)-1:], firstMessages(nil, nil, in.Prompt))
}

// sameMessages compares messages as a journal would hold them.
func sameMessages(a, b []chat.Message) bool {
	encode := func(messages []chat.Message) []byte {
		data, _ := journal.Encode([]journal.Event{{Start: &journal.TaskStart{Messages: messages}}}) // they have been repaired
		return data
	}
	return bytes.Equal(encode(a), encode(b))
}
