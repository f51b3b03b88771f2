// Package tokens makes, checks and revokes the access tokens that all servers share.
package tokens

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

const (
	// secretPrefix lets people and secret scanners tell what a token is.
	secretPrefix = "tine_"
	// cacheLife is how long a server trusts what it has read of the tokens.
	cacheLife    = 500 * time.Millisecond
	queryTimeout = 5 * time.Second
)

// Token describes an access token, without its secret.
type Token struct {
	ID, Name string
	Scopes   []string
	// Topology is empty unless the token is bound to one.
	Topology  string
	CreatedAt time.Time
	Limits
}

func tokenOf(stored store.Token) *Token {
	return &Token{stored.ID, stored.Name, stored.Scopes, stored.Topology, stored.CreatedAt, Limits{}}
}

// Keeper has one server's view of the tokens. Its methods are safe for concurrent use.
//
// A server checks secrets against a copy of the table, which it trusts for cacheLife from before it was read. Revoke
// waits that long, so once it returns no server takes the token, and servers need not hear from each other.
// An unknown secret is checked against a new copy, so a token works everywhere as soon as it is made.
type Keeper struct {
	store *store.Store
	// running ends when the server stops.
	running context.Context
	latest  atomic.Pointer[cachedTable]
	// reads lets a flood of wrong secrets cost one query at a time.
	reads singleflight.Group
}

type cachedTable struct {
	asOf   time.Time
	byHash map[[sha256.Size]byte]*Token
}

// New returns the keeper of a database's tokens, which reads them until running ends.
func New(running context.Context, db *store.Store) *Keeper {
	k := &Keeper{store: db, running: running}
	k.latest.Store(&cachedTable{})
	return k
}

// Create stores a token with that name, scopes and topology. Its secret cannot be had again.
func (k *Keeper) Create(ctx context.Context, wanted Token) (created *Token, secret string, err error) {
	secret = secretPrefix + rand.Text()
	hash := sha256.Sum256([]byte(secret))
	stored, err := k.store.CreateToken(ctx, store.Token{
		ID: strings.ToLower(rand.Text()), Hash: hash[:], Name: wanted.Name, Scopes: wanted.Scopes, Topology: wanted.Topology,
	})
	if err != nil {
		return nil, "", joberr.FromStore(err, "")
	}
	return tokenOf(stored), secret, nil
}

// List returns every token, oldest first.
func (k *Keeper) List(ctx context.Context) ([]*Token, error) {
	stored, err := k.store.Tokens(ctx)
	all := make([]*Token, len(stored))
	for i, token := range stored {
		all[i] = tokenOf(token)
	}
	return all, joberr.FromStore(err, "")
}

// Revoke removes a token, and returns once no server takes it.
func (k *Keeper) Revoke(ctx context.Context, id string) error {
	found, err := k.store.DeleteToken(ctx, id)
	if err != nil {
		return joberr.FromStore(err, "")
	}
	if !found {
		// The id is left out, since it may be a secret given by mistake.
		return joberr.Errorf(joberr.ErrNotFound, "there is no token with that id")
	}
	background.Sleep(ctx, cacheLife)
	return ctx.Err()
}

// Find returns the token that has this secret, or nil.
func (k *Keeper) Find(ctx context.Context, secret string) (*Token, error) {
	if !strings.HasPrefix(secret, secretPrefix) {
		return nil, nil
	}
	hash, now := sha256.Sum256([]byte(secret)), time.Now()
	for table := k.latest.Load(); ; table = k.latest.Load() {
		token := table.byHash[hash]
		if !table.asOf.Before(now) || token != nil && now.Sub(table.asOf) < cacheLife {
			return token, nil
		}
		select {
		case read := <-k.reads.DoChan("", k.read):
			if read.Err != nil {
				return nil, joberr.FromStore(read.Err, "")
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// read replaces the copy. It works for several requests, so none of them can cancel it.
func (k *Keeper) read() (any, error) {
	ctx, cancel := context.WithTimeout(k.running, queryTimeout)
	defer cancel()
	table := &cachedTable{asOf: time.Now(), byHash: map[[sha256.Size]byte]*Token{}}
	stored, err := k.store.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	for _, token := range stored {
		table.byHash[[sha256.Size]byte(token.Hash)] = tokenOf(token)
	}
	k.latest.Store(table)
	return nil, nil
}
