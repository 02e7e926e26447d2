package ui_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
)

func TestAClientHearsOfACompactionAndKeepsTheWholeThread(t *testing.T) {
	for path, notice := range map[string]string{"/agui": `"name":"errand.compacted"`, "/vercel": `"type":"data-compaction"`} {
		f := inProcess(t, nil, func(r *errand.Runner) {
			r.Agent = &errand.Agent{
				Model:   et.Say(strings.Repeat("So it is. ", 200)),
				Context: errand.Context{Window: 2000, Model: et.Say(canary)},
			}
		})
		var prompts []string
		var streams string
		for range 8 {
			prompts = append(prompts, "And?")
			streams += f.do(http.StatusOK, http.MethodPost, path, "u", saying(prompts...))
		}
		if !strings.Contains(streams, notice) || strings.Contains(streams, canary) {
			t.Errorf("%s streams no notice of a compaction, or its summary", path)
		}
		if thread := f.do(http.StatusOK, http.MethodGet, path+"/t/messages", "u", ""); strings.Count(thread, "So it is.") != 8*200 {
			t.Errorf("%s gives the thread as %.300s", path, thread)
		}
	}
}
