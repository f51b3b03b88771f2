-- What is missing from a job's totals, counted for its whole life: dead letters by code, and what dedupe dropped.
-- A rebuild's row counts only the tuples that had not failed before.
ALTER TABLE tine.progress ADD dead_letters jsonb NOT NULL DEFAULT '{}', ADD duplicates bigint NOT NULL DEFAULT 0;

CREATE FUNCTION tine.add_counts(_counts jsonb, _more jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT _counts || coalesce(jsonb_object_agg(key, value::bigint + coalesce((_counts ->> key)::bigint, 0)), '{}') FROM jsonb_each_text(_more)
$$;

-- The dead letters that were written before they were counted. Their codes are inside compressed chunks, so a server
-- goes through those that are retained, from the place (batch_id, stop) to the end of last_batch.
CREATE TABLE tine.uncounted_dead_letters (
    job_id     bigint PRIMARY KEY REFERENCES tine.jobs ON DELETE CASCADE,
    batch_id   bigint NOT NULL DEFAULT 0,
    stop       bigint NOT NULL DEFAULT 0,
    last_batch bigint NOT NULL
);
INSERT INTO tine.uncounted_dead_letters (job_id, last_batch) SELECT job_id, committed FROM tine.progress WHERE NOT rebuilding;

-- A rebuild's switch has a batch of its own in the log. While awaited is set, the serving version stops before it.
-- dead_letters is how many a rebuild had made when it failed.
ALTER TABLE tine.rebuilds ADD switch_id bigint, ADD awaited boolean NOT NULL DEFAULT false, ADD dead_letters bigint;
ALTER TABLE tine.progress DROP held;

-- The last rebuild that took over, and the last batch that it ran. Up to there, its failures are what the totals lack.
ALTER TABLE tine.jobs ADD rebuilt_generation integer NOT NULL DEFAULT 0, ADD rebuilt_through bigint NOT NULL DEFAULT 0;

-- When the last chunk that was removed had been written. It tells a cursor that points there from one of another past.
ALTER TABLE tine.feeds ADD swept_written_at timestamptz;
