-- A node's heartbeat is the lease on all of its jobs. It is unlogged, so that it never waits for a disk or a standby.
CREATE UNLOGGED TABLE tine.nodes (
    id              bigint PRIMARY KEY,
    name            text NOT NULL,
    started_at      timestamptz NOT NULL DEFAULT now(),
    seen_at         timestamptz NOT NULL DEFAULT now(),
    -- The jobs that it lacks the Go operators for.
    declined        bigint[],
    -- Pairs: for each job owned elsewhere, the first batch that one of its clients waits for.
    awaited_jobs    bigint[],
    awaited_batches bigint[],
    -- The batch that is to blame if it dies now, or zeros.
    trial_job       bigint NOT NULL,
    trial_batch     bigint NOT NULL
);

-- The nodes whose leases an observer respects. One that has been silent since before the observer started is most
-- likely its killed predecessor, and gets less time. A wrong guess costs work, never data: see tine.fence.
CREATE FUNCTION tine.live_nodes(_observer bigint) RETURNS SETOF tine.nodes LANGUAGE sql STABLE AS $$
    SELECT * FROM tine.nodes
    WHERE id = _observer OR seen_at > now() - CASE
        WHEN seen_at < (SELECT started_at FROM tine.nodes WHERE id = _observer) THEN interval '1 second'
        ELSE interval '5 seconds'
    END
$$;

-- An id is never reused. It names the job's own tables, tine.job_ID_*.
CREATE TABLE tine.jobs (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text NOT NULL UNIQUE,
    -- The set of state tables that readers see.
    generation integer NOT NULL DEFAULT 1,
    -- Rises with each update, and each start or cancelling of a rebuild. It numbers the generation that is then made.
    revision   integer NOT NULL DEFAULT 1,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE tine.definitions (
    job_id     bigint REFERENCES tine.jobs ON DELETE CASCADE,
    version    integer,
    -- JSON, held as text to keep the order of its keys.
    definition text NOT NULL,
    -- The first batch that was decoded for this version.
    first_id   bigint NOT NULL DEFAULT 1,
    PRIMARY KEY (job_id, version)
);

-- The version that is being computed from a job's log, or why the last such rebuild failed.
CREATE TABLE tine.rebuilds (
    job_id     bigint PRIMARY KEY REFERENCES tine.jobs ON DELETE CASCADE,
    definition text,
    discards   boolean,
    error      text
);

-- The head of a job's log. Appends queue on this row's lock, so the order of ids is the order of commits.
CREATE TABLE tine.counters (
    job_id      bigint PRIMARY KEY REFERENCES tine.jobs ON DELETE CASCADE,
    version     integer NOT NULL DEFAULT 1,
    accepted    bigint NOT NULL DEFAULT 0,
    accepted_at timestamptz NOT NULL DEFAULT now(),
    -- Totals of all that was ever appended.
    tuples      bigint NOT NULL DEFAULT 0,
    bytes       bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);

-- How much of the log is in the state, and who may add to that.
CREATE TABLE tine.progress (
    job_id          bigint REFERENCES tine.jobs ON DELETE CASCADE,
    generation      integer DEFAULT 1,
    node_id         bigint,
    -- Drawn afresh by each claim, mixed with the era, and null once the claim has ended in good order.
    token           bigint,
    committed       bigint NOT NULL DEFAULT 0,
    -- The counter's values as of the committed batch.
    accepted_at     timestamptz NOT NULL DEFAULT now(),
    tuples          bigint NOT NULL DEFAULT 0,
    bytes           bigint NOT NULL DEFAULT 0,
    -- How many commits there have been.
    commits         bigint NOT NULL DEFAULT 0,
    paused          boolean NOT NULL DEFAULT false,
    -- Why the batches after the committed one, up to failed_through, cannot be run.
    error           text,
    failed_through  bigint,
    -- How many owners have died without the job catching up in between, and what was accepted at the last death.
    deaths          integer NOT NULL DEFAULT 0,
    suspect_through bigint NOT NULL DEFAULT 0,
    -- How many of the last deaths in a row came while this one batch was on trial.
    strikes         integer NOT NULL DEFAULT 0,
    struck_batch    bigint NOT NULL DEFAULT 0,
    -- A rebuild has a row beside the serving one, which it holds still just before it takes over.
    rebuilding      boolean NOT NULL DEFAULT false,
    held            boolean NOT NULL DEFAULT false,
    PRIMARY KEY (job_id, generation)
) WITH (fillfactor = 20);

-- Changes when Postgres is restarted, a standby is promoted or a backup is restored: whenever the database may have
-- gone back in time, so that a batch id which a node remembers may now mean another batch.
CREATE FUNCTION tine.era() RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint + 'tine.progress'::regclass::oid::bigint
$$;

-- Batches that became dead letters instead of being run. Running the log again must skip them too.
CREATE TABLE tine.skips (
    job_id   bigint REFERENCES tine.jobs ON DELETE CASCADE,
    first_id bigint,
    last_id  bigint NOT NULL,
    cause    text NOT NULL,
    PRIMARY KEY (job_id, first_id)
);

-- A ring of each job's newest commits. A commit overwrites a slot in its page, so nothing needs sweeping.
-- It has no foreign key, whose lock on the job would deadlock a commit with the job's deletion.
CREATE TABLE tine.commits (
    job_id       bigint,
    slot         integer,
    first_id     bigint NOT NULL,
    last_id      bigint NOT NULL,
    accepted_at  timestamptz NOT NULL,
    committed_at timestamptz NOT NULL,
    tuples       bigint NOT NULL,
    state_rows   bigint NOT NULL,
    -- The tuples in, out and failed, for each step in the order of the plan.
    steps        bigint[],
    seconds      double precision NOT NULL DEFAULT 0,
    PRIMARY KEY (job_id, slot)
) WITH (fillfactor = 70);

-- A commit writes its row first. A deferred trigger runs last, just before the flush, and needs no round trip.
CREATE FUNCTION tine.time_commit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tine.commits SET seconds = extract(epoch FROM clock_timestamp() - now()) WHERE job_id = NEW.job_id AND slot = NEW.slot;
    RETURN NULL;
END
$$;
CREATE CONSTRAINT TRIGGER time_commit AFTER INSERT OR UPDATE OF last_id ON tine.commits
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION tine.time_commit();

-- The janitor's account of a feed, which commits do not pay for. Places are (batch_id, stop), as in the feed's key.
CREATE TABLE tine.feeds (
    job_id        bigint REFERENCES tine.jobs ON DELETE CASCADE,
    feed          text COLLATE "C",
    -- The last chunk that was removed.
    swept_batch   bigint NOT NULL DEFAULT 0,
    swept_stop    bigint NOT NULL DEFAULT 0,
    -- The last chunk that was counted, and the size of those between the two.
    counted_batch bigint NOT NULL DEFAULT 0,
    counted_stop  bigint NOT NULL DEFAULT 0,
    bytes         bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (job_id, feed)
) WITH (fillfactor = 50);

-- How far back a state's history can be read, and the last version of that batch that a sweep has looked at.
CREATE TABLE tine.histories (
    job_id       bigint REFERENCES tine.jobs ON DELETE CASCADE,
    state_table  text,
    oldest_batch bigint NOT NULL,
    oldest_at    timestamptz NOT NULL,
    swept_key    bytea NOT NULL,
    PRIMARY KEY (job_id, state_table)
) WITH (fillfactor = 50);

-- Deleted jobs whose tables are still to be dropped.
CREATE TABLE tine.deleted_jobs (job_id bigint PRIMARY KEY);

-- Generations that are no longer used, and whose tables are still to be dropped.
CREATE TABLE tine.dropped_generations (
    job_id     bigint REFERENCES tine.jobs ON DELETE CASCADE,
    generation integer,
    PRIMARY KEY (job_id, generation)
);

-- Each job has its own copy of the three templates, so that deleting it frees its space at once.

-- One row holds the run of batches that one append added.
CREATE TABLE tine.template_log (
    last_id     bigint PRIMARY KEY,
    first_id    bigint NOT NULL,
    accepted_at timestamptz NOT NULL,
    -- The counter's totals once this row was added.
    tuples      bigint NOT NULL,
    bytes       bigint NOT NULL,
    version     integer NOT NULL,
    data        bytea NOT NULL
);
ALTER TABLE tine.template_log ALTER data SET STORAGE EXTERNAL;

CREATE TABLE tine.template_keys (
    first_id    bigint NOT NULL,
    last_id     bigint NOT NULL,
    accepted_at timestamptz NOT NULL,
    key         bytea PRIMARY KEY,
    fingerprint bytea NOT NULL,
    answer      bytea NOT NULL
);
CREATE INDEX ON tine.template_keys (accepted_at);

-- A chunk holds the tuples [start, stop) of those that one batch added to one feed.
CREATE TABLE tine.template_feeds (
    batch_id   bigint,
    start      bigint NOT NULL,
    stop       bigint,
    written_at timestamptz NOT NULL DEFAULT now(),
    feed       text COLLATE "C",
    data       bytea NOT NULL,
    PRIMARY KEY (feed, batch_id, stop)
);
ALTER TABLE tine.template_feeds ALTER data SET STORAGE EXTERNAL;

-- Appends a run of batches whole or not at all. _key_firsts and _key_lasts count from the run's first batch.
-- It is a volatile function because each statement then takes a new snapshot: a lone statement would take its own
-- before it waited for the counter, and miss a key that another node stored meanwhile.
CREATE FUNCTION tine.append(
    _job bigint, _version integer, _batches bigint, _tuples bigint, _bytes bigint, _data bytea, _max_backlog bigint,
    _keys bytea[], _fingerprints bytea[], _answers bytea[], _key_firsts bigint[], _key_lasts bigint[],
    OUT outcome text, OUT first_id bigint, OUT accepted_at timestamptz
) LANGUAGE plpgsql VOLATILE SET lock_timeout = '500ms' AS $$
DECLARE
    counter   tine.counters;
    processed bigint;
    repeated  boolean;
BEGIN
    SELECT * INTO counter FROM tine.counters WHERE job_id = _job FOR NO KEY UPDATE;
    first_id := counter.accepted + 1;
    accepted_at := greatest(clock_timestamp(), counter.accepted_at);
    IF NOT FOUND OR counter.version <> _version THEN
        outcome := 'stale';
        RETURN;
    END IF;

    IF cardinality(_keys) > 0 THEN
        EXECUTE format('SELECT count(*) > 0 FROM tine.job_%s_keys WHERE key = ANY($1)', _job) INTO repeated USING _keys;
    END IF;
    IF repeated THEN
        -- A repeat writes too, so that its commit waits for a synchronous standby to have the original.
        UPDATE tine.counters SET accepted = accepted WHERE job_id = _job;
        outcome := 'repeated';
        RETURN;
    END IF;

    SELECT max(bytes) INTO processed FROM tine.progress WHERE job_id = _job;
    IF counter.bytes - processed >= _max_backlog THEN
        outcome := 'backlog';
        RETURN;
    END IF;

    UPDATE tine.counters
    SET accepted = accepted + _batches, accepted_at = append.accepted_at, tuples = tuples + _tuples, bytes = bytes + _bytes
    WHERE job_id = _job;
    EXECUTE format('INSERT INTO tine.job_%s_log VALUES ($1, $2, $3, $4, $5, $6, $7)', _job)
    USING counter.accepted + _batches, first_id, accepted_at, counter.tuples + _tuples, counter.bytes + _bytes, _version, _data;
    IF cardinality(_keys) > 0 THEN
        EXECUTE format('INSERT INTO tine.job_%s_keys
                        SELECT $1 + unnest($2), $1 + unnest($3), $4, unnest($5), unnest($6), unnest($7)', _job)
        USING first_id, _key_firsts, _key_lasts, accepted_at, _keys, _fingerprints, _answers;
    END IF;
    outcome := 'appended';
END
$$;

-- The first statement of every transaction that changes a job's state. It writes the row, so that a takeover and a
-- commit exclude each other, and it raises, so that the statements pipelined behind it are never run.
CREATE FUNCTION tine.fence(
    _job bigint, _generation integer, _token bigint, _from bigint,
    _to bigint, _accepted_at timestamptz, _tuples bigint, _bytes bigint,
    _slots integer, _new_tuples bigint, _state_rows bigint, _steps bigint[]
) RETURNS void LANGUAGE plpgsql VOLATILE AS $$
DECLARE
    _slot       integer;
    _rebuilding boolean;
BEGIN
    UPDATE tine.progress SET committed = _to, accepted_at = _accepted_at, tuples = _tuples, bytes = _bytes, commits = commits + 1
    WHERE job_id = _job AND generation = _generation AND token = _token # tine.era() AND committed = _from
    RETURNING commits % _slots, rebuilding INTO _slot, _rebuilding;
    IF NOT FOUND THEN
        RAISE 'job % is no longer at batch % under this claim', _job, _from USING ERRCODE = 'TF001';
    ELSIF _rebuilding THEN
        RETURN;
    END IF;

    INSERT INTO tine.commits VALUES (_job, _slot, _from + 1, _to, _accepted_at, now(), _new_tuples, _state_rows, _steps)
    ON CONFLICT (job_id, slot) DO UPDATE SET first_id = _from + 1, last_id = _to, accepted_at = _accepted_at,
        committed_at = now(), tuples = _new_tuples, state_rows = _state_rows, steps = _steps;
END
$$;
