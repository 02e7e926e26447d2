package ui_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/errand-go/errand"
	et "github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/journal"
)

func TestClientThatDoesNotReadHoldsUpNobody(t *testing.T) {
	eachProtocol(t, func(t *testing.T, path string) {
		t.Parallel()
		long := strings.Repeat(strings.Repeat("x", 16<<10)+" ", 1<<10) + "THE END" // more than sockets buffer
		f := inProcess(t, nil, func(r *errand.Runner) { r.Agent = &errand.Agent{Model: et.Say(long)} })
		returned := make(chan struct{})
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer close(returned)
			f.mux.ServeHTTP(w, r)
		}))
		defer server.Close()
		f.url, f.client = server.URL, server.Client()
		stalled := f.open("POST", path, "ann", saying("go"))
		defer stalled.Body.Close()

		f.client = &http.Client{Transport: f}
		if !strings.Contains(f.do(200, "POST", path, "ann", saying("go")), "END") || f.runs()[0].Status != journal.Completed {
			t.Error("another client did not get the whole run")
		}
		select {
		case <-returned:
			t.Fatal("the stream was queued for the client, not held back")
		default:
		}
		if err := f.threads.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}
		select {
		case <-returned:
		case <-time.After(30 * time.Second):
			t.Error("the stream outlived the shutdown")
		}
	})
}
