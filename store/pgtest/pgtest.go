// Package pgtest gives tests a real Postgres.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// urlVariable names the environment variable that holds the URL of a Postgres to test on.
const urlVariable = "TINE_TEST_DATABASE_URL"

// Main runs a package's tests. Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
}

// Database creates an empty UTF-8 database, which is dropped when the test ends, and returns its URL.
func Database(t testing.TB) string {
	t.Helper()
	server := os.Getenv(urlVariable)
	address, err := url.Parse(server)
	if err != nil || address.Scheme == "" {
		t.Fatalf("pgtest: %s must be a postgres:// URL", urlVariable)
	}
	name := "tine_test_" + strings.ToLower(rand.Text())
	if err := execute(server, "CREATE DATABASE "+name+" TEMPLATE template0 ENCODING 'UTF8'"); err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	t.Cleanup(func() {
		if err := execute(server, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("pgtest: %v", err)
		}
	})
	address.Path = "/" + name
	return address.String()
}

func execute(server, statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}
