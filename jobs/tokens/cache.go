package tokens

import (
	"context"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

const (
	// cacheLife is how long a server trusts what it has read of a token.
	cacheLife    = 500 * time.Millisecond
	queryTimeout = 5 * time.Second
)

type hash = [sha256.Size]byte

// cache has the tokens that are in use at this server, so its cost does not depend on how many others there are.
//
// An entry is trusted for cacheLife from before it was read. Revoke waits that long, so once it returns no server takes
// the token, and servers need not hear from each other. That a secret is unknown is never trusted, so a token works
// everywhere as soon as it is made.
type cache struct {
	store *store.Store
	// running ends when the server stops.
	running context.Context
	// reads has one query under way at a time, for all that is wanted by then, so a flood of wrong secrets takes one connection.
	reads singleflight.Group

	mutex    sync.Mutex
	entries  map[hash]entry
	wanted   map[hash]struct{}
	prunedAt time.Time
}

// entry has no token if the secret was unknown, or if the token could not be read, which err then says.
type entry struct {
	asOf  time.Time
	token *Token
	err   error
}

func newCache(running context.Context, db *store.Store) *cache {
	return &cache{store: db, running: running, entries: map[hash]entry{}, wanted: map[hash]struct{}{}}
}

func (c *cache) find(ctx context.Context, h hash) (*Token, error) {
	for now := time.Now(); ; {
		if e, ok := c.trustedOrWanted(h, now); ok {
			return e.token, e.err
		}
		select {
		case read := <-c.reads.DoChan("", c.readWanted):
			if read.Err != nil {
				return nil, joberr.FromStore(read.Err, "")
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// trustedOrWanted returns the entry if it will do for a request that came at this time, and otherwise has the next query read it.
func (c *cache) trustedOrWanted(h hash, now time.Time) (_ entry, isTrusted bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	e := c.entries[h]
	if !e.asOf.Before(now) || e.token != nil && now.Sub(e.asOf) < cacheLife {
		return e, true
	}
	c.wanted[h] = struct{}{}
	return entry{}, false
}

// readWanted works for several requests, so none of them can cancel it.
func (c *cache) readWanted() (any, error) {
	hashes := c.takeWanted()
	if len(hashes) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(c.running, queryTimeout)
	defer cancel()
	asOf := time.Now()
	stored, err := c.store.TokensByHash(ctx, hashes)
	if err != nil {
		return nil, err
	}
	read := make(map[hash]entry, len(hashes))
	for _, h := range hashes {
		read[hash(h)] = entry{asOf: asOf}
	}
	for _, each := range stored {
		token, err := tokenOf(each)
		read[hash(each.Hash)] = entry{asOf, token, err}
	}
	c.add(read)
	return nil, nil
}

func (c *cache) takeWanted() (hashes [][]byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for h := range c.wanted {
		hashes = append(hashes, h[:])
	}
	clear(c.wanted)
	return hashes
}

// add also drops, now and then, the entries that are too old to trust.
func (c *cache) add(read map[hash]entry) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if now := time.Now(); now.Sub(c.prunedAt) >= cacheLife {
		maps.DeleteFunc(c.entries, func(_ hash, e entry) bool { return now.Sub(e.asOf) >= cacheLife })
		c.prunedAt = now
	}
	maps.Copy(c.entries, read)
}
