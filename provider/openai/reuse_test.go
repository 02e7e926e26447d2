package openai_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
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
	_, err := model.Reply(ctx, &chat.Request{Messages: []chat.Message{chat.UserMessage(strings.Repeat(string(letter), 12_000))}})
	return err
}

func checkUnmixed(t *testing.T, body []byte) {
	if i := bytes.IndexAny(body, letters); i >= 0 && bytes.ContainsAny(body, strings.ReplaceAll(letters, string(body[i]), "")) {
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
		if server.Close(); answered.Load() == 0 {
			t.Errorf("with HTTP/2 %v, no request was answered", http2)
		}
	}
}

// A tunnel goes on passing bytes for a while after it is closed.
type tunnel struct{ net.Conn }

func (tunnel) Close() error { return nil }

func TestADialersOwnRequestIsNotTakenForTheModels(t *testing.T) {
	broker := httptest.NewServer(http.NotFoundHandler())
	defer broker.Close()
	unread := make(chan io.Reader, len(letters))
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		ask, _ := http.NewRequestWithContext(ctx, http.MethodGet, broker.URL, nil)
		res, err := broker.Client().Do(ask)
		if err != nil {
			return nil, err
		}
		near, far := net.Pipe()
		t.Cleanup(func() { far.Close() })
		go func() {
			if r, err := http.ReadRequest(bufio.NewReader(far)); err == nil {
				unread <- r.Body
				_, _ = io.WriteString(far, "HTTP/1.1 400 No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			}
		}()
		return tunnel{near}, res.Body.Close()
	}
	model := openai.Config{BaseURL: "http://127.0.0.1", HTTPClient: &http.Client{Transport: &http.Transport{DialContext: dial}}}.Chat("m")
	for _, letter := range letters {
		if sayLetter(t.Context(), model, letter) == nil {
			t.Fatal("the refusal was lost")
		}
	}
	for range letters {
		body := make([]byte, 8000) // the transport may keep back the end
		if _, err := io.ReadFull(<-unread, body); err != nil {
			t.Fatal(err)
		}
		checkUnmixed(t, body)
	}
}
