CREATE TABLE tine.tokens (
    id         text PRIMARY KEY,
    -- SHA-256 of the token, which is random and so needs neither salt nor a slow hash.
    hash       bytea NOT NULL UNIQUE CHECK (length(hash) = 32),
    name       text NOT NULL,
    scopes     text[] NOT NULL,
    -- By name, so that a token can be made before its topology, and outlives a delete and a post.
    topology   text,
    created_at timestamptz NOT NULL DEFAULT now()
);
