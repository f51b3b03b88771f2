-- An erasure is a batch of its job's log, which takes a value out of the states. After that, a server goes through the log,
-- the feeds and the histories, in slices. The row is written with the batch, which holds nothing itself.
CREATE TABLE tine.erasures (
    job_id       bigint REFERENCES tine.jobs ON DELETE CASCADE,
    batch_id     bigint,
    field        text NOT NULL,
    -- The value as JSON, and how far the slices have come, as JSON with a format number. Both are null once it has ended.
    value        text,
    place        text,
    -- Says that the batch has been committed, and was not skipped.
    applied      boolean NOT NULL DEFAULT false,
    -- What has been removed, by kind and name, and a list of what still includes the tuples. jobs/erase reads both.
    removed      jsonb NOT NULL DEFAULT '{}',
    remaining    text NOT NULL,
    requested_at timestamptz NOT NULL DEFAULT now(),
    finished_at  timestamptz,
    PRIMARY KEY (job_id, batch_id)
);
CREATE INDEX ON tine.erasures (job_id, batch_id) WHERE finished_at IS NULL;

-- The last erasure that has gone through a sink's feed. A request that was cut from items read before that is refused.
ALTER TABLE tine.sinks ADD erased_through bigint NOT NULL DEFAULT 0;
