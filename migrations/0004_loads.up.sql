-- A load takes files into a source. One node at a time works on it, but the ledger is what keeps a file from counting twice.
CREATE TABLE tine.loads (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id      bigint NOT NULL REFERENCES tine.jobs ON DELETE CASCADE,
    source      text NOT NULL,
    path        text NOT NULL,
    format      text NOT NULL,
    engine      text NOT NULL,
    -- The time between two rounds, or 0 for one round.
    every       interval NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    status      text NOT NULL DEFAULT 'running',
    active      boolean NOT NULL GENERATED ALWAYS AS (status IN ('running', 'watching')) STORED,
    error       text NOT NULL DEFAULT '',
    node_id     bigint,
    -- Rises each time that Spark is started on it.
    attempt     integer NOT NULL DEFAULT 0,
    -- What it has appended, and its last batch.
    files       bigint NOT NULL DEFAULT 0,
    bytes       bigint NOT NULL DEFAULT 0,
    accepted    bigint NOT NULL DEFAULT 0,
    rejected    bigint NOT NULL DEFAULT 0,
    batch_id    bigint NOT NULL DEFAULT 0,
    -- What its last round found: the bytes that it will then have read, and the files that it passed over.
    total_bytes bigint NOT NULL DEFAULT 0,
    skipped     bigint NOT NULL DEFAULT 0,
    changed     text[] NOT NULL DEFAULT '{}'
) WITH (fillfactor = 70);
CREATE INDEX ON tine.loads (job_id, id);
CREATE INDEX ON tine.loads (id) WHERE active;

-- The ledger: each file that a source has taken, or begun to. It is written with the batches that hold its tuples.
CREATE TABLE tine.load_files (
    job_id      bigint REFERENCES tine.jobs ON DELETE CASCADE,
    source      text,
    path        text COLLATE "C",
    size        bigint NOT NULL,
    -- In milliseconds since 1970.
    modified_at bigint NOT NULL,
    -- Where to go on in the file, in a form that has a version; null once all of it is in.
    place       text,
    load_id     bigint NOT NULL,
    PRIMARY KEY (job_id, source, path)
) WITH (fillfactor = 70);

-- The batches that Spark computed. A rebuild needs their files again.
CREATE TABLE tine.spark_batches (
    load_id  bigint REFERENCES tine.loads ON DELETE CASCADE,
    batch_id bigint,
    attempt  integer NOT NULL,
    paths    text[] NOT NULL,
    PRIMARY KEY (load_id, attempt)
);

-- Spark's results wait here, from their arrival until their batch is committed.
CREATE TABLE tine.spark_pieces (
    load_id bigint REFERENCES tine.loads ON DELETE CASCADE,
    attempt integer,
    number  integer,
    step    text NOT NULL,
    data    bytea NOT NULL,
    PRIMARY KEY (load_id, attempt, number)
);
ALTER TABLE tine.spark_pieces ALTER data SET STORAGE EXTERNAL;
