// Package link gives the engines what they need of the root package, without adding to its API.
package link

import (
	"context"

	"github.com/errand-go/errand/internal/driver"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// Configure checks the agent of runner, an *errand.Runner, opens its toolsets, and returns the
// settings for its part in a run. The driver's OnOver closes the toolsets. The root package sets it.
var Configure func(ctx context.Context, runner any, run *journal.RunStart, past []journal.Event) (machine.Config, driver.Config, error)
