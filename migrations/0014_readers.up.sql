-- The jobs whose tables were made before they had indexes for SQL lookups. Only a server knows their layouts, so it adds
-- those. has_views says that it has already brought the job's views up to date, and made the functions STATE_as_of.
CREATE TABLE tine.unindexed_jobs (
    job_id    bigint PRIMARY KEY REFERENCES tine.jobs ON DELETE CASCADE,
    has_views boolean NOT NULL DEFAULT false
);
INSERT INTO tine.unindexed_jobs (job_id) SELECT id FROM tine.jobs;

-- The time of a committed batch, and whether a table's history still reaches back to it. The time is the batch's own
-- while the log has it, and otherwise that of the table's last change before it.
CREATE FUNCTION tine.find_in_history(_job bigint, _table text, _history interval, _batch bigint, OUT accepted_at timestamptz, OUT is_kept boolean)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    EXECUTE format($query$
        SELECT coalesce(
            (SELECT accepted_at FROM (SELECT * FROM tine.job_%2$s_log WHERE last_id >= $1 ORDER BY last_id LIMIT 1) record WHERE first_id <= $1),
            (SELECT _at FROM %1$s WHERE _batch_id <= $1 ORDER BY _batch_id DESC LIMIT 1), 'epoch'),
        $1 >= coalesce((SELECT oldest_batch FROM tine.histories WHERE job_id = $2 AND state_table = $3), 0)
            AND coalesce((SELECT _at >= now() - $4 FROM %1$s WHERE _batch_id > $1 ORDER BY _batch_id LIMIT 1), true)
        $query$, (_table || '_versions')::regclass, _job)
    INTO accepted_at, is_kept USING _batch, _job, _table, _history;
END
$$;
REVOKE EXECUTE ON FUNCTION tine.find_in_history FROM PUBLIC;

-- STATE_as_of calls this once for each batch. It returns the batch's time, or raises if the state cannot be read as of it.
-- It has tine's rights, so it finds the state's table for itself, and tells nothing of its rows.
CREATE FUNCTION tine.require_history(_job bigint, _state text, _batch bigint) RETURNS timestamptz
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    _table     text;
    _history   interval;
    _committed bigint;
    _found     record;
BEGIN
    SELECT format('tine.job_%s_generation_%s_state_%s', j.id, j.generation, t.number), t.history / 1000 * interval '1 microsecond', p.committed
    INTO _table, _history, _committed
    FROM tine.jobs j
    JOIN tine.progress p ON p.job_id = j.id AND p.generation = j.generation
    JOIN tine.counters c ON c.job_id = j.id
    JOIN tine.definitions d ON d.job_id = j.id AND d.version = c.version,
    json_to_recordset(d.layout::json -> 'tables') t (name text, number integer, history bigint)
    WHERE j.id = _job AND t.name = _state;
    IF _history IS NULL OR to_regclass(_table || '_versions') IS NULL THEN
        RAISE 'the topology was updated or deleted after this transaction took its snapshot'
        USING ERRCODE = 'serialization_failure', HINT = 'Start the transaction again.';
    ELSIF _batch IS NULL OR _batch < 0 THEN
        RAISE 'batch_id must be 0 or more, and is %', coalesce(_batch::text, 'null') USING ERRCODE = 'invalid_parameter_value';
    ELSIF _batch > _committed THEN
        RAISE 'batch % is not committed yet; the last that is committed is %', _batch, _committed USING ERRCODE = 'invalid_parameter_value';
    END IF;
    _found := tine.find_in_history(_job, _table, _history, _batch);
    IF NOT _found.is_kept THEN
        RAISE 'the history of state "%" no longer reaches back to batch %', _state, _batch USING ERRCODE = 'invalid_parameter_value';
    END IF;
    RETURN _found.accepted_at;
END
$$;
GRANT EXECUTE ON FUNCTION tine.require_history TO PUBLIC;

-- Returns 1, or raises unless the current role may select from a view, and these of its columns.
CREATE FUNCTION tine.require_columns(_view regclass, _columns smallint[]) RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF has_any_column_privilege(_view, 'SELECT') IS NOT TRUE
        OR EXISTS (SELECT FROM unnest(_columns) number WHERE has_column_privilege(_view, number, 'SELECT') IS NOT TRUE) THEN
        RAISE 'permission denied for view %', _view USING ERRCODE = 'insufficient_privilege',
            HINT = 'Its past needs SELECT on the columns of its key, and on each other column that is read.';
    END IF;
    RETURN 1;
END
$$;
GRANT EXECUTE ON FUNCTION tine.require_columns TO PUBLIC;
