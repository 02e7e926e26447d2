package wire

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
)

// ErrNoReply is the error for JSON that has none of a reply's members.
var ErrNoReply = errors.New("the answer is not a model's reply")

// A Failure is an error as a provider reports it, with a status or inside a 200.
type Failure struct {
	Type string // the provider's name for it

	status     int // of the response, if that was not 200
	header     http.Header
	claimed    int // a status given in the body
	code       string
	message    string
	details    string
	generation string
	wait       time.Duration
	window     int
}

func (f *Failure) Error() string { return f.message }

// IsError reports whether an error member says anything. Some servers always send one, empty.
func IsError(v jsontext.Value) bool { return Present(v) && v.Kind() != 'f' && len(v) > len("{}") }

// ParseFailure reads any provider's error body, or the error member of one.
func ParseFailure(data []byte) *Failure {
	f := new(Failure)
	f.read(data, 3)
	if f.message == "" {
		f.message = string(data)
	}
	return f
}

func (f *Failure) read(data jsontext.Value, depth int) {
	var list []jsontext.Value
	if data.Kind() == '[' && Unmarshal(data, &list) == nil && len(list) > 0 {
		data = list[0]
	}
	if data.Kind() == '"' {
		f.message = Text(data)
	}
	var o Object
	if Unmarshal(data, &o) != nil {
		return
	}
	text := func(name string) string { return Text(o.Get(name)) }
	f.Type = cmp.Or(text("type"), text("__type"), text("status"), f.Type)
	f.code, f.details, f.generation = text("code"), text("details"), text("failed_generation")
	f.message = cmp.Or(text("message"), text("Message"), text("detail"))
	f.claimed, _ = strconv.Atoi(cmp.Or(text("status_code"), f.code))

	f.window, _ = strconv.Atoi(text("n_ctx"))

	var metadata Object
	if Unmarshal(o.Get("metadata"), &metadata) == nil && Present(metadata.Get("raw")) {
		f.message += ": " + Text(metadata.Get("raw"))
	}
	var details []struct {
		RetryDelay string `json:"retryDelay"`
	}
	_ = Unmarshal(o.Get("details"), &details) // only Google's are a list
	for _, d := range details {
		wait, _ := time.ParseDuration(d.RetryDelay)
		f.wait = max(f.wait, wait)
	}
	if inner := o.Get("error"); depth > 0 && (inner.Kind() == '{' || Present(inner) && f.message == "") {
		f.read(inner, depth-1)
	}
}

// sort returns the failure as an error or, if it is the model's doing, as a reply.
// Partial, which may be nil, is what was read before it.
func (f *Failure) sort(req *chat.Request, partial *chat.Reply) (*chat.Reply, error) {
	reply := &chat.Reply{Detail: excerpt(f.message)}
	if partial != nil {
		reply.Model, reply.Usage = partial.Model, partial.Usage
	}
	switch f.code {
	case "tool_use_failed", "json_validate_failed", "output_parse_failed":
		reply.Stop = chat.Malformed
		if f.generation != "" {
			reply.Detail += "\n" + excerpt(f.generation)
		}
		return reply, nil
	case "content_filter", "content_policy_violation":
		reply.Stop = chat.Refused
		return reply, nil
	}

	e := &chat.Error{Kind: f.kind(holdsFiles(req)), Status: f.status, Message: reply.Detail}
	if e.Kind == chat.Overflow && !strings.Contains(reply.Detail, "bytes") {
		e.Window = cmp.Or(f.window, namedWindow(reply.Detail))
	}
	if f.status/100 == 3 {
		e.Message = "redirects are not followed; check the base URL"
	}
	switch retry := f.header.Get("X-Should-Retry"); {
	case retry == "true" && e.Kind == chat.Invalid:
		e.Kind = chat.Transient
	case retry == "false" && e.Temporary():
		e.Kind = chat.Invalid
	}
	if e.Temporary() {
		e.RetryAfter = cmp.Or(retryAfter(f.header), f.wait)
	}
	return reply, e
}

func (f *Failure) kind(hasFiles bool) chat.ErrorKind {
	errorType, _, _ := strings.Cut(f.header.Get("X-Amzn-Errortype"), ":")
	names := strings.ToLower(f.Type + " " + f.code + " " + errorType)
	words := strings.ToLower(excerpt(f.message))
	status := cmp.Or(f.status, impliedStatus(names, f.claimed))
	limited := status == http.StatusTooManyRequests || ContainsAny(names, "throttling")
	misnamed := ContainsAny(names, setupNames...) || ContainsAny(words, setupWords...) // a model or a key

	switch {
	case status == http.StatusPaymentRequired, ContainsAny(names, quotaNames...),
		ContainsAny(f.details, "spend_limit_reached", "PerDay"),
		status < 500 && ContainsAny(words, "credit balance", "api usage limits", "tokens per day", "requests per day",
			"insufficient balance"):
		return chat.Quota
	case strings.HasPrefix(words, "request too large") && (limited || strings.Contains(words, "tokens")):
		return chat.Overflow // it exceeds a whole minute's allowance
	case ContainsAny(names, "modelnotready", "modelstreamerror"):
		return chat.Transient
	case limited:
		return chat.RateLimited
	case ContainsAny(names, "context_length_exceeded", "exceed_context_size", "context_window_exceeded",
		"max_prompt_tokens"), overflowWords().MatchString(words):
		return chat.Overflow
	case hasFiles && !misnamed && blamesFile(status, words):
		return chat.BadFile
	case status == http.StatusRequestEntityTooLarge, strings.Contains(words, "payload size exceeds"):
		return chat.Overflow
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status >= 500:
		return chat.Transient
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusNotFound, status < 400,
		misnamed, ContainsAny(f.details, "API_KEY_INVALID"):
		return chat.Setup
	}
	return chat.Invalid
}

var (
	quotaNames = []string{
		"insufficient_quota", "credit_balance_exhausted", "billing_", "spend_limit_exceeded", "usage_limit_exceeded",
		"servicequotaexceeded", "spend_limit_reached",
	}
	setupNames = []string{"model_not_found", "model_decommissioned", "invalid_model", "invalid_api_key"}
	setupWords = []string{
		"api key not valid", "api key expired", "incorrect api key", "model identifier is invalid", "not a valid model",
		"model not exist",
		"on-demand throughput isn",
	}
)

// impliedStatus returns the status that an error inside a 200 would have had.
func impliedStatus(names string, claimed int) int {
	switch {
	case claimed >= 400 && claimed < 600:
		return claimed
	case ContainsAny(names, "rate_limit", "slow_down", "too_many_requests", "resource_exhausted", "throttling"):
		return http.StatusTooManyRequests
	case ContainsAny(names, "authentication", "unauthenticated", "permission", "accessdenied", "not_found", "notfound"):
		return http.StatusUnauthorized
	case ContainsAny(names, "invalid", "validation", "too_large", "unsupported", "image_", "_policy"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

func retryAfter(h http.Header) time.Duration {
	for _, hint := range []struct{ header, unit string }{
		{"Retry-After-Ms", "ms"}, {"X-Amz-Retry-After", "ms"}, {"Retry-After", "s"},
	} {
		if d, err := time.ParseDuration(h.Get(hint.header) + hint.unit); err == nil && d >= 0 {
			return d
		}
	}
	if t, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(0, time.Until(t))
	}
	return 0
}

// ContainsAny reports whether any of the pieces is in s.
func ContainsAny(s string, pieces ...string) bool {
	for _, p := range pieces {
		if strings.Contains(s, p) {
			return true
		}
	}
	return false
}

// excerpt keeps a proxy's error page from filling a log.
func excerpt(s string) string {
	const limit = 2000
	if s = strings.TrimSpace(s); len(s) > limit {
		s = s[:limit] + "…"
	}
	return strings.ToValidUTF8(s, "")
}
