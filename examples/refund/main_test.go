package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/store/sqlite"
)

func TestARefundSurvivesRestartsAndIsPaidOnce(t *testing.T) {
	path, paid := filepath.Join(t.TempDir(), "refunds.db"), 0
	// Each request is served by a service that has only just started.
	request := func(method, url string, want int) (s status) {
		t.Helper()
		store, err := sqlite.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		runner := &errand.Runner{Store: store, Agent: newAgent(func(string, string) error { paid++; return nil })}
		if err := pickUp(t.Context(), runner); err != nil {
			t.Fatal(err)
		}
		w := httptest.NewRecorder()
		newHandler(runner).ServeHTTP(w, httptest.NewRequest(method, url, nil))
		if w.Code != want || want == http.StatusOK && json.Unmarshal(w.Body.Bytes(), &s) != nil {
			t.Fatalf("%s %s: %d %s", method, url, w.Code, w.Body)
		}
		return s
	}
	request("GET", "/refunds/order-7", http.StatusNotFound)
	id := request("PUT", "/refunds/order-7", http.StatusOK).Pending[0].ID
	if again := request("PUT", "/refunds/order-7", http.StatusOK); again.Pending[0].ID != id || paid != 0 {
		t.Fatalf("asking twice gave %+v, and %d payments", again, paid)
	}
	request("PUT", "/refunds/order-7/approvals/"+id, http.StatusOK)
	request("PUT", "/refunds/order-7/approvals/"+id, http.StatusConflict)
	if s := request("GET", "/refunds/order-7", http.StatusOK); s.Output != "refunded order-7" || paid != 1 {
		t.Errorf("got %+v, and %d payments", s, paid)
	}
}
