-- The text that each of a job's definitions was last given in, with its comments. Nothing that runs depends on it.
CREATE TABLE tine.documents (
    job_id          bigint REFERENCES tine.jobs ON DELETE CASCADE,
    definition_hash bytea,
    document        text NOT NULL,
    PRIMARY KEY (job_id, definition_hash)
);
