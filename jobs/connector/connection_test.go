package connector

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tine-stream/tine/engine/plan"
)

const secret = "correct-horse"

func newConnection(t *testing.T, name, address string) Connection {
	t.Helper()
	c, err := NewConnection(name, address)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAConnectionsKindFollowsFromItsScheme(t *testing.T) {
	for address, want := range map[string]plan.ConnectorKind{
		"postgres://": plan.Postgres, "postgresql://db/shop": plan.Postgres, "kafka://broker:9092": plan.Kafka,
		"http://ops": plan.Webhook, "https://ops\n": plan.Webhook, "secret:a": plan.Secret,
	} {
		if got := newConnection(t, "app", address).Kind; got != want {
			t.Errorf("%q is %s, want %s", address, got, want)
		}
	}
	if got := newConnection(t, "app", "secret:a%20:b#c").Secret(); got != "a%20:b#c" {
		t.Errorf("the secret is read as %q", got)
	}
}

func TestAConnectionThatIsRefusedIsNotQuoted(t *testing.T) {
	for _, given := range [][2]string{
		{"app", secret}, {"app", secret + "://db"}, {"app", ""}, {"app", "secret:"}, {"app", "kafka://"}, {"", "secret:a"}, {"postgres://tine:" + secret + "@db?a", "b"},
	} {
		if _, err := NewConnection(given[0], given[1]); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%q: %v", given, err)
		}
	}
}

func TestAConnectionPrintsAsItsName(t *testing.T) {
	c := newConnection(t, "app", "secret:"+secret)
	var printed bytes.Buffer
	for _, value := range []any{c, &c, Connections{"app": c}, struct{ unexported Connection }{c}} {
		fmt.Fprintf(&printed, "%v %+[1]v %#[1]v\n", value)
		slog.New(slog.NewTextHandler(&printed, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&printed, nil)).Info("", "value", value)
		if err := json.NewEncoder(&printed).Encode(value); err != nil {
			t.Fatal(err)
		}
	}
	if text := printed.String(); strings.Contains(text, secret) || !strings.HasPrefix(text, "app app ") {
		t.Error(text)
	}
}

func TestRedactHidesEachSecretAndNothingElse(t *testing.T) {
	for _, test := range []struct{ address, message, want string }{
		{"postgres://tine:correct-horse@db/shop", "tine at db/shop: bad correct-horse", "tine at db/shop: bad ***"},
		{"postgres://tine:correct%20horse@db/shop", "correct horse, correct%20horse", "***, ***"},
		{"postgres://tine:db@db/shop", "no db at postgres://tine:db@db", "no db at postgres://tine:***@db"},
		{"postgres://db/shop?sslmode=verify-full&password=correct-horse", "verify-full with correct-horse", "verify-full with ***"},
		{"kafka://tine:correct-horse@a:1,b:2?sasl=plain", "b:2 refuses correct-horse", "b:2 refuses ***"},
		{"https://the-user-token@ops/hooks/in-the-path?key=in-the-query#whsec_c2VjcmV0", "ops: the-user-token hooks/in-the-path in-the-query whsec_c2VjcmV0", "ops: *** *** *** ***"},
		{"secret:correct-horse", "is not correct-horse", "is not ***"},
	} {
		if got := newConnection(t, "app", test.address).Redact(test.message); got != test.want {
			t.Errorf("%s: got %q, want %q", test.address, got, test.want)
		}
	}
}

func TestAConnectionIsFoundByItsNameAndKind(t *testing.T) {
	all := Connections{}
	all.Add(newConnection(t, "shop_db", "postgres://db/shop"))
	if _, err := all.Named("shop-db", plan.Postgres); err != nil {
		t.Error(err)
	}
	if _, err := all.Named("shop_db", plan.Kafka); err == nil || !strings.Contains(err.Error(), "needs kafka://") {
		t.Error(err)
	}
	if _, err := all.Named("shop_d", plan.Postgres); err == nil || !strings.Contains(err.Error(), `"shop_db"`) {
		t.Error(err)
	}
}
