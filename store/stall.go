package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Stall says that a server has been failing to commit one generation of a job. It no longer applies once a later batch is committed.
type Stall struct {
	Job        JobID      `json:"job"`
	Generation Generation `json:"generation"`
	Committed  BatchID    `json:"committed"`
	Cause      string     `json:"cause"`
}

// stalls has this server's stalls, which its heartbeats publish, and those of the others as of the last Refresh.
// Neither slice is ever changed in place.
type stalls struct {
	mutex       sync.Mutex
	own, others []Stall
}

func (s *stalls) get() (own, others []Stall) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.own, s.others
}

// SetStall has every server learn of a stall, or of its end if it has no cause.
func (s *Store) SetStall(stall Stall) {
	s.stalls.mutex.Lock()
	defer s.stalls.mutex.Unlock()
	s.stalls.own = slices.DeleteFunc(slices.Clone(s.stalls.own), func(old Stall) bool {
		return old.Job == stall.Job && old.Generation == stall.Generation
	})
	if stall.Cause != "" {
		stall.Cause = storable(fmt.Sprintf("%.500s", stall.Cause))
		s.stalls.own = append(s.stalls.own, stall)
	}
}

// InOutage reports whether the server has lost Postgres altogether, as of its last heartbeat.
func (s *Store) InOutage() bool { return s.outage.Load() }

// StallOf returns why a generation of a job does not get past this committed batch, or "". It makes no query.
func (s *Store) StallOf(job JobID, generation Generation, committed BatchID) (cause string) {
	for _, stall := range slices.Concat(s.stalls.get()) {
		if stall.Job == job && stall.Generation == generation && stall.Committed >= committed {
			return stall.Cause
		}
	}
	return ""
}

func (s *Store) queueStalls(batch *pgx.Batch) {
	batch.Queue(`SELECT jsonb_array_elements(stalls) FROM tine.live_nodes($1) WHERE id <> $1`, s.node).Query(func(rows pgx.Rows) error {
		others, err := pgx.CollectRows(rows, pgx.RowTo[Stall])
		if err == nil {
			s.stalls.mutex.Lock()
			defer s.stalls.mutex.Unlock()
			s.stalls.others = others
		}
		return err
	})
}

// StallCause puts a failure to commit into words for clients. They do not learn the database's user or address from it.
func StallCause(err error) string {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	answer, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case isFull(err):
		return "Postgres has no connection to spare"
	case answered && !connecting:
		return fmt.Sprintf("Postgres answers: %s (SQLSTATE %s)", answer.Message, answer.Code)
	case errors.Is(err, context.DeadlineExceeded) && !connecting:
		return "Postgres does not answer in time; it may be waiting for a lock, a disk or a standby"
	case errors.Is(err, ErrUnavailable):
		return "the database is unavailable; the server's log has the cause"
	default:
		return err.Error()
	}
}
