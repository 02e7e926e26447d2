//go:build unix && integration

package main

import (
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestIntegrationPostgresStoreAndItsPassword(t *testing.T) {
	t.Parallel()
	server := os.Getenv("ERRAND_TEST_POSTGRES")
	place, err := url.Parse(server)
	if err != nil || server == "" {
		t.Fatalf("run .ci/integration postgres, which sets ERRAND_TEST_POSTGRES (%v)", err)
	}
	conn, err := pgx.Connect(t.Context(), server)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	schema := "command_" + strings.ToLower(rand.Text())
	if _, err := conn.Exec(t.Context(), "CREATE SCHEMA "+schema); err != nil {
		t.Fatal(err)
	}
	password, _ := place.User.Password()

	p := newProject(t, payments, paying(pay("mill")))
	log := p.run(3, "run", "agents.yaml", "go", "--store", server+"&search_path="+schema).stderr.String()
	if strings.Contains(log, password) {
		t.Errorf("the password is in:\n%s", log)
	}
	p.env = append(p.env, "PGPASSWORD="+password)
	if answer := p.followAdvice(log); answer != "paid\n" || p.payments() != 1 {
		t.Errorf("%q after %d payments", answer, p.payments())
	}
}
