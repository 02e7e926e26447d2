package replay

import (
	"slices"

	"github.com/errand-go/errand/journal"
)

// The keys of a plan's work are digests of its real inputs, which a function may have only as masks, or have in the
// clear where the recording has masks. So each request is given the signature and key of the work that it stands for.

// A work is a call, agent or item that a function began.
type work struct {
	item      bool
	text      string // its signature without a key
	signature string
	key       string
}

// noteWork lists the work that an event begins.
func (s *script) noteWork(e *journal.Event) {
	w := work{signature: signature(e), text: signatureOf(e)}
	task := e.Task
	if e.Start != nil {
		task, w.item, w.key = e.Start.Parent, e.Start.Item > 0, e.Start.Key
	} else {
		w.key = e.Nested.Key
	}
	s.work[task] = append(s.work[task], &w)
}

// recognize finds the recorded work for a request, or for each of its items, if the recording has masks.
func (p *player) recognize(m *message) {
	if len(p.masks) == 0 {
		return
	}
	r := m.request
	for _, input := range r.Items {
		text := r.Agent.Name + "\n" + input
		r.Keys = append(r.Keys, m.from.take(p.masks, work{item: true, text: text, signature: text}).key)
	}
	if r.Items != nil {
		return
	}
	given := r.RecordedKey()
	w := m.from.take(p.masks, work{text: requestText(r), signature: m.signature, key: p.givenKeys[given]})
	if given != "" {
		p.givenKeys[given] = w.key
	}
	m.signature, r.Keys = w.signature, []string{w.key}
}

// take returns the first of the work that f has yet to ask for which is most like today's, or else today's.
func (f *function) take(masks masks, today work) work {
	for _, like := range []func(*work) bool{
		func(w *work) bool { return w.signature == today.signature },
		func(w *work) bool { return w.text == today.text },
		func(w *work) bool { return masks.equal(w.text, today.text) },
	} {
		if i := slices.IndexFunc(f.unasked, func(w *work) bool { return w.item == today.item && like(w) }); i >= 0 {
			w := f.unasked[i]
			copy(f.unasked[1:], f.unasked[:i]) // it is mostly among the first
			f.unasked = f.unasked[1:]
			return *w
		}
	}
	return today
}
