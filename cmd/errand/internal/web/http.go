package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/journal"
)

func statusOf(err error) int {
	_, mistaken := errors.AsType[*errand.ConfigError](err)
	switch {
	case mistaken:
		return http.StatusBadRequest
	case errors.Is(err, journal.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, errand.ErrRefused), errors.Is(err, journal.ErrOwned):
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

func decode[T any](r *http.Request) (v T, err error) {
	if err := json.NewDecoder(r.Body).Decode(&v); err != nil {
		return v, &errand.ConfigError{Err: fmt.Errorf("the request is not valid: %w", err)}
	}
	return v, nil
}

// encode is for values that can always be encoded.
func encode(v any) []byte {
	data, _ := json.Marshal(v)
	return data
}

func answer(w http.ResponseWriter, v any) error {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encode(v)) // a client that is gone needs no answer
	return nil
}

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(name))
	return max(n, 0)
}
