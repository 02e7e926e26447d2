package telemetry

import (
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/semconv/v1.41.0/genaiconv"
)

type meters struct {
	clientDuration, toolDuration metric.Float64Histogram
	tokens                       metric.Int64Histogram
}

// newMeters makes the instruments, with the buckets that the conventions advise.
func newMeters(meter metric.Meter) meters {
	var seconds, counts []float64
	for i := range 14 {
		seconds, counts = append(seconds, 0.01*float64(int(1)<<i)), append(counts, float64(int(1)<<(2*i)))
	}
	buckets := metric.WithExplicitBucketBoundaries(seconds...)
	client, clientErr := genaiconv.NewClientOperationDuration(meter, buckets)
	tool, toolErr := meter.Float64Histogram("gen_ai.execute_tool.duration", buckets, metric.WithUnit("s"),
		metric.WithDescription("The duration of a tool call."))
	tokens, tokensErr := genaiconv.NewClientTokenUsage(meter, metric.WithExplicitBucketBoundaries(counts...))
	if err := errors.Join(clientErr, toolErr, tokensErr); err != nil {
		otel.Handle(err) // what failed records nothing
	}
	return meters{client.Inst(), tool, tokens.Inst()}
}

// withProvider returns the labels of a gen_ai.client metric. The conventions require a provider's
// name there, which a program's own model need not have.
func withProvider(labels []attribute.KeyValue) metric.MeasurementOption {
	unknown := []attribute.KeyValue{semconv.GenAIProviderNameKey.String("_OTHER")}
	return metric.WithAttributes(append(unknown, labels...)...) // the last value for a key counts
}
