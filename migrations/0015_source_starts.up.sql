-- The first batch that has brought each source any input. It tells whose tuples the swept part of a log had, so that a rebuild
-- of one state need not mind what other sources have lost.
CREATE TABLE tine.source_starts (
    job_id   bigint REFERENCES tine.jobs ON DELETE CASCADE,
    source   text,
    first_id bigint NOT NULL,
    PRIMARY KEY (job_id, source)
);

-- A source that exists may have had input ever since it was declared. Postgres would refuse to parse an escaped U+0000.
INSERT INTO tine.source_starts
SELECT job_id, source, min(first_id)
FROM tine.definitions,
     LATERAL (SELECT replace(definition, E'\\u0000', E'\\u0020')::json -> 'sources' AS sources) parsed,
     json_object_keys(CASE WHEN json_typeof(sources) = 'object' THEN sources END) source
GROUP BY job_id, source;
