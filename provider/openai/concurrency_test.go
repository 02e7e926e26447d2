package openai_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/errandtest"
	"github.com/errand-go/errand/provider/openai"
)

// letters are in no request but for its prompt, which repeats one of them.
const letters = "ABCDEFGH"

func sayLetter(ctx context.Context, model chat.Model, letter rune) error {
	prompt := chat.UserMessage(strings.Repeat(string(letter), 12_000))
	_, err := model.Reply(ctx, &chat.Request{Messages: []chat.Message{prompt}})
	return err
}

func checkUnmixed(t *testing.T, body []byte) {
	i := bytes.IndexAny(body, letters)
	if i >= 0 && bytes.ContainsAny(body, strings.ReplaceAll(letters, string(body[i]), "")) {
		t.Errorf("the request for %c holds another's prompt", body[i])
	}
}

func TestRequestsStayApartWhenServersAnswerEarlyOrHangUp(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		var served, answered atomic.Int32
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch served.Add(1) % 4 {
			case 0:
				w.WriteHeader(http.StatusBadRequest)
			case 1:
				panic(http.ErrAbortHandler)
			default:
				body, _ := io.ReadAll(r.Body)
				checkUnmixed(t, body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				errandtest.Handler(errandtest.Say("hi")).ServeHTTP(w, r)
			}
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		model := openai.Config{BaseURL: server.URL, HTTPClient: server.Client()}.Chat("m")
		var group sync.WaitGroup
		for _, letter := range letters {
			group.Go(func() {
				for range 12 {
					if sayLetter(t.Context(), model, letter) == nil {
						answered.Add(1)
					}
				}
			})
		}
		group.Wait()
		server.Close()
		if answered.Load() == 0 {
			t.Errorf("with HTTP/2 %v, no request was answered", http2)
		}
	}
}
