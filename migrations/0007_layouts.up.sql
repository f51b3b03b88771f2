-- Each version of a topology records its layout: its tables, their columns and types, and the format of each
-- accumulator. It is JSON with a format number, which the package engine/layout reads.
ALTER TABLE tine.definitions ADD layout text;
ALTER TABLE tine.rebuilds ADD layout text;

-- What the catalog knows of a generation that exists already is the types of its columns. The first server that loads
-- the job checks those against its topology, and records the rest.
CREATE TABLE tine.found_layouts AS
SELECT job_id, generation, json_build_object('format', 1, 'types', json_object_agg(number, types))::text AS layout
FROM (
    SELECT parts[1]::bigint AS job_id, parts[2]::integer AS generation, parts[3] AS number, ARRAY(
        SELECT CASE element.typname
                WHEN 'int8' THEN 'int' WHEN 'float8' THEN 'float' WHEN 'numeric' THEN 'decimal' WHEN 'timestamptz' THEN 'timestamp'
                WHEN 'jsonb' THEN 'json' WHEN 'bytea' THEN 'bytes' ELSE element.typname::text
            END || CASE WHEN element.oid = atttypid THEN '' ELSE ' array' END
        FROM pg_attribute JOIN pg_type element ON atttypid IN (element.oid, element.typarray) AND element.typcategory <> 'A'
        WHERE attrelid = c.oid AND attname ~ '^c[0-9]+$' AND NOT attisdropped
        ORDER BY substr(attname, 2)::integer) AS types
    FROM pg_class c, regexp_match(relname, '^job_([0-9]+)_generation_([0-9]+)_state_([0-9]+)$') parts
    WHERE relnamespace = 'tine'::regnamespace AND relkind = 'r' AND parts IS NOT NULL
) tables
GROUP BY job_id, generation;

-- An earlier version has no tables left, and neither has a topology without states.
UPDATE tine.definitions d SET layout = coalesce((
    SELECT layout FROM tine.found_layouts JOIN tine.jobs j USING (generation) JOIN tine.counters USING (job_id)
    WHERE j.id = job_id AND job_id = d.job_id AND version = d.version), '{"format": 1}');
UPDATE tine.rebuilds r SET layout = coalesce((
    SELECT layout FROM tine.found_layouts JOIN tine.progress USING (job_id, generation)
    WHERE job_id = r.job_id AND rebuilding), '{"format": 1}')
WHERE definition IS NOT NULL;

DROP TABLE tine.found_layouts;
ALTER TABLE tine.definitions ALTER layout SET NOT NULL;

-- The view of a state calls this once for each query. A transaction whose snapshot is older than the state's table
-- would find none of its rows, or those of a rebuild that is half done, and take that for the truth.
CREATE FUNCTION tine.require_generation(_job bigint, _generation integer) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM tine.jobs WHERE id = _job AND generation >= _generation) THEN
        RAISE 'the state was made, rebuilt or deleted after this transaction took its snapshot'
        USING ERRCODE = 'serialization_failure', HINT = 'Start the transaction again.';
    END IF;
    RETURN true;
END
$$;
GRANT EXECUTE ON FUNCTION tine.require_generation TO PUBLIC;
