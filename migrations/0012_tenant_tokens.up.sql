ALTER TABLE tine.tokens
    -- The token's where and its lists, with their format, or null. It is json, since jsonb would respell numbers.
    ADD COLUMN limits     json,
    ADD COLUMN expires_at timestamptz;

CREATE INDEX tokens_by_age ON tine.tokens (created_at, id);
CREATE INDEX tokens_by_expiry ON tine.tokens (expires_at) WHERE expires_at IS NOT NULL;

-- One row, with the secret by which all servers encrypt the cursors that they give to tenants.
CREATE TABLE tine.cursor_secret (
    secret bytea NOT NULL
);
-- Without an extension, these are the only random bytes in Postgres that are fit for a key.
INSERT INTO tine.cursor_secret VALUES (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));
