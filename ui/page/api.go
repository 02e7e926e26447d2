package page

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/httpbody"
	"github.com/errand-go/errand/journal"
)

// Every request is answered at once. The page polls, since a browser has six connections to a
// server for all of its tabs, and streams would use them up.

const maxRequest = 32 << 20

func (p *Page) route(mux *http.ServeMux) {
	for pattern, handler := range map[string]func(http.ResponseWriter, *request) error{
		"GET /api/overview":      asJSON(p.overview),
		"GET /api/conversations": asJSON(p.conversations),
		"GET /api/conversation":  asJSON(p.conversation),
		"GET /api/run":           asJSON(p.run),
		"GET /api/row":           asJSON(p.row),
		"GET /api/entry":         asJSON(p.entry),
		"GET /api/request":       asJSON(p.modelRequest),
		"GET /api/trends":        asJSON(p.trends),
		"POST /api/cards":        asJSON(p.cards),
		"POST /api/send":         asJSON(p.send),
		"POST /api/decide":       asJSON(p.decide),
		"POST /api/resume":       asJSON(p.resume),
		"POST /api/retry":        asJSON(p.retry),
		"GET /api/export":        p.export,
		"POST /api/drill":        asJSON(p.drill),
		"POST /api/fork":         asJSON(p.fork),
		"POST /api/message":      asJSON(p.message),
		"POST /api/cancel":       asJSON(p.cancel),
		"POST /api/withdraw":     asJSON(p.withdraw),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			operator := p.operator(r)
			if operator == "" {
				http.Error(w, "you are not signed in", http.StatusUnauthorized)
				return
			}
			httpbody.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if err := handler(w, &request{r, operator}); err != nil {
					http.Error(w, strings.TrimPrefix(err.Error(), "refused: "), statusOf(err))
				}
			}), maxRequest).ServeHTTP(w, r)
		})
	}
}

// A request is one from somebody who has signed in.
type request struct {
	*http.Request
	operator string
}

func (r *request) query(name string) string { return r.URL.Query().Get(name) }

func (r *request) number(name string) int {
	n, _ := strconv.Atoi(r.query(name))
	return max(n, 0)
}

func (r *request) decode(body any) error {
	if err := json.NewDecoder(r.Body).Decode(body); err != nil {
		return mistake("the request is not valid: %w", err)
	}
	return nil
}

// A question is the error for an action that the operator has to confirm first.
type question string

func (q question) Error() string { return string(q) }

// confirm returns a question, unless the request says that the operator has agreed to it.
func (r *request) confirm(text string) error {
	if r.query("confirmed") == text {
		return nil
	}
	return question(text)
}

func mistake(format string, args ...any) error {
	return &errand.ConfigError{Err: fmt.Errorf(format, args...)}
}

func refusal(text string) error { return fmt.Errorf("%w: %s", errand.ErrRefused, text) }

func statusOf(err error) int {
	_, mistaken := errors.AsType[*errand.ConfigError](err)
	_, asked := errors.AsType[question](err)
	switch {
	case mistaken:
		return http.StatusBadRequest
	case asked:
		return http.StatusPreconditionRequired
	case errors.Is(err, journal.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, errand.ErrRefused), errors.Is(err, journal.ErrOwned):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

// asJSON sends what handle returns, or nothing if the client has that already.
func asJSON[T any](handle func(*request) (T, error)) func(http.ResponseWriter, *request) error {
	return func(w http.ResponseWriter, r *request) error {
		value, err := handle(r)
		if err != nil {
			return err
		}
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		tag := strconv.Quote(digest(data))
		w.Header().Set("ETag", tag)
		if r.Method == http.MethodGet && r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return nil
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data) // a client that is gone needs no answer
		return nil
	}
}

func digest(data []byte) string { return fmt.Sprintf("%.12x", sha256.Sum256(data)) }

// find returns the run that a request names.
func (p *Page) find(r *request) (*journal.Summary, error) {
	run, err := p.store.Get(r.Context(), r.query("run"))
	return &run, err
}
