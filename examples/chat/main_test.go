package main

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func TestApprovalAskedInOneProtocolIsAnsweredInTheOther(t *testing.T) {
	handler, _ := application()
	post := func(path, password, body string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("Content-Type", "application/json")
		r.SetBasicAuth("ann", password)
		handler.ServeHTTP(w, r)
		return w
	}
	const prompt = `{"id":"1","messages":[{"id":"a","role":"user","parts":[{"type":"text","text":"Refund order 7"}]}]}`
	if status := post("/api/chat", "wrong", prompt).Code; status != http.StatusUnauthorized {
		t.Errorf("a wrong password got %d", status)
	}
	asked := post("/api/chat", "secret", prompt).Body.String()
	id := regexp.MustCompile(`"approvalId":"(\w+)"`).FindStringSubmatch(asked)
	if id == nil {
		t.Fatalf("no approval was asked for:\n%s", asked)
	}
	answered := post("/agui", "secret",
		`{"threadId":"1","resume":[{"interruptId":"`+id[1]+`","status":"resolved","payload":{"approved":true}}]}`)
	if stream := answered.Body.String(); !strings.Contains(stream, "Order 7 is refunded.") ||
		!strings.Contains(stream, "RUN_FINISHED") {
		t.Errorf("the refund was not made:\n%s", stream)
	}
}
