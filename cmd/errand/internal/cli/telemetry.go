package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/telemetry"
)

// flushPatience is how long a collector that is down can delay the command's exit.
const flushPatience = 3 * time.Second

// addTelemetry gives a runner a tracer if the OTEL_* variables ask for one. Trouble with
// telemetry is logged, and never stops a run.
func addTelemetry(ctx context.Context, runner *errand.Runner) (flush func()) {
	traces, metrics := exportProtocol("TRACES"), exportProtocol("METRICS")
	if traces == "" && metrics == "" {
		return func() {}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		if err != nil {
			slog.Warn("telemetry", "error", err)
		}
	}))
	service, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(semconv.ServiceName("errand"), semconv.ServiceVersion(buildVersion())),
		resource.WithFromEnv())
	otel.Handle(err)

	tracer := &telemetry.Tracer{
		Agent: runner.Agent, Content: isTrue("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
	}
	var shutdowns []func(context.Context) error
	if exporter, err := newExporter(ctx, traces, traceExporters); exporter == nil {
		otel.Handle(err)
	} else {
		var options []trace.BatchSpanProcessorOption
		if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" { // the usual 2,048 drops spans in a wide fan-out
			options = append(options, trace.WithMaxQueueSize(1<<16))
		}
		provider := trace.NewTracerProvider(trace.WithResource(service), trace.WithBatcher(exporter, options...))
		tracer.TracerProvider = provider
		shutdowns = append(shutdowns, provider.Shutdown)
	}
	if exporter, err := newExporter(ctx, metrics, metricExporters); exporter == nil {
		otel.Handle(err)
	} else {
		provider := metric.NewMeterProvider(metric.WithResource(service),
			metric.WithReader(metric.NewPeriodicReader(exporter)))
		tracer.MeterProvider = provider
		shutdowns = append(shutdowns, provider.Shutdown)
	}
	runner.Tracer = tracer
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushPatience)
		defer cancel()
		var flushing sync.WaitGroup
		for _, shutdown := range shutdowns {
			flushing.Go(func() { otel.Handle(shutdown(ctx)) })
		}
		flushing.Wait()
	}
}

const defaultProtocol = "http/protobuf"

var traceExporters = map[string]func(context.Context) (trace.SpanExporter, error){
	defaultProtocol: func(ctx context.Context) (trace.SpanExporter, error) { return otlptracehttp.New(ctx) },
	"grpc":          func(ctx context.Context) (trace.SpanExporter, error) { return otlptracegrpc.New(ctx) },
}

var metricExporters = map[string]func(context.Context) (metric.Exporter, error){
	defaultProtocol: func(ctx context.Context) (metric.Exporter, error) { return otlpmetrichttp.New(ctx) },
	"grpc":          func(ctx context.Context) (metric.Exporter, error) { return otlpmetricgrpc.New(ctx) },
}

// newExporter returns nil for no protocol, and with any error.
func newExporter[E any](
	ctx context.Context, protocol string, known map[string]func(context.Context) (E, error),
) (none E, _ error) {
	open := known[protocol]
	if protocol == "" {
		return none, nil
	} else if open == nil {
		return none, fmt.Errorf("the OTLP protocol %q is not supported: use %s or grpc", protocol, defaultProtocol)
	}
	exporter, err := open(ctx)
	if err != nil {
		return none, err
	}
	return exporter, nil
}

// exportProtocol returns how a signal, "TRACES" or "METRICS", is to be exported, or "" if it is not.
func exportProtocol(signal string) string {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	variable := "OTEL_" + signal + "_EXPORTER"
	switch exporters := strings.ToLower(os.Getenv(variable)); {
	case isTrue("OTEL_SDK_DISABLED"), exporters == "none", exporters == "" && setting("ENDPOINT") == "":
		return ""
	case exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp"):
		slog.Warn("telemetry: only the otlp exporter is supported", variable, exporters)
		return ""
	}
	return cmp.Or(setting("PROTOCOL"), defaultProtocol)
}

func isTrue(variable string) bool { return strings.EqualFold(os.Getenv(variable), "true") }

// withCallersTrace joins the trace that TRACEPARENT names, if it is set.
func withCallersTrace(ctx context.Context) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{
		"traceparent": os.Getenv("TRACEPARENT"), "tracestate": os.Getenv("TRACESTATE"),
	})
}
