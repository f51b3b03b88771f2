package runner

import (
	"testing"

	"github.com/tine-stream/tine/store"
)

// An owner that looked for the undone batch would find it missing, and fail the job.
func TestAJobIsNotClaimedWithWhatWasKnownBeforeARestore(t *testing.T) {
	t.Parallel()
	s := newJob(t)
	check(t, s.tryPush(1))
	_, err := s.conn.Exec(t.Context(), `
		DELETE FROM tine.job_1_log; UPDATE tine.counters SET accepted = 0;
		ALTER TABLE tine.progress RENAME TO lost;
		CREATE TABLE tine.progress (LIKE tine.lost INCLUDING ALL); INSERT INTO tine.progress TABLE tine.lost`)
	check(t, err)
	_, err = newSupervisor(s.runner, s.job()).claim()
	wantError(t, err, store.ErrFenced)

	s.reload()
	o, err := newSupervisor(s.runner, s.job()).claim()
	check(t, err)
	defer o.close()
	if accepted := o.job.Log.Progress.Accepted(); accepted != 0 {
		t.Fatalf("the owner expects batch %d", accepted)
	}
}
