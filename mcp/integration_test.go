//go:build integration

package mcp_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/mcp"
)

func setting(t *testing.T, name string) string {
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set: run .ci/integration mcp ./mcp", name)
	}
	return value
}

type args = map[string]any

func TestIntegrationEverythingServer(t *testing.T) {
	t.Setenv("TEST_SECRET", "hidden")
	for name, set := range map[string]*mcp.Toolset{
		"stdio": {Command: []string{setting(t, "ERRAND_TEST_MCP_BIN") + "/mcp-server-everything", "stdio"}},
		"http":  {URL: setting(t, "ERRAND_TEST_MCP_URL")},
	} {
		t.Run(name, func(t *testing.T) {
			set.Name, set.Adjust = "test", func(name string, tool *errand.Tool) {
				if strings.Contains(tool.Description, "The arguments have this JSON Schema") {
					t.Errorf("the schema of %s could not be used", name)
				}
				if name == "trigger-long-running-operation" {
					tool.Timeout = 200 * time.Millisecond
				}
			}
			r := results(t, set,
				errandtest.Call("test__get-sum", args{"a": 2, "b": 3}),
				calls("get-tiny-image"),
				errandtest.Call("test__get-structured-content", args{"location": "Chicago"}),
				calls("get-resource-links"),
				errandtest.Call("test__get-resource-reference", args{"resourceId": -1}),
				errandtest.Call("test__trigger-long-running-operation", args{"duration": 30}),
				calls("get-env"))
			is(t, r[0], chat.Success, "5")
			is(t, r[1], chat.Success)
			if len(r[1].Files) != 1 || !strings.HasPrefix(string(r[1].Files[0].Data), "\x89PNG") {
				t.Errorf("the image is missing from %+v", r[1])
			}
			is(t, r[2], chat.Success)
			if strings.Count(r[2].Text, "temperature") != 1 {
				t.Errorf("the structured result is %q", r[2].Text)
			}
			is(t, r[3], chat.Success, "](demo://")
			is(t, r[4], chat.Failed, "-1")
			is(t, r[5], chat.Interrupted, "timed out")
			is(t, r[6], chat.Success, "PATH")
		})
	}
}

func TestIntegrationFilesystemServer(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "note")
	set := &mcp.Toolset{
		Name: "test", Command: []string{setting(t, "ERRAND_TEST_MCP_BIN") + "/mcp-server-filesystem", "."}, Dir: dir,
		OnError: mcp.Failed,
	}
	r := results(t, set,
		errandtest.Call("test__write_file", args{"path": file, "content": "café"}),
		errandtest.Call("test__read_text_file", args{"path": file}),
		errandtest.Call("test__read_text_file", args{"path": file + "-gone"}),
		calls("list_allowed_directories"),
		errandtest.Call("test__write_file", args{"path": file + ".png", "content": "image"}),
		errandtest.Call("test__read_media_file", args{"path": file + ".png"}))
	is(t, r[0], chat.Success)
	if r[1].Text != "café" {
		t.Errorf("the file holds %q", r[1].Text)
	}
	is(t, r[2], chat.Failed, "ENOENT")
	is(t, r[3], chat.Success, dir)
	if r[5].Text != "" || len(r[5].Files) != 1 {
		t.Errorf("an image came as %+v", r[5])
	}
}
