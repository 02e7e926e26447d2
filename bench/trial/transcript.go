package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
)

type message struct {
	Role, Content string
	Calls         []struct {
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// transcriber passes requests on to a server, and writes down what is new in each, and its reply.
// It reads the wire, so that the transcripts of any two versions of errand can be compared.
func transcriber(server *url.URL, transcript *bytes.Buffer) http.HandlerFunc {
	proxy := httputil.NewSingleHostReverseProxy(server)
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Del("Accept-Encoding")
		response := httptest.NewRecorder()
		proxy.ServeHTTP(response, r)
		mu.Lock()
		transcript.Write(exchange(body, response.Body.Bytes()))
		mu.Unlock()
		w.Header().Set("Content-Type", response.Header().Get("Content-Type"))
		w.WriteHeader(response.Code)
		_, _ = response.Body.WriteTo(w) // errand reports a reply that breaks off
	}
}

func exchange(request, response []byte) (text []byte) {
	var sent struct{ Messages []message }
	var got struct{ Choices []struct{ Message message } }
	if json.Unmarshal(request, &sent) != nil || json.Unmarshal(response, &got) != nil || len(got.Choices) == 0 {
		return fmt.Appendf(nil, "server     %s\n", response)
	}
	news := sent.Messages
	for i, m := range slices.Backward(sent.Messages) {
		if m.Role == "assistant" || m.Role == "system" {
			news = sent.Messages[i+1:]
			break
		}
	}
	for _, m := range append(news, got.Choices[0].Message) {
		if m.Content != "" {
			text = fmt.Appendf(text, "%-10s %q\n", m.Role, m.Content)
		}
		for _, call := range m.Calls {
			text = fmt.Appendf(text, "%-10s %s %s\n", m.Role, call.Function.Name, call.Function.Arguments)
		}
	}
	return text
}
