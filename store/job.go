package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/layout"
)

// JobID identifies a job. It is never reused, not even for a later job of the same name.
type JobID int64

// BatchID numbers the batches of one job in the order of its log, from 1 and without gaps. 0 stands for none.
type BatchID = column.BatchID

// Generation numbers the sets of state tables that a job has had. It rises with each update and rebuild, and is never
// reused within a job. 0 stands for none.
type Generation = layout.Generation

// table returns the name of one of the job's own tables.
func (id JobID) table(suffix string) string { return fmt.Sprintf("tine.job_%d_%s", id, suffix) }

// generationPrefix starts the name of each of a generation's tables.
func (id JobID) generationPrefix(generation Generation) string {
	return id.table(fmt.Sprintf("generation_%d_", generation))
}

func viewSchema(jobName string) string { return quote("tine_" + jobName) }

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// Status is where a job stands.
type Status struct {
	ID         JobID
	Name       string
	Version    int
	Generation Generation
	// Era changes whenever the database may have gone back in time: at a restart, a failover or a restore. A batch id
	// that a server remembers from another era may now mean another batch.
	Era                 int64
	Accepted, Committed BatchID
	// Tuples counts all that were ever accepted, and Lag those of them that are not committed.
	Tuples, Lag int64
	// Owner is 0 unless a server holds a lease on the job.
	Owner     NodeID
	OwnerName string
	Paused    bool
	// Error is why the job has failed, or empty.
	Error string
	// Revision rises with each change to the job's topology, or to the one that is being rebuilt.
	Revision int
	Rebuild
	Omissions
}

// Runnable reports whether the job should have an owner.
func (s Status) Runnable() bool { return !s.Paused && s.Error == "" }

// Orphaned reports whether the job should have an owner, and has none.
func (s Status) Orphaned() bool { return s.Runnable() && s.Owner == 0 }

// Job is a job with its topology.
type Job struct {
	Status
	// Layout is the record of how the definition's states are stored.
	Definition, Layout string
	// RebuildDefinition is empty unless a rebuild is under way. RebuildDiscards says that it was allowed to lose data.
	RebuildDefinition, RebuildLayout string
	RebuildDiscards                  bool
}

const (
	statusColumns = `j.id, j.name, c.version, j.generation, (SELECT tine.era()), c.accepted, p.committed, c.tuples, c.tuples - p.tuples,
		coalesce(n.id, 0), coalesce(n.name, ''), p.paused, coalesce(p.error, ''), j.revision,
		coalesce(rp.generation, 0), coalesce(rp.committed, 0), coalesce(rn.id, 0), coalesce(r.error, ''),
		coalesce(r.dead_letters, ` + rebuildDeadLettersSQL + `), p.dead_letters, p.duplicates`
	statusTables = `tine.jobs j
		JOIN tine.counters c ON c.job_id = j.id
		JOIN tine.progress p ON p.job_id = j.id AND p.generation = j.generation
		LEFT JOIN tine.live_nodes($1) n ON n.id = p.node_id
		LEFT JOIN tine.rebuilds r ON r.job_id = j.id
		LEFT JOIN tine.progress rp ON rp.job_id = j.id AND rp.rebuilding
		LEFT JOIN tine.live_nodes($1) rn ON rn.id = rp.node_id`
)

// Statuses returns every job's status, by name.
func (s *Store) Statuses(ctx context.Context) ([]Status, error) {
	return collect(ctx, s.control, pgx.RowToStructByPos[Status],
		`SELECT `+statusColumns+` FROM `+statusTables+` ORDER BY j.name COLLATE "C"`, s.node)
}

// Job returns the job of this name, or ErrNoJob.
func (s *Store) Job(ctx context.Context, name string) (Job, error) {
	args := []any{s.node, name}
	if s.hasSessions {
		// Planning so many joins takes milliseconds, which a client that watches a job would cost Postgres with each request.
		args = []any{pgx.QueryExecModeCacheStatement, s.node, name}
	}
	jobs, err := collect(ctx, s.reads, pgx.RowToStructByPos[Job], `
		SELECT `+statusColumns+`, d.definition, d.layout, coalesce(r.definition, ''), coalesce(r.layout, ''), coalesce(r.discards, false)
		FROM `+statusTables+`
		JOIN tine.definitions d ON d.job_id = j.id AND d.version = c.version
		WHERE j.name = $2`, args...)
	if errors.Is(err, ErrRefused) || err == nil && len(jobs) == 0 {
		return Job{}, ErrNoJob // Postgres refuses a name that is not valid text, and no job has one.
	}
	if err != nil {
		return Job{}, err
	}
	return jobs[0], nil
}

// CreateJob stores a new job, with this server as its owner, and makes its tables and views. seeds, unless nil, returns
// what those tables hold before the first batch.
func (s *Store) CreateJob(ctx context.Context, name, definition string, l *layout.Layout, seeds func([]*Table) Part, sinks ...Sink) (Job, error) {
	job := Job{Status: Status{Name: name, Version: 1, Generation: 1, Revision: 1, Owner: s.node, OwnerName: s.nodeName}, Definition: definition}
	job.Layout = l.Record()
	err := transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `
			WITH job AS (INSERT INTO tine.jobs (name) VALUES ($1) ON CONFLICT DO NOTHING RETURNING id),
			     definition AS (INSERT INTO tine.definitions (job_id, version, definition, layout) SELECT id, 1, $2, $4 FROM job),
			     counter AS (INSERT INTO tine.counters (job_id) SELECT id FROM job),
			     progress AS (INSERT INTO tine.progress (job_id, node_id) SELECT id, $3 FROM job)
			SELECT id, tine.era() FROM job`, name, definition, s.node, job.Layout).Scan(&job.ID, &job.Era)
		if errors.Is(err, pgx.ErrNoRows) {
			return ErrNameTaken
		}
		if err == nil {
			_, err = tx.Exec(ctx, createTablesSQL(job.Status, l))
		}
		if err != nil {
			return classify(err)
		}
		if err := createSinks(ctx, tx, job.ID, sinks); err != nil || seeds == nil {
			return err
		}
		var w writes
		w.add(job.ID, seeds(Tables(job.Status, l)))
		return w.sendAll(ctx, tx)
	})
	return job, err
}

// sweptTableOptions make autovacuum reclaim what a sweep has removed early and fast, also in the TOAST table, which holds
// most of the bytes. By default a table would first grow by a fifth, and its vacuum would fall behind a busy job.
const sweptTableOptions = `
	autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_limit = 2000,
	toast.autovacuum_vacuum_scale_factor = 0.05, toast.autovacuum_vacuum_cost_limit = 2000`

func createTablesSQL(job Status, l *layout.Layout) string {
	statements := []string{"CREATE SCHEMA " + viewSchema(job.Name)}
	for _, kind := range []string{"log", "keys", "feeds"} {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (LIKE tine.template_%s INCLUDING ALL) WITH (%s)",
			job.ID.table(kind), kind, sweptTableOptions))
	}
	// A record that fits a page stays in its row, which makes a small append a third cheaper.
	statements = append(statements, "ALTER TABLE "+job.ID.table("log")+" SET (toast_tuple_target = 8160)")
	for _, table := range Tables(job, l) {
		statements = append(statements, table.definitionSQL()...)
		if !table.Internal {
			statements = append(statements, table.createViewSQL(viewSchema(job.Name))...)
		}
	}
	return strings.Join(statements, ";\n")
}
