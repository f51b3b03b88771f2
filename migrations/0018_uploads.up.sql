-- A checkpoint that nothing will look for again, such as that of a pipe which has ended, is dropped after this time.
ALTER TABLE tine.checkpoints ADD expires_at timestamptz;
CREATE INDEX ON tine.checkpoints (expires_at) WHERE expires_at IS NOT NULL;

-- The first remarks of a load on its files.
ALTER TABLE tine.loads ADD notes text[] NOT NULL DEFAULT '{}';
