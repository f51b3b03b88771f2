-- When some server would have taken a push to a job. Only jobs with a window that has idle have a row.
CREATE TABLE tine.uptimes (
    job_id  bigint PRIMARY KEY REFERENCES tine.jobs ON DELETE CASCADE,
    -- The latest period without an outage, which the servers extend as time passes.
    since   timestamptz NOT NULL DEFAULT now(),
    until   timestamptz NOT NULL DEFAULT now(),
    -- The start and end of each earlier period, in order.
    earlier timestamptz[] NOT NULL DEFAULT '{}'
) WITH (fillfactor = 20);

-- What it takes for a job to follow a clock that is set back. A job without a row has the defaults.
CREATE TABLE tine.clocks (
    job_id         bigint PRIMARY KEY REFERENCES tine.jobs ON DELETE CASCADE,
    -- The latest expiry of any row that has been swept from the job's states.
    swept_through  timestamptz NOT NULL DEFAULT 'epoch',
    -- The last batch that set the job's time back, and the time that it set.
    set_back_batch bigint NOT NULL DEFAULT 0,
    set_back_to    timestamptz NOT NULL DEFAULT 'epoch'
) WITH (fillfactor = 50);

-- Sweeps have so far removed any row that had expired at the committed batch's time.
INSERT INTO tine.clocks (job_id, swept_through) SELECT job_id, max(accepted_at) FROM tine.progress GROUP BY job_id;

-- When a job's idempotency keys were last swept, and the last long time in which they were not. That was an outage, or
-- the time since a backup that has been restored, and producers need the keys from before it to send again.
CREATE TABLE tine.key_sweeps (
    job_id    bigint PRIMARY KEY REFERENCES tine.jobs ON DELETE CASCADE,
    swept_at  timestamptz NOT NULL DEFAULT now(),
    gap_start timestamptz,
    gap_end   timestamptz
) WITH (fillfactor = 50);
