package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tine-stream/tine/cmd/tine/apptest"
	"github.com/tine-stream/tine/store/pgtest"
)

func countsAWebhookOnceAndTellsNoSecret(t *testing.T, tine apptest.Binary) {
	const job, body = "/v1/topologies/github", `{"action": "opened"}`
	delivery := func(secret string) []string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(body))
		return []string{fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil)), "X-GitHub-Event: issues", "X-GitHub-Delivery: 1"}
	}
	tine.Env = []string{"TINE_CONNECTION_GITHUB=secret:" + password}
	database := pgtest.Database(t)
	server := tine.Serve(t, "--database-url="+database, "--log-level=debug")
	server.PostTopology(t, "../../examples/github.yaml")
	server.Do(t, http.StatusAccepted, http.MethodPost, job+"/sources/deliveries", body, delivery(password)...)
	server.Kill(t)
	said := server.Log()

	server = tine.Serve(t, "--database-url="+database, "--log-level=debug")
	if again := server.Do(t, http.StatusOK, http.MethodPost, job+"/sources/deliveries?wait=true", body, delivery(password)...); !strings.Contains(again, `"batch_id":1,`) {
		t.Errorf("the redelivery got %s", again)
	}
	server.Do(t, http.StatusAccepted, http.MethodPost, job+"/sources/deliveries", body, append(delivery(password), "X-GitHub-Delivery: replayed")...)
	server.WantRows(t, job+"/states/activity?fresh=true", `[{"repository":null,"event":"issues","action":"opened","events":1}]`)

	said += server.Do(t, http.StatusUnauthorized, http.MethodPost, job+"/sources/deliveries", body, delivery("a guess")...)
	for _, path := range []string{job, job + "/plan", job + "/schema", "/metrics"} {
		said += server.Do(t, http.StatusOK, http.MethodGet, path, "")
	}
	if said += server.Terminate(t); strings.Contains(said, password) || !strings.Contains(said, "no signature in X-Hub-Signature-256 fits") {
		t.Errorf("the server has not told why it refused a push, or has told the secret:\n%s", said)
	}
	pgtest.Execute(t, database, `DO $$ BEGIN
		ASSERT NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'tine'
			AND query_to_xml(format('SELECT * FROM %I.%I', schemaname, tablename), false, false, '')::text LIKE '%`+password+`%'), 'a table has the secret';
	END $$`)
}
