package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/cmd/errand/internal/cli/view"
	"github.com/errand-go/errand/journal"
)

// complain reports an error. A list of mistakes has a line for each, but a run's failure,
// which quotes models and tools, stays on one.
func complain(err error) {
	text := err.Error()
	if _, failed := errors.AsType[*errand.Failure](err); failed {
		text = view.Line(text)
	} else if errors.Is(err, journal.ErrNotFound) {
		text += ` (see "errand runs", and check --store)`
	}
	notef("errand: %s", text)
}

// screen takes the lines for standard error while something is drawing there.
var screen atomic.Pointer[io.Writer]

func setScreen(w io.Writer) { screen.Store(&w) }

// notef writes a line to standard error.
func notef(format string, args ...any) {
	var w io.Writer = os.Stderr
	if drawing := screen.Load(); drawing != nil {
		w = *drawing
	}
	fmt.Fprintln(w, view.Text(fmt.Sprintf(format, args...)))
}
