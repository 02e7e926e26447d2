package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/store/sqlite"
)

func TestARefundWaitsThroughQuestionsAndRestartsAndIsPaidOnce(t *testing.T) {
	path, paid := filepath.Join(t.TempDir(), "refunds.db"), ""
	var notices []errand.Notice
	// Each request is served by a service that has only just started.
	request := func(user, method, url, body string, want int) (s status) {
		t.Helper()
		store, err := sqlite.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		agent := newAgent(
			func(_, customer, _ string) error { paid += customer; return nil },
			func(n errand.Notice) error { notices = append(notices, n); return nil })
		w, r := httptest.NewRecorder(), httptest.NewRequest(method, url, strings.NewReader(body))
		r.SetBasicAuth(user, "")
		newHandler(&errand.Runner{Store: store, Agent: agent}).ServeHTTP(w, r)
		if w.Code != want || want == http.StatusOK && json.Unmarshal(w.Body.Bytes(), &s) != nil {
			t.Fatalf("%s %s: %d %s", method, url, w.Code, w.Body)
		}
		return s
	}
	const order = "/orders/order-7"
	request("ann", "GET", order, "", http.StatusNotFound)
	request("ann", "POST", order, "Refund order-7", http.StatusOK)
	for message, want := range map[string]string{
		"Any news?": "as soon as", "Hello?": "as soon as", "Refund order-7": "was made earlier",
	} {
		if s := request("ann", "POST", order, message, http.StatusOK); s.Status != "suspended" || !strings.Contains(s.Output, want) {
			t.Fatalf("%q gave %+v", message, s)
		}
	}
	request("bob", "POST", order, "Any news?", http.StatusConflict)
	request("bob", "GET", order, "", http.StatusNotFound)
	approval := "/approvals/" + notices[0].Run + "/" + notices[0].ID
	request("ann", "PUT", approval, "", http.StatusForbidden)
	request(manager, "PUT", approval, "", http.StatusOK)
	request(manager, "PUT", approval, "", http.StatusConflict)
	if s := request("ann", "GET", order, "", http.StatusOK); s.Output != "refunded order-7" || paid != "ann" || len(notices) != 1 {
		t.Errorf("got %+v, paid %q and told the manager %d times", s, paid, len(notices))
	}
}
