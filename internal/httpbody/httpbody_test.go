package httpbody

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A listener accepts one connection.
type listener struct{ conns chan net.Conn }

func (l listener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (l listener) Close() error   { close(l.conns); return nil }
func (l listener) Addr() net.Addr { return new(net.TCPAddr) }

// post sends a request of ten bytes that has the given body, to a handler that takes an hour.
func post(t *testing.T, body string) (response string, took time.Duration) {
	client, conn := net.Pipe()
	l := listener{make(chan net.Conn, 1)}
	l.conns <- conn
	server := http.Server{Handler: Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Hour)
		if context.Cause(r.Context()) == nil {
			_, _ = io.Copy(w, r.Body)
		}
	}), 100)}
	go func() { _ = server.Serve(l) }()
	defer server.Close()
	start := time.Now()
	if _, err := io.WriteString(client,
		"POST / HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: 10\r\n\r\n"+body); err != nil {
		t.Fatal(err)
	}
	data, _ := io.ReadAll(client)
	return string(data), time.Since(start)
}

func TestABodyThatNeverEndsIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if response, took := post(t, "12345"); !strings.Contains(response, "400") || took > Patience+time.Second {
			t.Errorf("after %v: %s", took, response)
		}
	})
}

func TestALongResponseOutlastsTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if response, _ := post(t, "1234567890"); !strings.HasSuffix(response, "1234567890") {
			t.Error(response)
		}
	})
}

func TestABodyThatIsNotUTF8IsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if response, _ := post(t, "M\xfcller7890"); !strings.Contains(response, "not UTF-8") {
			t.Error(response)
		}
	})
}
