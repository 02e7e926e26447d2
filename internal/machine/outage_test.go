package machine

import (
	"slices"
	"time"
)

// outage has the store fail for a while, during which steps go on ending. Either it comes back
// and takes their outcomes together, or another process takes the run over and is sent them.
func (w *world) outage() {
	w.now = w.now.Add(pick(w, time.Second, 25*time.Second))
	takenOver := w.config.Durable && w.chance(50)
	for _, k := range slices.Clone(w.working) {
		if k.waiting != nil || w.chance(30) {
			continue
		}
		w.working = slices.DeleteFunc(w.working, func(other *work) bool { return other == k })
		o := w.outcome(k)
		if !takenOver {
			w.book.done(k.Step, o)
			w.m.Done(w.now, k.Step, o)
		} else if letter, ok := k.LateLetter(o); ok {
			w.letters = append(w.letters, letter)
		}
	}
	if takenOver {
		w.working, w.over = nil, true
	} else {
		w.flush()
	}
}

// readLetters gives the machine the results that an earlier owner has posted by now.
func (w *world) readLetters() {
	for len(w.letters) > 0 && w.chance(50) {
		w.book.posted(w.m, w.letters[0].Late)
		w.m.Read(w.now, w.letters[0])
		w.letters = w.letters[1:]
	}
}
