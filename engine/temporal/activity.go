package temporal

import (
	"context"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/driver"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
)

// activities are those of one agent on one worker.
type activities struct {
	*errand.Worker
	client  client.Client
	options Options
	copies  copies
}

const (
	beat    = time.Second
	silence = 10 * time.Second // after which a worker counts as lost
)

// heartbeat tells Temporal that an activity lives, which is also how it hears of a cancellation.
func heartbeat(ctx context.Context) (stop func()) {
	beating, stop := context.WithCancel(ctx)
	go func() {
		for driver.Sleep(beating, beat) {
			activity.RecordHeartbeat(ctx)
		}
	}()
	return stop
}

// untilStopped returns a context that also ends once the activity's worker has been stopping for grace.
func untilStopped(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	stopping := activity.GetWorkerStopChannel(ctx)
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-stopping:
			driver.Sleep(ctx, grace)
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
