//go:build unix

package main

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
)

func TestOTELVariablesTurnOnExport(t *testing.T) {
	t.Parallel()
	const traceID = "0123456789abcdef"
	for _, test := range []struct {
		variable                 string
		traces, metrics, content bool
	}{
		{"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf", true, true, false},
		{"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true", true, true, true},
		{"OTEL_METRICS_EXPORTER=none", true, false, false},
		{"OTEL_SDK_DISABLED=true", false, false, false},
		{"OTEL_EXPORTER_OTLP_PROTOCOL=pigeon", false, false, false},
	} {
		t.Run(test.variable, func(t *testing.T) {
			var mu sync.Mutex
			got := map[string]string{}
			collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				mu.Lock()
				defer mu.Unlock()
				got[r.URL.Path] += string(body)
			}))
			p := newProject(t, payments, paying(pay("the mill")))
			p.env = append(p.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_SERVICE_NAME=accounts", test.variable,
				"TRACEPARENT=00-"+hex.EncodeToString([]byte(traceID))+"-00f067aa0ba902b7-01")
			p.run(3, "run", "agents.yaml", "go")
			collector.Close()

			traces := got["/v1/traces"]
			if test.traces {
				contains(t, traces, "accounts", "invoke_agent payer", "chat test", "execute_tool pay", "pending_approval", traceID)
			}
			if (traces != "") != test.traces || strings.Contains(traces, "the mill") != test.content ||
				strings.Contains(got["/v1/metrics"], "gen_ai.client.operation.duration") != test.metrics {
				t.Errorf("exported %q", got)
			}
		})
	}
}

type grpcCollector struct {
	otlp.UnimplementedTraceServiceServer
	got chan string
}

func (c *grpcCollector) Export(
	_ context.Context, req *otlp.ExportTraceServiceRequest,
) (*otlp.ExportTraceServiceResponse, error) {
	c.got <- req.String()
	return new(otlp.ExportTraceServiceResponse), nil
}

func TestExportOverGRPC(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, traces := grpc.NewServer(), &grpcCollector{got: make(chan string, 100)}
	otlp.RegisterTraceServiceServer(server, traces)
	go func() { _ = server.Serve(listener) }()
	p := newProject(t, payments, paying(pay("the mill")))
	p.env = append(p.env, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://"+listener.Addr().String())
	p.run(3, "run", "agents.yaml", "go")
	server.GracefulStop()
	close(traces.got)
	var all string
	for batch := range traces.got {
		all += batch
	}
	contains(t, all, "execute_tool pay")
}

func TestACollectorThatFailsDoesNotFailTheRun(t *testing.T) {
	t.Parallel()
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	p := newProject(t, payments, paying(pay("the mill")))
	p.env = append(p.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	p.run(3, "run", "agents.yaml", "go").says("telemetry", "404")
}
