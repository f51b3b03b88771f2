// Package tokens makes, checks and revokes the access tokens that all servers share.
package tokens

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// secretPrefix lets people and secret scanners tell what a token is.
const secretPrefix = "tine_"

// Token describes an access token, without its secret.
type Token struct {
	ID, Name string
	Scopes   []string
	// Topology is empty unless the token is bound to one.
	Topology string
	Limits
	CreatedAt time.Time
	// ExpiresAt is by Postgres's clock, and nil for a token that lasts until it is revoked.
	ExpiresAt *time.Time
}

func tokenOf(stored store.Token) (*Token, error) {
	limits, err := decodeLimits(stored.Limits)
	if err != nil {
		return nil, joberr.Errorf(joberr.ErrCorrupt, "the limits of the token %s cannot be read: %w", stored.ID, err)
	}
	return &Token{stored.ID, stored.Name, stored.Scopes, stored.Topology, limits, stored.CreatedAt, stored.ExpiresAt}, nil
}

// Keeper has one server's view of the tokens. Its methods are safe for concurrent use.
type Keeper struct {
	store *store.Store
	cache *cache
}

// New returns the keeper of a database's tokens, which reads them until running ends.
func New(running context.Context, db *store.Store) *Keeper {
	return &Keeper{db, newCache(running, db)}
}

// Create stores a token like the wanted one. Its secret cannot be had again.
// It expires after its life, unless that is 0, and no later than wanted.ExpiresAt.
func (k *Keeper) Create(ctx context.Context, wanted Token, life time.Duration) (created *Token, secret string, err error) {
	secret = secretPrefix + rand.Text()
	hash := sha256.Sum256([]byte(secret))
	stored, err := k.store.CreateToken(ctx, store.Token{
		ID: strings.ToLower(rand.Text()), Hash: hash[:], Name: wanted.Name, Scopes: wanted.Scopes, Topology: wanted.Topology,
		Limits: wanted.encode(), ExpiresAt: wanted.ExpiresAt,
	}, life)
	if err != nil {
		return nil, "", joberr.FromStore(err, "")
	}
	created, err = tokenOf(stored)
	return created, secret, err
}

// cursorPattern has a cursor's format, and the time and id of the last token that was listed.
var cursorPattern = regexp.MustCompile(`^1-(\d{1,17})-(\w+)$`)

// List returns a page of the tokens that have not expired, oldest first. The first page has no cursor, and the last no next.
func (k *Keeper) List(ctx context.Context, cursor string, limit int) (page []*Token, next string, err error) {
	afterTime, afterID := time.Time{}, ""
	if parts := cursorPattern.FindStringSubmatch(cursor); parts != nil {
		micros, _ := strconv.ParseInt(parts[1], 10, 64) // The pattern allows only what fits.
		afterTime, afterID = time.UnixMicro(micros), parts[2]
	} else if cursor != "" {
		return nil, "", joberr.Errorf(joberr.ErrBadParameter, "cursor: not one that this server gave; pass it back unchanged")
	}
	stored, err := k.store.Tokens(ctx, afterTime, afterID, limit+1)
	if err != nil {
		return nil, "", joberr.FromStore(err, "")
	}
	if len(stored) > limit {
		last := stored[limit-1]
		stored, next = stored[:limit], "1-"+strconv.FormatInt(last.CreatedAt.UnixMicro(), 10)+"-"+last.ID
	}
	page = make([]*Token, len(stored))
	for i := range stored {
		if page[i], err = tokenOf(stored[i]); err != nil {
			return nil, "", err
		}
	}
	return page, next, nil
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

// Find returns the token that has this secret, or nil. It may have expired.
func (k *Keeper) Find(ctx context.Context, secret string) (*Token, error) {
	if !strings.HasPrefix(secret, secretPrefix) {
		return nil, nil
	}
	return k.cache.find(ctx, sha256.Sum256([]byte(secret)))
}

// HasExpired reports whether a token's time is over. It asks nothing of Postgres.
func (k *Keeper) HasExpired(token *Token) bool {
	return token.ExpiresAt != nil && !k.store.Now().Before(*token.ExpiresAt)
}
