package agentfile_test

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/errand-go/errand/agentfile"
)

var update = flag.Bool("update", false, "write agent.schema.json")

func TestPublishedSchemaIsCurrent(t *testing.T) {
	if *update {
		if err := os.WriteFile("agent.schema.json", agentfile.Schema(), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	published, err := os.ReadFile("agent.schema.json")
	if err != nil || strings.ReplaceAll(string(published), "\r", "") != string(agentfile.Schema()) {
		t.Fatalf("agent.schema.json is out of date (%v): run go test ./agentfile -update", err)
	}
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(agentfile.Schema(), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		everything: true, "subagents: agents": true, "colour: x": false, "timeout: 30": false, "limits: {requests: 0}": false,
		"subagents: [{mode: later}]": false, "tools: [{name: a, approve: true}]": false, "mcp: {a: {on_error: x}}": false,
		"permissions: {repeats: allow}": false,
	} {
		var value map[string]any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(value); (err == nil) != valid {
			t.Errorf("%s: got %v, want valid = %v", text, err, valid)
		}
	}
}
