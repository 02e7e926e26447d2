package errandtest

import (
	"context"
	"io"
	"net/http"
	"syscall"

	"github.com/errand-go/errand/chat"
)

// Error fails with err, which is usually a [*chat.Error].
func Error(err error) chat.Model {
	return chat.ModelFunc(func(context.Context, *chat.Request) (*chat.Reply, error) { return nil, err })
}

// Status fails as a provider does with that HTTP status. 402 is an exhausted quota.
func Status(code int) chat.Model {
	kind := chat.Invalid
	switch {
	case code == http.StatusTooManyRequests:
		kind = chat.RateLimited
	case code == http.StatusPaymentRequired:
		kind = chat.Quota
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusNotFound:
		kind = chat.Setup
	case code == http.StatusRequestTimeout, code >= http.StatusInternalServerError:
		kind = chat.Transient
	}
	return Error(&chat.Error{Kind: kind, Status: code, Message: http.StatusText(code)})
}

// Drop streams some text, and then loses the connection.
func Drop(text string) chat.Model { return broken(text, syscall.ECONNRESET) }

// Cut streams some text, and then closes the stream without finishing the reply.
func Cut(text string) chat.Model { return broken(text, io.ErrUnexpectedEOF) }

func broken(text string, cause error) chat.Model {
	return chat.ModelFunc(func(_ context.Context, req *chat.Request) (*chat.Reply, error) {
		stream(req, chat.KindText, text)
		return nil, &chat.Error{Kind: chat.Transient, Err: cause}
	})
}

// Hang never answers: it returns when the request is cancelled.
func Hang() chat.Model {
	return chat.ModelFunc(func(ctx context.Context, _ *chat.Request) (*chat.Reply, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
}
