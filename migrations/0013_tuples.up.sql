-- The last batch that was swept from a job's log, and the latest time at which any swept batch was accepted.
-- It tells a read from a later time that it misses nothing.
CREATE TABLE tine.swept_logs (
    job_id      bigint PRIMARY KEY REFERENCES tine.jobs ON DELETE CASCADE,
    last_id     bigint NOT NULL,
    accepted_at timestamptz NOT NULL
) WITH (fillfactor = 50);
