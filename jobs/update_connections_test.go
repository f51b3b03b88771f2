package jobs

import (
	"bytes"
	"crypto/sha256"
	"sync"
	"testing"

	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/store"
)

// An update that asked for a second connection while it held its locks would wait for readers that wait for it.
func TestAnUpdateEndsWhileEveryReadersConnectionIsTaken(t *testing.T) {
	t.Parallel()
	n := start(t, Config{MaxDatabaseConnections: store.MinConnections})
	n.create(summing("{total: sum(n)}"))
	n.order(n.Catalog.Pause)
	var calls sync.WaitGroup
	t.Cleanup(calls.Wait)

	// The reader keeps the update from its switch, and the push has it check the backlog again.
	reader := n.session(`BEGIN; SELECT FROM tine_t.totals`)
	calls.Go(func() {
		if _, err := n.tryUpdate(summing("{total: sum(n), most: max(n)}"), catalog.UpdateRequest{}); err != nil {
			t.Error(err)
		}
	})
	n.countComesTo(1, `pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'`)
	n.push(`{"key":"a","n":1}`)

	blocker := n.session(`BEGIN; LOCK tine.tokens`)
	// Tokens are created on the readers' connections, of which there are two.
	for _, id := range []string{"a", "b"} {
		calls.Go(func() {
			token := store.Token{ID: id, Hash: bytes.Repeat([]byte(id), sha256.Size), Scopes: []string{"read"}}
			if _, err := n.store.CreateToken(t.Context(), token, 0); err != nil {
				t.Error(err)
			}
		})
	}
	n.countComesTo(2, `pg_locks WHERE relation = 'tine.tokens'::regclass AND NOT granted
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
	check(t, reader.Close(t.Context()))
	n.countComesTo(1, `tine.definitions WHERE version = 2`)
	check(t, blocker.Close(t.Context()))
	calls.Wait()
}
