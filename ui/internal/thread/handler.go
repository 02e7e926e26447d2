package thread

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/errand-go/errand/internal/httpbody"
	"github.com/errand-go/errand/ui/internal/public"
)

// A Protocol is what differs between the handlers. Its functions return an error only before they write.
type Protocol interface {
	// Post answers a request's body, which it hands to begin.
	Post(w http.ResponseWriter, body []byte, begin func(*public.Request) (*Turn, error)) error
	// Rejoin streams a turn from its start.
	Rejoin(w http.ResponseWriter, turn *Turn)
	// Messages returns a turn, which is the whole thread so far, as JSON.
	Messages(turn *Turn) ([]byte, error)
}

// Handler serves a protocol, wherever it is mounted.
func (s *Service) Handler(p Protocol) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(s.serving, cancel)()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		err := s.serve(w, r.WithContext(ctx), p)
		if refusal, ok := errors.AsType[*public.Refusal](err); ok {
			http.Error(w, refusal.Text, refusal.Status)
		} else if err != nil {
			if ctx.Err() == nil {
				s.logger().ErrorContext(ctx, "a chat client's request failed", "error", err)
			}
			http.Error(w, "the agent could not be run", http.StatusInternalServerError)
		}
	})
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request, p Protocol) error {
	ctx, caller := r.Context(), s.caller(r)
	switch {
	case caller == "":
		return public.Refuse(http.StatusUnauthorized, "the caller is not known")
	case s.open.Err() != nil:
		return public.Refuse(http.StatusServiceUnavailable, "the server is shutting down")
	case r.Method == http.MethodPost:
		body, err := s.read(w, r)
		if err != nil {
			return err
		}
		return p.Post(w, body, func(req *public.Request) (*Turn, error) {
			t, err := s.load(ctx, caller, req.Thread)
			if err != nil {
				return nil, err
			}
			return t.take(ctx, req)
		})
	}
	path := strings.Split("/"+r.URL.EscapedPath(), "/")
	route := r.Method + " " + path[len(path)-1]
	id, err := url.PathUnescape(path[len(path)-2])
	if err != nil || route != "GET stream" && route != "GET messages" && route != "DELETE stream" {
		w.Header().Set("Allow", http.MethodPost)
		return public.Refuse(http.StatusMethodNotAllowed,
			"use POST, GET THREAD/messages, GET THREAD/stream or DELETE THREAD/stream")
	}
	t, err := s.load(ctx, caller, id)
	switch {
	case err != nil:
		return err
	case route == "GET messages":
		turn := t.turn(ctx, t.chain, public.Has{})
		turn.prompts, turn.stored = true, true
		data, err := p.Messages(turn)
		if err = cmp.Or(turn.err, err); err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data) // a client that is gone needs no answer
	case len(t.chain) == 0 || !t.newest().Resumable:
		w.WriteHeader(http.StatusNoContent)
	case route == "GET stream":
		p.Rejoin(w, t.turn(ctx, t.chain[len(t.chain)-1:], public.Has{}))
	default:
		if err := t.stop(ctx); err != nil {
			return err
		}
		w.WriteHeader(http.StatusNoContent)
	}
	return nil
}

// read returns a request's body. A page on another site cannot send its media type without the server's consent.
func (s *Service) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != "application/json" {
		return nil, public.Refuse(http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
	}
	limit := s.options.MaxRequestBytes
	body, err := httpbody.Read(w, r, limit)
	switch {
	case err == nil:
		return body, nil
	case httpbody.Status(err) == http.StatusRequestEntityTooLarge:
		return nil, public.Refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %d bytes", limit)
	case errors.Is(err, httpbody.ErrNotUTF8):
		return nil, public.Bad("%v", err)
	}
	return nil, public.Bad("the request could not be read")
}

// Decode reads a request's body.
func Decode[T any](body []byte) (*T, error) {
	v := new(T)
	if err := json.Unmarshal(body, v); err != nil {
		return nil, public.Bad("the request is not valid: %v", err)
	}
	return v, nil
}
