package openai_test

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/provider/openai"
)

// stamping changes the request that it is given, as transports should not but often do.
type stamping struct{}

func (stamping) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Add("Cookie", "stamp=1")
	return http.DefaultTransport.RoundTrip(r)
}

func TestWhatAClientAddsToOneRequestStaysOutOfTheNext(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.Cookies()) > 1 || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("got the header %v", r.Header)
		}
		http.SetCookie(w, &http.Cookie{Name: "visit", Value: "1"})
		errandtest.Handler(errandtest.Say("hi")).ServeHTTP(w, r)
	}))
	defer server.Close()
	jar, _ := cookiejar.New(nil)
	for _, client := range []*http.Client{nil, {Transport: stamping{}}, {Transport: http.DefaultTransport, Jar: jar}} {
		model := openai.Config{BaseURL: server.URL, HTTPClient: client}.Chat("m")
		for range 3 {
			if _, err := model.Reply(t.Context(), &chat.Request{Messages: []chat.Message{chat.UserMessage("hi")}}); err != nil {
				t.Fatal(err)
			}
		}
	}
}
