//go:build unix

package main

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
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

func TestACollectorThatFailsDoesNotFailTheRun(t *testing.T) {
	t.Parallel()
	collector := httptest.NewServer(http.NotFoundHandler())
	defer collector.Close()
	p := newProject(t, payments, paying(pay("the mill")))
	p.env = append(p.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
	p.run(3, "run", "agents.yaml", "go").says("telemetry", "404")
}
