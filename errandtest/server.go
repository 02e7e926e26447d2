package errandtest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/errand-go/errand/chat"
)

// Handler returns a Chat Completions server, streamed and plain, that answers with model.
// It serves any path that ends in /chat/completions.
//
// Like a real server, it answers 400 to a call without its result, a result without its
// call, and arguments that are not a JSON object. A [*chat.Error] from the model becomes
// the matching status, error body and Retry-After; once deltas have been sent, it becomes
// an error event. A [chat.Transient] error without a status drops the connection or, if it
// wraps [io.ErrUnexpectedEOF], ends the reply cleanly but unfinished.
//
// The wire has no outcomes: a result framed as {"error": …} reaches the model as
// [chat.Failed], and any other as [chat.Success].
func Handler(model chat.Model) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := &completionWriter{w: w}
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/chat/completions") {
			out.fail(&chat.Error{Kind: chat.Setup, Status: http.StatusNotFound, Message: "want POST …/chat/completions"})
			return
		}
		var in completionRequest
		var req *chat.Request
		// Reading to the end lets the server notice a client that leaves.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 256<<20))
		if err == nil {
			err = json.Unmarshal(body, &in)
		}
		if err == nil {
			req, err = in.request()
		}
		if err != nil {
			out.fail(&chat.Error{Kind: chat.Invalid, Message: err.Error()})
			return
		}
		out.model, out.stream = in.Model, in.Stream
		if in.Stream {
			req.OnDelta = out.delta
		}
		if reply, err := model.Reply(r.Context(), req); err != nil {
			out.fail(err)
		} else {
			out.finish(reply, in.StreamOptions.IncludeUsage)
		}
	})
}
