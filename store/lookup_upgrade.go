package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// Jobs that are older than the indexes for SQL lookups get them in two steps. UpgradeReaders is quick, and is all that a
// small job needs. IndexTables then builds the large indexes, while commits and reads go on.

// quickIndexBytes is how much of a job's tables UpgradeReaders indexes itself, which takes about a second.
const quickIndexBytes = 64 << 20

// UnindexedJobs returns those for which IndexTables has yet to finish.
func (s *Store) UnindexedJobs(ctx context.Context) ([]JobID, error) {
	return collect(ctx, s.owners, pgx.RowTo[JobID], `SELECT job_id FROM tine.unindexed_jobs`)
}

// UpgradeReaders indexes an older job's small tables, replaces its views in place, and makes their functions. It returns
// ErrInUse if a reader has a view locked. It passes over a view that the user has replaced, changed or given away.
func (s *Store) UpgradeReaders(ctx context.Context, job Status, tables []*Table) error {
	if found, err := collect(ctx, s.reads, pgx.RowTo[JobID], `SELECT job_id FROM tine.unindexed_jobs WHERE job_id = $1`, job.ID); len(found) == 0 {
		return err
	}
	return s.changeJob(ctx, job, func(tx pgx.Tx) error {
		missing, err := missingIndexes(ctx, tx, tables)
		if err != nil {
			return err
		}
		d, left := &ddl{tx: tx}, int64(quickIndexBytes)
		for _, index := range missing {
			if index.TableBytes <= left && index.Invalid == "" {
				d.run(ctx, index.createSQL(""))
				left -= index.TableBytes
			}
		}
		if len(d.texts(ctx, `UPDATE tine.unindexed_jobs SET has_views = true WHERE job_id = $1 AND NOT has_views RETURNING ''`, job.ID)) > 0 {
			d.err = replaceViews(ctx, tx, job, tables)
		}
		return d.outcome()
	})
}

func replaceViews(ctx context.Context, tx pgx.Tx, job Status, tables []*Table) error {
	schema, states := viewSchema(job.Name), readableNames(tables)
	ours, err := viewsOfJob(ctx, tx, job.ID, schema, states)
	if err != nil {
		return err
	}
	views, err := collect(ctx, tx, pgx.RowToAddrOfStructByPos[view], viewsSQL, schema, states)
	d := &ddl{tx: tx, err: err}
	for _, v := range views {
		t := tableNamed(tables, v.State)
		if d.err != nil || !slices.Contains(ours, v.Name) || !v.fits(t, t) {
			continue
		}
		if err := refuseForeignOwners(ctx, tx, []string{v.Name}); !errors.Is(err, ErrDependents) {
			v.inPlace, d.err = true, err
			d.attach(ctx, schema, t, v)
		}
	}
	return d.err
}

// IndexTables brings a job's views up to date, and builds the indexes that its tables lack. That can take long, and waits
// for the transactions that are open. Meanwhile an update of the job is refused with ErrInUse.
func (s *Store) IndexTables(ctx context.Context, job Status, tables []*Table) error {
	if err := s.UpgradeReaders(ctx, job, tables); err != nil {
		return err
	}
	missing, err := missingIndexes(ctx, s.owners, tables)
	if err != nil {
		return err
	}
	for _, index := range missing {
		if index.IsUnderWay {
			return nil
		}
		if err := s.buildIndex(ctx, index); err != nil {
			return err
		}
	}
	// A rebuild may have begun without the indexes. Its tables get them once they serve.
	_, err = s.owners.Exec(ctx, `
		DELETE FROM tine.unindexed_jobs WHERE job_id = $1 AND (SELECT bool_and(generation = $2) FROM tine.progress WHERE job_id = $1)`, job.ID, job.Generation)
	return classify(err)
}

type missingIndex struct {
	lookupIndex
	TableBytes int64
	// Invalid names what an unfinished build has left, or is empty. IsUnderWay says that some index of the table is being built.
	Invalid    string
	IsUnderWay bool
}

func missingIndexes(ctx context.Context, db querier, tables []*Table) (missing []missingIndex, err error) {
	for _, t := range tables {
		indexes := t.lookupIndexes(t.name)
		if t.History > 0 {
			indexes = append(indexes, t.lookupIndexes(t.versions())...)
		}
		for _, index := range indexes {
			found, err := collect(ctx, db, func(row pgx.CollectableRow) (missingIndex, error) {
				m := missingIndex{lookupIndex: index}
				return m, row.Scan(&m.TableBytes, &m.Invalid, &m.IsUnderWay)
			}, `
				SELECT pg_relation_size(t), coalesce(indexrelid::regclass::text, ''),
					EXISTS (SELECT FROM pg_stat_progress_create_index WHERE relid = t AND datname = current_database())
				FROM CAST($1::text AS regclass) t LEFT JOIN pg_index ON indrelid = t AND indexrelid::regclass::text ~ ('^tine\.job_.*' || $2 || '$')
				WHERE indisvalid IS NOT TRUE`, index.table, index.suffix)
			if err != nil {
				return nil, err
			}
			missing = append(missing, found...)
		}
	}
	return missing, nil
}

// buildIndex lets commits go on if it can. That takes statements outside any transaction, which behind a pooler have the
// role's settings. If those stop them, the job's commits wait for the index.
func (s *Store) buildIndex(ctx context.Context, index missingIndex) error {
	var err error
	if index.Invalid != "" {
		err = s.owners.execAlone(ctx, "DROP INDEX CONCURRENTLY IF EXISTS "+index.Invalid)
	}
	if err == nil {
		err = s.owners.execAlone(ctx, index.createSQL("CONCURRENTLY"))
	}
	code := codeOf(err)
	if !s.owners.pooled || !timedOut(err) && code != pgerrcode.LockNotAvailable && code != pgerrcode.ReadOnlySQLTransaction {
		return classify(err)
	}
	// The drop has a transaction of its own, since it keeps readers out until that ends.
	for _, sql := range []string{"DROP INDEX IF EXISTS " + cmp.Or(index.Invalid, index.table+index.suffix) + ", " + index.table + index.suffix, index.createSQL("")} {
		if _, err := s.owners.Exec(ctx, fmt.Sprintf("SET LOCAL lock_timeout = '%s'; %s", lockTimeout, sql)); err != nil {
			return classify(err)
		}
	}
	return nil
}

// execAlone runs a statement that cannot be in a transaction.
func (p *pool) execAlone(ctx context.Context, sql string) error {
	conn, err := p.limit.acquire(ctx, p)
	if err != nil {
		return err
	}
	defer conn.Release()
	_, err = conn.Exec(ctx, sql)
	return err
}
