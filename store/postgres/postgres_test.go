package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/errand-go/errand/store/internal/sqlstore"
	"github.com/errand-go/errand/store/internal/sqltest"
)

var engine = sqltest.Engine{
	Open: func(ctx context.Context, url string) (sqlstore.Database, error) { return open(ctx, url) },
}

func TestMain(m *testing.M) { engine.Main(m) }

func TestBadURLsAreRefusedWithoutTheirPasswords(t *testing.T) {
	for _, url := range []string{
		"",
		"host=127.0.0.1 password=se cret",
		"mysql://u:secret@127.0.0.1/db",
		"postgres://u:secret@127.0.0.1:port/db",
		"postgres://u:secret@127.0.0.1/db?sslmode=perhaps",
		"postgres://u@127.0.0.1/db?password=secret&connect_timeout=soon",
		"postgres://u:secret%zz@127.0.0.1/db",
		"postgres://u:x@secret@127.0.0.1/db",
		"postgres://u:1/secret@127.0.0.1/db",
		"postgres://u:1?secret@127.0.0.1/db",
		"postgres://u:1#secret@127.0.0.1/db",
		"postgres://u:secret/db",
	} {
		if _, err := configure(url); !errors.Is(err, errURL) || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%q: error %v, want %v", url, err, errURL)
		}
	}
}

func TestEncodedPasswordIsTaken(t *testing.T) {
	config, err := configure("postgresql://u:a%40b%2Fc@127.0.0.1:5433/db?sslmode=disable")
	if err != nil || config.ConnConfig.Password != "a@b/c" {
		t.Fatal(config, err)
	}
}

func TestServerThatHangsUpIsNamedWithoutThePassword(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	address := listener.Addr().String()
	for _, url := range []string{
		"postgres://u:secret@" + address + "/db", "postgres://u@" + address + "/db?password=secret",
	} {
		_, err := Open(t.Context(), url)
		if text := fmt.Sprintf("%+v", err); !strings.Contains(text, address) || strings.Contains(text, "secret") {
			t.Errorf("%q: error %s", url, text)
		}
	}
}
