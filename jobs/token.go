package jobs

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
	// tokenPrefix lets people and secret scanners tell what a token is.
	tokenPrefix = "tine_"
	// tokenLease is how long a node trusts what it has read of the tokens.
	tokenLease        = 500 * time.Millisecond
	tokenQueryTimeout = 5 * time.Second
)

// Token describes an access token, without its secret.
type Token struct {
	ID, Name string
	Scopes   []string
	// Topology is empty unless the token is bound to one.
	Topology  string
	CreatedAt time.Time
}

func tokenOf(stored store.Token) *Token {
	return &Token{stored.ID, stored.Name, stored.Scopes, stored.Topology, stored.CreatedAt}
}

// Tokens keeps the access tokens that all nodes share. Its methods are safe for concurrent use.
//
// A node checks secrets against a copy of the table, which it trusts for a lease from before it was read. Revoke
// sits out one lease, so once it returns no node takes the token, and nodes need not hear from each other.
// An unknown secret is checked against a new copy, so a token works everywhere as soon as it is made.
type Tokens struct {
	manager *Manager
	latest  atomic.Pointer[tokenTable]
	// reads lets a flood of wrong secrets cost one query at a time.
	reads singleflight.Group
}

type tokenTable struct {
	asOf   time.Time
	byHash map[[sha256.Size]byte]*Token
}

// NewTokens returns the tokens of a manager's database.
func NewTokens(m *Manager) *Tokens {
	t := &Tokens{manager: m}
	t.latest.Store(&tokenTable{})
	return t
}

// Create stores a token with that name, scopes and topology. Its secret cannot be had again.
func (t *Tokens) Create(ctx context.Context, wanted Token) (created *Token, secret string, err error) {
	secret = tokenPrefix + rand.Text()
	hash := sha256.Sum256([]byte(secret))
	stored, err := t.manager.store.CreateToken(ctx, store.Token{
		ID: strings.ToLower(rand.Text()), Hash: hash[:], Name: wanted.Name, Scopes: wanted.Scopes, Topology: wanted.Topology,
	})
	if err != nil {
		return nil, "", joberr.FromStore(err, "")
	}
	return tokenOf(stored), secret, nil
}

// List returns every token, oldest first.
func (t *Tokens) List(ctx context.Context) ([]*Token, error) {
	stored, err := t.manager.store.Tokens(ctx)
	all := make([]*Token, len(stored))
	for i, token := range stored {
		all[i] = tokenOf(token)
	}
	return all, joberr.FromStore(err, "")
}

// Revoke removes a token, and returns once no node takes it.
func (t *Tokens) Revoke(ctx context.Context, id string) error {
	found, err := t.manager.store.DeleteToken(ctx, id)
	if err != nil {
		return joberr.FromStore(err, "")
	}
	if !found {
		// The id is left out, since it may be a secret given by mistake.
		return joberr.Errorf(joberr.ErrNotFound, "there is no token with that id")
	}
	background.Sleep(ctx, tokenLease)
	return ctx.Err()
}

// Find returns the token that has this secret, or nil.
func (t *Tokens) Find(ctx context.Context, secret string) (*Token, error) {
	if !strings.HasPrefix(secret, tokenPrefix) {
		return nil, nil
	}
	hash, now := sha256.Sum256([]byte(secret)), time.Now()
	for table := t.latest.Load(); ; table = t.latest.Load() {
		token := table.byHash[hash]
		if !table.asOf.Before(now) || token != nil && now.Sub(table.asOf) < tokenLease {
			return token, nil
		}
		select {
		case read := <-t.reads.DoChan("", t.read):
			if read.Err != nil {
				return nil, joberr.FromStore(read.Err, "")
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// read replaces the copy. It works for several requests, so none of them can cancel it.
func (t *Tokens) read() (any, error) {
	ctx, cancel := context.WithTimeout(t.manager.group.Running(), tokenQueryTimeout)
	defer cancel()
	table := &tokenTable{asOf: time.Now(), byHash: map[[sha256.Size]byte]*Token{}}
	stored, err := t.manager.store.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	for _, token := range stored {
		table.byHash[[sha256.Size]byte(token.Hash)] = tokenOf(token)
	}
	t.latest.Store(table)
	return nil, nil
}
