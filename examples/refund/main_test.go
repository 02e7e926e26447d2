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
	path, paid := filepath.Join(t.TempDir(), "refunds.db"), ""
	// Each request is served by a service that has only just started.
	request := func(user, method, url string, want int) (s status) {
		t.Helper()
		store, err := sqlite.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		runner := &errand.Runner{Store: store, Agent: newAgent(func(_, customer, _ string) error {
			paid += customer
			return nil
		})}
		if err := pickUp(t.Context(), runner); err != nil {
			t.Fatal(err)
		}
		w, r := httptest.NewRecorder(), httptest.NewRequest(method, url, nil)
		r.SetBasicAuth(user, "")
		newHandler(runner).ServeHTTP(w, r)
		if w.Code != want || want == http.StatusOK && json.Unmarshal(w.Body.Bytes(), &s) != nil {
			t.Fatalf("%s %s: %d %s", method, url, w.Code, w.Body)
		}
		return s
	}
	const order = "/refunds/order-7"
	request("ann", "GET", order, http.StatusNotFound)
	id := request("ann", "PUT", order, http.StatusOK).Pending[0].ID
	if again := request("ann", "PUT", order, http.StatusOK); again.Pending[0].ID != id || paid != "" {
		t.Fatalf("asking twice gave %+v, and paid %q", again, paid)
	}
	request("bob", "PUT", order, http.StatusConflict)
	request("bob", "GET", order, http.StatusNotFound)
	request("ann", "PUT", order+"/approvals/"+id, http.StatusForbidden)
	request(manager, "PUT", order+"/approvals/"+id, http.StatusOK)
	request(manager, "PUT", order+"/approvals/"+id, http.StatusConflict)
	if s := request("ann", "GET", order, http.StatusOK); s.Output != "refunded order-7" || paid != "ann" {
		t.Errorf("got %+v, and paid %q", s, paid)
	}
}
