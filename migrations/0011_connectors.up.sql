-- How each connector stands, as the server that runs it last said. It is unlogged, since a connector that follows tine's
-- own database would otherwise fall behind by reporting its lag.
CREATE UNLOGGED TABLE tine.connectors (
    job_id   bigint REFERENCES tine.jobs ON DELETE CASCADE,
    kind     text,
    name     text,
    -- The version of the topology that it ran for.
    version  integer NOT NULL,
    status   text NOT NULL,
    lag      bigint NOT NULL,
    retained bigint NOT NULL,
    error    text NOT NULL,
    PRIMARY KEY (job_id, kind, name)
) WITH (fillfactor = 50);

-- A batch that is too large for one record of the log is staged in chunks, which the record then refers to.
-- There are no foreign keys, since the chunks can be too many to remove in one statement.
CREATE TABLE tine.stages (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id   bigint NOT NULL,
    version  integer NOT NULL,
    -- The scope of the connector's checkpoints.
    scope    text NOT NULL,
    -- Set by the append.
    batch_id bigint,
    -- Says that nothing will read or write the chunks any more.
    released boolean NOT NULL DEFAULT false
);
CREATE INDEX ON tine.stages (job_id);

CREATE TABLE tine.staged_chunks (
    stage_id bigint,
    source   text COLLATE "C",
    number   integer,
    data     bytea NOT NULL,
    PRIMARY KEY (stage_id, source, number)
);
ALTER TABLE tine.staged_chunks ALTER data SET STORAGE EXTERNAL;

-- The replication slots that jobs have in other databases, each with a publication of the same name. A row is written before
-- its slot is made, and outlasts its job until the slot is dropped.
CREATE TABLE tine.slots (
    name       text PRIMARY KEY,
    job_id     bigint NOT NULL,
    -- The scope of the connector's checkpoints, which has the connection's name.
    connection text NOT NULL,
    -- Says that the job has no use for it any more. A job that needs one again gets a new name.
    released   boolean NOT NULL DEFAULT false,
    -- When it was first seen to be gone after that.
    dropped_at timestamptz
);
CREATE UNIQUE INDEX ON tine.slots (job_id, connection) WHERE NOT released;

-- The keys of webhooks' deliveries are a byte longer than those of clients, and are kept for 30 days and not one. With an index
-- for each kind, the sweep of one does not read through the other. Jobs that exist keep their one index, which serves both.
DROP INDEX tine.template_keys_accepted_at_idx;
CREATE INDEX ON tine.template_keys (accepted_at) WHERE length(key) <= 32;
CREATE INDEX ON tine.template_keys (accepted_at) WHERE length(key) > 32;

-- How far each sink has delivered its feed. The row is written with the version that adds the sink, so nothing escapes a
-- sink that starts late. Places are (batch_id, stop), as in the feed's key, and may lie within a chunk.
CREATE TABLE tine.sinks (
    job_id          bigint REFERENCES tine.jobs ON DELETE CASCADE,
    name            text COLLATE "C",
    feed            text COLLATE "C",
    -- Says that only a rebuild has the sink so far. Its items are kept for it until the switch.
    rebuilding      boolean NOT NULL,
    delivered_batch bigint NOT NULL,
    delivered_stop  bigint NOT NULL,
    -- How far the undelivered items have been counted, their number, and the size of their chunks.
    counted_batch   bigint NOT NULL,
    counted_stop    bigint NOT NULL,
    items           bigint NOT NULL DEFAULT 0,
    bytes           bigint NOT NULL DEFAULT 0,
    -- The request that is being delivered, if any: the items after the delivered ones, up to a place.
    request_id      text,
    request_body    bytea,
    request_items   bigint,
    request_batch   bigint,
    request_stop    bigint,
    PRIMARY KEY (job_id, name, feed)
) WITH (fillfactor = 50);
