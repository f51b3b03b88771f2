package store

import (
	"context"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"
)

// A rebuild's switch changes every row, so it has a batch id of its own, and no id ever stands for two sets of figures.
// The rebuild appends a batch that holds nothing. The serving version commits all before it and waits there, the
// rebuild catches up, and the switch commits that batch. If the switch does not come, it runs as an empty batch.

// A rebuild keeps its dead letters in two feeds, by their own batches. The switch appends the rebuild's generation to
// both names. No output can have such a name.
const (
	// StagedFailures has the tuples that fail in the rebuild but did not in the serving version. They become dead letters
	// at the switch.
	StagedFailures = " new failures "
	// RepeatedFailures has those that failed in the serving version too, and so are dead letters already.
	RepeatedFailures = " repeated failures "
)

// AwaitSwitch has the serving version stop before the rebuild's switch, and returns that batch's id. Unless there is
// such a batch ahead of it already, it appends the empty run.
func (s *Store) AwaitSwitch(ctx context.Context, claim Claim, empty Run) (batchID BatchID, err error) {
	err = s.changeRebuild(ctx, claim, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `SELECT CASE WHEN switch_id > (`+committedSQL+`) THEN switch_id ELSE 0 END FROM tine.rebuilds WHERE job_id = $1`,
			claim.job).Scan(&batchID)
		if err != nil {
			return classify(err)
		}
		if batchID == 0 {
			empty.MaxBacklog = math.MaxInt64
			batchID, _, err = s.append(ctx, tx, empty)
			if err != nil {
				return err
			}
		}
		return execute(ctx, tx, `UPDATE tine.rebuilds SET switch_id = $2, awaited = true WHERE job_id = $1`, claim.job, batchID)
	})
	return batchID, err
}

// PostponeSwitch lets the serving version go on.
func (s *Store) PostponeSwitch(ctx context.Context, claim Claim) error {
	return s.changeRebuild(ctx, claim, func(tx pgx.Tx) error {
		return execute(ctx, tx, `UPDATE tine.rebuilds SET awaited = false WHERE job_id = $1`, claim.job)
	})
}

// IsSwitch reports whether a rebuild with a live owner is about to take over at this batch.
func (s *Store) IsSwitch(ctx context.Context, job JobID, batchID BatchID) (is bool, err error) {
	err = s.owners.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM tine.rebuilds JOIN tine.progress p USING (job_id) JOIN tine.live_nodes($1) n ON n.id = p.node_id
			WHERE job_id = $2 AND rebuilding AND awaited AND switch_id = $3)`, s.node, job, batchID).Scan(&is)
	return is, classify(err)
}

// FinishRebuild is Update for a rebuild that has caught up with the serving generation, or else ErrFenced.
// Its Mappings have the rebuild's tables, or in a backfill those of the views. The others are left to DropReplaced.
// Its Check, unless nil, is told of the batches that the old version has taken and not run, once it can take no more.
//
// A job that is paused or has failed may never get to the switch's batch. The switch then commits nothing, and the
// rebuilt rows enter the history with the job's next batch.
func (s *Store) FinishRebuild(ctx context.Context, claim Claim, u Update) error {
	return s.changeRebuild(ctx, claim, func(tx pgx.Tx) error {
		var committed, rebuilt, switchID BatchID
		var discards bool
		err := tx.QueryRow(ctx, `
			SELECT serving.committed, (SELECT committed FROM tine.progress WHERE job_id = $1 AND rebuilding), switch_id, discards
			FROM tine.progress serving JOIN tine.rebuilds USING (job_id) WHERE job_id = $1 AND NOT rebuilding FOR NO KEY UPDATE OF serving`,
			claim.job).Scan(&committed, &rebuilt, &switchID, &discards)
		if err != nil {
			return classify(err)
		}
		if committed != rebuilt || committed >= switchID {
			return ErrFenced
		}
		if u.DropsSinks && !discards {
			if err := refuseDroppedItems(ctx, tx, claim.job, u.Sinks); err != nil {
				return err
			}
		}
		d := &ddl{tx: tx}
		tables := u.switchedTables(claim.generation, committed+1)
		if committed+1 == switchID {
			d.commitSwitch(ctx, u.Job, switchID)
		}
		d.publishFailures(ctx, claim)
		d.keepFailures(ctx, claim, rebuilt, u.Computed == nil)
		d.recordReplay(ctx, claim.job, Replay{u.Job.Version + 1, claim.generation, rebuilt, u.Computed})
		for _, output := range u.Outputs {
			d.writeDifference(ctx, output)
		}
		if d.err != nil {
			return d.err
		}
		if err := endRebuild(ctx, tx, claim.job); err != nil {
			return err
		}
		return s.replace(ctx, tx, u, tables, func(BatchID) error {
			if u.Check == nil {
				return nil
			}
			return u.checkBacklog(ctx, tx)
		})
	})
}

// switchedTables returns the tables that serve once a rebuild has taken over at a batch.
func (u Update) switchedTables(rebuild Generation, at BatchID) []*Table {
	tables := Tables(u.nextStatus(), u.Layout)
	for i, t := range tables {
		if from := u.Mappings[i].From; from == nil || from.generation != rebuild {
			continue
		}
		t.Generation, t.RebuiltAt = t.generation, at
		if past := u.Mappings[i].Past; past != nil && past.Merges {
			t.RollupsFrom = past.From.RollupsFrom
		} else {
			t.RollupsFrom = t.RebuiltAt
		}
	}
	return tables
}

// commitSwitch claims the serving generation, and commits the switch's batch in it.
func (d *ddl) commitSwitch(ctx context.Context, job Status, batchID BatchID) {
	advance := Advance{Claim: Claim{job.ID, job.Generation, randomID()}, From: batchID - 1}
	d.err = classify(advance.To.scan(d.tx.QueryRow(ctx, `SELECT last_id, accepted_at, tuples, bytes FROM `+job.ID.table("log")+` WHERE last_id = $1`, batchID)))
	d.run(ctx, `UPDATE tine.progress SET token = $2 # tine.era() WHERE job_id = $1 AND NOT rebuilding`, job.ID, advance.Claim.token)
	if d.err == nil {
		var fence pgx.Batch
		advance.queueFence(&fence)
		d.err = classify(d.tx.SendBatch(ctx, &fence).Close())
	}
}

// feedEndSQL selects the committed batch of job $1, and how many tuples that has added to a feed.
func feedEndSQL(job JobID, feed string) string {
	return fmt.Sprintf(`
		SELECT committed, greatest(0,
			(SELECT max(stop) FROM %[1]s WHERE feed = %[2]s AND batch_id = committed),
			(SELECT swept_stop FROM tine.feeds WHERE job_id = $1 AND feed = %[2]s AND swept_batch = committed)) AS taken
		FROM (%[3]s) serving`, job.table("feeds"), feed, committedSQL)
}

// publishFailures adds a rebuild's new dead letters to the job's, at the end of its committed batch, where every reader
// of the feed will come to them.
func (d *ddl) publishFailures(ctx context.Context, claim Claim) {
	feeds := claim.job.table("feeds")
	d.run(ctx, fmt.Sprintf(`
		WITH place AS (%[2]s),
		staged AS (SELECT stop - start AS count, sum(stop - start) OVER (ORDER BY batch_id, stop) AS reached, data FROM %[1]s WHERE feed = $2)
		INSERT INTO %[1]s (feed, batch_id, start, stop, data) SELECT '', committed, taken + reached - count, taken + reached, data FROM place, staged`,
		feeds, feedEndSQL(claim.job, "''")), claim.job, StagedFailures)
	// The two counts of duplicates overlap, since the rebuild has dropped again those that the log still has. So the
	// greater is kept, and not their sum.
	d.run(ctx, `
		UPDATE tine.progress serving
		SET dead_letters = tine.add_counts(serving.dead_letters, rebuild.dead_letters), duplicates = greatest(serving.duplicates, rebuild.duplicates)
		FROM tine.progress rebuild WHERE serving.job_id = $1 AND NOT serving.rebuilding AND rebuild.job_id = $1 AND rebuild.rebuilding`, claim.job)
}

// keepFailures records all that has failed in a rebuild, so that the next rebuild can tell which failures are new.
// Unless it is whole, it has not run every step, so its failures only add to those that were known.
func (d *ddl) keepFailures(ctx context.Context, claim Claim, through BatchID, isWhole bool) {
	d.run(ctx, `
		WITH job AS (UPDATE tine.jobs SET rebuilt_generation = $2, rebuilt_through = $3 WHERE id = $1 AND $6),
		     kept AS (UPDATE `+claim.job.table("feeds")+` SET feed = feed || $2::integer WHERE feed IN ($4, $5) RETURNING feed)
		INSERT INTO tine.feeds (job_id, feed) SELECT DISTINCT $1::bigint, feed FROM kept`,
		claim.job, claim.generation, through, StagedFailures, RepeatedFailures, isWhole)
}

// KnownFailures returns the chunks of dead letters for what the serving version may lack of these batches: those of the last
// whole rebuild if that ran the batch, and otherwise the job's own, and the new ones of each backfill since.
func (s *Store) KnownFailures(ctx context.Context, job JobID, batchIDs []BatchID) ([]Chunk, error) {
	return collect(ctx, s.reads, pgx.RowToStructByPos[Chunk], fmt.Sprintf(`
		SELECT %[1]s FROM tine.jobs, %[2]s
		WHERE id = $1 AND feed IN ('', $3::text || rebuilt_generation, $4::text || rebuilt_generation)
		  AND batch_id = ANY($2) AND (feed = '') = (batch_id > rebuilt_through)
		UNION ALL
		SELECT %[1]s FROM %[2]s WHERE batch_id = ANY($2) AND feed = ANY(ARRAY(
			SELECT $3::text || r.generation FROM tine.replays r JOIN tine.jobs j ON j.id = r.job_id WHERE j.id = $1 AND r.generation > j.rebuilt_generation))`,
		chunkColumns, job.table("feeds")), job, batchIDs, StagedFailures, RepeatedFailures)
}
