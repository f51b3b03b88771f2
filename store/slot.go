package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// slotMemory is how long a dropped slot is still looked for, since a server that was frozen can yet make it once more.
const slotMemory = time.Hour

// Slot is the record of a replication slot, and of the publication of the same name, that a job may have in another database.
type Slot struct {
	Name string
	Job  JobID
	// Topology is empty once the job has been deleted.
	Topology   string
	IsReleased bool
}

// ClaimSlot returns the name of a job's slot on a connection. If it has none, it records the proposed one. It returns ErrFenced if
// the lease has been lost.
func (s *Store) ClaimSlot(ctx context.Context, lease Lease, job JobID, connection, proposed string) (name string, err error) {
	var batch pgx.Batch
	batch.Queue(`SELECT FROM tine.jobs WHERE id = $1 FOR KEY SHARE`, job).Exec(requireRow(ErrNoJob))
	lease.queueLock(&batch)
	batch.Queue(`
		INSERT INTO tine.slots AS old VALUES ($1, $2, $3) ON CONFLICT (job_id, connection) WHERE NOT released DO UPDATE SET name = old.name
		RETURNING name`, proposed, job, connection).QueryRow(func(row pgx.Row) error { return row.Scan(&name) })
	err = transact(ctx, s.owners, readCommitted, func(tx pgx.Tx) error { return classify(tx.SendBatch(ctx, &batch).Close()) })
	return name, err
}

// Slots returns those that are recorded for a connection.
func (s *Store) Slots(ctx context.Context, connection string) ([]Slot, error) {
	return collect(ctx, s.owners, pgx.RowToStructByPos[Slot], `
		SELECT s.name, job_id, coalesce(j.name, ''), released FROM tine.slots s LEFT JOIN tine.jobs j ON j.id = job_id WHERE connection = $1`, connection)
}

// SlotsElsewhere names the slots that may still exist, and are recorded for none of these connections.
func (s *Store) SlotsElsewhere(ctx context.Context, connections []string) ([]string, error) {
	return collect(ctx, s.owners, pgx.RowTo[string], `SELECT name FROM tine.slots WHERE dropped_at IS NULL AND connection <> ALL($1) ORDER BY name`, connections)
}

// ReleaseSlot notes that a slot is to be dropped.
func (s *Store) ReleaseSlot(ctx context.Context, name string) error {
	_, err := s.owners.Exec(ctx, `UPDATE tine.slots SET released = true WHERE name = $1`, name)
	return classify(err)
}

// ForgetSlots notes that some released slots are gone, and removes the records of those that have long been so.
func (s *Store) ForgetSlots(ctx context.Context, names []string) error {
	_, err := s.owners.Exec(ctx, `
		WITH forgotten AS (DELETE FROM tine.slots WHERE name = ANY($1) AND dropped_at < now() - $2::interval)
		UPDATE tine.slots SET dropped_at = now() WHERE name = ANY($1) AND dropped_at IS NULL`, names, slotMemory)
	return classify(err)
}
