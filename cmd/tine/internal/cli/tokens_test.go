package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

func TestATenantsTokenIsMadeUsedAndRevoked(t *testing.T) {
	sh := newShell(t)
	sh.ok("token ls", "no tokens")
	sh.run(true, `{"k": "other", "n": 1}`, "push t s --wait")
	made := sh.ok("token create dashboard --scope read,push --topology t --where k=own --state totals --source s --expires-in 1h", "cannot be shown again")
	asTenant := " --token " + strings.TrimSpace(made)
	sh.run(true, `{"k": "own", "n": 2}`, "push t s --wait"+asTenant)
	sh.run(false, `{"k": "other", "n": 3}`, "push t s"+asTenant, `k = "own"`)
	if rows := sh.ok("get t totals"+asTenant, "own"); strings.Contains(rows, "other") {
		t.Errorf("got %s", rows)
	}
	sh.fails("tail t seen"+asTenant, "outputs")

	sh.ok("token ls", "dashboard", "push,read", "k=own; states: totals; sources: s")
	var listed wire.Tokens
	if err := json.Unmarshal([]byte(sh.ok("--json token ls")), &listed); err != nil || len(listed.Tokens) != 1 || listed.Tokens[0].ExpiresAt == nil {
		t.Fatalf("got %+v, %v", listed, err)
	}
	sh.ok("token revoke "+listed.Tokens[0].ID, "revoked")
	sh.fails("get t totals"+asTenant, "revoked")
	sh.fails("token revoke "+listed.Tokens[0].ID, "token ls")

	for flags, want := range map[string]string{
		"": "--scope", "--scope read --where k=": "FIELD=VALUE", "--scope read --where k=a --where k=b": "twice",
		"--scope read --expires-in=": "empty", "--scope read --topology=": "leave it out",
	} {
		sh.fails("token create x "+flags, want)
	}
	sh.fails("token make x", "unknown command")
}
