-- The rebuilds and backfills that have taken over. Each has run tuples again that are dead letters, so a retry must not
-- count those that did not fail in it.
CREATE TABLE tine.replays (
    job_id     bigint REFERENCES tine.jobs ON DELETE CASCADE,
    -- The version that it became.
    version    integer,
    -- Names the feed of the failures that it repeated.
    generation integer NOT NULL,
    -- The last batch that it ran.
    through    bigint NOT NULL,
    -- The states and views that it computed, or null for all.
    computed   text[],
    PRIMARY KEY (job_id, version)
);

-- The version is not known, and matters only to letters that later rebuilds make.
INSERT INTO tine.replays SELECT id, 1, rebuilt_generation, rebuilt_through FROM tine.jobs WHERE rebuilt_through > 0;
