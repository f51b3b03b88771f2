-- How far each connector has read. A checkpoint moves in the transaction that appends what was read.
CREATE TABLE tine.checkpoints (
    job_id bigint REFERENCES tine.jobs ON DELETE CASCADE,
    -- Keeps apart the names of different connectors and sources.
    scope  text COLLATE "C",
    name   text COLLATE "C",
    -- Only the connector reads it, and gives it a format version.
    value  text NOT NULL CHECK (value <> ''),
    PRIMARY KEY (job_id, scope, name)
) WITH (fillfactor = 70);

-- Which node does each duty. A lease lasts for as long as its node is among tine.live_nodes.
CREATE TABLE tine.leases (
    kind    text,
    name    text,
    node_id bigint NOT NULL,
    -- Drawn afresh whenever the lease changes hands, and mixed with tine.era().
    token   bigint NOT NULL,
    PRIMARY KEY (kind, name)
) WITH (fillfactor = 50);

-- A load is now such a duty.
ALTER TABLE tine.loads DROP node_id;

-- Any remote engine of a load may compute batches.
ALTER TABLE tine.spark_batches RENAME TO computed_batches;
ALTER INDEX tine.spark_batches_pkey RENAME TO computed_batches_pkey;
ALTER TABLE tine.computed_batches RENAME CONSTRAINT spark_batches_load_id_fkey TO computed_batches_load_id_fkey;
ALTER TABLE tine.spark_pieces RENAME TO staged_partials;
ALTER INDEX tine.spark_pieces_pkey RENAME TO staged_partials_pkey;
ALTER TABLE tine.staged_partials RENAME CONSTRAINT spark_pieces_load_id_fkey TO staged_partials_load_id_fkey;

-- A computed batch records the versions of its files itself: their sizes, and their times in milliseconds since 1970.
ALTER TABLE tine.computed_batches ADD sizes bigint[] NOT NULL DEFAULT '{}', ADD times bigint[] NOT NULL DEFAULT '{}';
UPDATE tine.computed_batches b SET (paths, sizes, times) = (
    SELECT coalesce(array_agg(f.path ORDER BY f.path), '{}'),
           coalesce(array_agg(f.size ORDER BY f.path), '{}'),
           coalesce(array_agg(f.modified_at ORDER BY f.path), '{}')
    FROM tine.loads l JOIN tine.load_files f ON (f.job_id, f.source) = (l.job_id, l.source)
    WHERE l.id = b.load_id AND f.path = ANY(b.paths));

-- The ledger of files becomes a checkpoint for each file, in the form that jobs/load/ledger.go reads.
INSERT INTO tine.checkpoints
SELECT job_id, 'files/' || source, path,
       json_build_object('format', 1, 'size', size, 'modified_at', modified_at, 'load', load_id, 'resume', place::json)::text
FROM tine.load_files;
DROP TABLE tine.load_files;
