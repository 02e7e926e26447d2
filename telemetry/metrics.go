package telemetry

import (
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"
)

type meters struct {
	duration metric.Float64Histogram
	tokens   metric.Int64Histogram
}

// newMeters makes the instruments, with the buckets that the conventions advise.
func newMeters(meter metric.Meter) meters {
	var seconds, counts []float64
	for i := range 14 {
		seconds, counts = append(seconds, 0.01*float64(int(1)<<i)), append(counts, float64(int(1)<<(2*i)))
	}
	duration, durationErr := genaiconv.NewClientOperationDuration(meter, metric.WithExplicitBucketBoundaries(seconds...))
	tokens, tokensErr := genaiconv.NewClientTokenUsage(meter, metric.WithExplicitBucketBoundaries(counts...))
	if err := errors.Join(durationErr, tokensErr); err != nil {
		otel.Handle(err) // what failed records nothing
	}
	return meters{duration.Inst(), tokens.Inst()}
}
