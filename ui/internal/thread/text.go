package thread

import (
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/ui/internal/public"
)

// A text is the words or the reasoning of a reply that is being written.
type text struct {
	id        string
	reasoning bool
	held      []byte // by the client
	reached   int    // how much of held the run is known to agree with
	open      bool
}

// open begins a reply, of which the client may hold a part from an earlier stream.
func (v *view) open(t *task, reply string) {
	t.reply, t.reasoning, t.text = reply, text{}, text{}
	if reply != "" {
		reasoning := public.ReasoningID(reply)
		t.reasoning = text{id: reasoning, reasoning: true, held: []byte(v.has.Texts[reasoning])}
		t.text = text{id: reply, held: []byte(v.has.Texts[reply])}
	}
}

func (v *view) streamed(t *task, d *chat.Delta) {
	if d.Kind == chat.KindReasoning {
		v.extend(t, &t.reasoning, d.Text)
		return
	}
	v.pause(t, &t.reasoning)
	v.extend(t, &t.text, d.Text)
}

// extend sends as much of the next piece of a text as the client lacks.
func (v *view) extend(t *task, x *text, piece string) {
	if x.id == "" || t.Task != nil && v.has.Tasks != nil && !v.isNews() {
		return
	}
	ahead := x.held[x.reached:]
	shared := min(len(ahead), len(piece))
	if string(ahead[:shared]) != piece[:shared] {
		piece, shared = string(x.held[:x.reached])+piece, 0
		v.void(t, x)
	}
	x.reached += len(piece)
	if shared < len(piece) {
		x.held = append(x.held, piece[shared:]...)
		x.open = true
		v.write(t, public.Event{Kind: public.Wrote, ID: x.id, Reply: t.reply, Reasoning: x.reasoning, Text: piece[shared:]})
	}
}

// complete leaves the client with exactly the whole text, which a hook may have changed.
func (v *view) complete(t *task, x *text, whole string) {
	if !strings.HasPrefix(whole, string(x.held)) {
		v.void(t, x)
	}
	x.reached = 0
	v.extend(t, x, whole)
	v.pause(t, x)
}

func (v *view) pause(t *task, x *text) {
	if x.open {
		x.open = false
		v.write(t, public.Event{Kind: public.Paused, ID: x.id, Reasoning: x.reasoning})
	}
}

func (v *view) void(t *task, x *text) {
	if len(x.held) > 0 {
		x.held, x.reached, x.open = nil, 0, false
		v.write(t, public.Event{Kind: public.Dropped, ID: x.id, Reasoning: x.reasoning})
	}
}

// drop gives up the reply that is being written.
func (v *view) drop(t *task) {
	v.void(t, &t.reasoning)
	v.void(t, &t.text)
	v.open(t, "")
}
