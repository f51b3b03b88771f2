package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/background"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
	"github.com/tine-stream/tine/store/upstream"
)

const (
	// haltedPause is how often a follower looks whether its job has been resumed, and restInterval how long its rounds are until then.
	haltedPause  = 100 * time.Millisecond
	restInterval = time.Second
)

// follower keeps a job's sources on one connection up to date. It works in rounds, each of which starts from the stored position
// and from the catalog, and then either copies tables or streams their changes.
type follower struct {
	*connector.Task
	db      *database
	mirrors []*mirror
	// slot is also the name of tine's own publication.
	slot string
	// caughtUp is a place in the WAL before which nothing is left to append. It may be past the stored position.
	caughtUp atomic.Uint64
	// appended is the last batch that the follower has appended, and copied the last with a copy.
	appended, copied store.BatchID

	// The rest belongs to a round. stored is the text of position.
	server   upstream.Server
	position position
	stored   string
}

// mirror is a source, and the table that it follows.
type mirror struct {
	source *plan.Source
	// table is as it was at the start of the round. readers and isKey have an entry for each of the source's fields.
	table   *upstream.Table
	readers []valueReader
	isKey   []bool
	// doubt says why the source needs a copy, and is empty if it does not.
	doubt string
}

// errNewRound ends a round after which there is nothing to report.
var errNewRound = errors.New("the round has ended")

// Run implements connector.Kind.
func (k *Connector) Run(ctx context.Context, task *connector.Task) error {
	db, err := k.database(task.Connection)
	if err != nil {
		return err
	}
	f := &follower{Task: task, db: db}
	for _, c := range task.Connectors {
		f.mirrors = append(f.mirrors, &mirror{source: task.Job.Plan.Source(c.Name)})
	}
	for {
		if err := f.runRound(ctx); !errors.Is(err, errNewRound) {
			return err
		}
	}
}

func (f *follower) runRound(ctx context.Context) (err error) {
	if err := f.claimSlot(ctx); err != nil {
		return err
	}
	if err := f.db.explain(f.db.EndSessions(ctx, f.slot)); err != nil {
		return err
	}
	if f.server, err = f.db.checkServer(ctx); err != nil {
		return err
	}
	store.Reach("slot.claimed")
	if err := f.publish(ctx); err != nil {
		return err
	}
	if err := f.awaitBacklog(ctx); err != nil {
		return err
	}
	if f.position, f.stored, err = readPosition(ctx, f.Job, f.Connection); err != nil {
		return err
	}
	if err := f.findDoubts(ctx); err != nil {
		return err
	}
	if f.areAll(isInDoubt) {
		return f.copyAll(ctx)
	}
	if slices.ContainsFunc(f.mirrors, isInDoubt) {
		err = f.copySome(ctx)
	} else {
		err = f.follow(ctx)
	}
	if lost, ok := errors.AsType[*lostError](err); ok {
		f.doubtAll(lost.why)
		return errNewRound
	}
	return err
}

// lostError says that the slot's stream does not go on from the stored position.
type lostError struct{ why string }

func (e *lostError) Error() string { return e.why }

func isInDoubt(m *mirror) bool { return m.doubt != "" }

func (f *follower) areAll(test func(*mirror) bool) bool {
	return !slices.ContainsFunc(f.mirrors, func(m *mirror) bool { return !test(m) })
}

func (f *follower) doubtAll(why string) {
	for _, m := range f.mirrors {
		m.doubt = why
	}
}

// claimSlot records the slot's name before anything of that name is made, so that it is dropped whatever happens later. The name
// has a random part, since other installations of tine may follow the same database.
func (f *follower) claimSlot(ctx context.Context) (err error) {
	const nameBytes, randomBytes = 40, 10
	name := strings.ReplaceAll(f.Job.Name, "-", "_")
	proposed := fmt.Sprintf("tine_%.*s_%s", nameBytes, name, strings.ToLower(rand.Text()[:randomBytes]))
	if f.slot, err = f.Store.ClaimSlot(ctx, f.Lease, f.Job.ID, f.Scope, proposed); err != nil {
		return err
	}
	if _, had := f.db.followers.Swap(f.slot, f); !had {
		f.db.wakeup.Notify()
	}
	return nil
}

// awaitBacklog returns once the job has run all that it had accepted, so that its state says whether it has its copies. A job that
// is paused or has failed takes no changes meanwhile: they wait in the database's WAL.
func (f *follower) awaitBacklog(ctx context.Context) error {
	if f.isCopyPending() && !f.Job.IsHalted() {
		return nil // The stream can meanwhile get through the WAL that was written during the copy.
	}
	stored, err := f.Store.Job(ctx, f.Job.Name)
	if err != nil {
		return err
	}
	for checked := time.Now(); ctx.Err() == nil; {
		if f.Job.IsHalted() {
			return f.rest(ctx)
		}
		// The wait can be long, as for a sink that is down, and a table may have to leave the publication meanwhile.
		if time.Since(checked) >= restInterval {
			if err := f.publish(ctx); err != nil {
				return err
			}
			checked = time.Now()
		}
		if err := f.Job.Await(ctx, stored.Accepted, haltedPause); !errors.Is(err, joberr.ErrTimeout) {
			return err
		}
		background.Sleep(ctx, haltedPause) // On a server that is draining, every wait ends at once.
	}
	return ctx.Err()
}

// rest ends a round of a job that is halted. The next one checks the tables again, which must not be left published if that
// makes them unusable.
func (f *follower) rest(ctx context.Context) error {
	held, err := f.db.Holdings(ctx, f.slot)
	if _, exists := held.Slots[f.slot]; err == nil && !exists {
		f.Report(errors.New("the job is paused or has failed, and has no slot, as after --max-slot-lag; once it goes on, its tables are copied again"))
	} else {
		f.Report(f.db.explain(err))
	}
	for end := time.Now().Add(restInterval); f.Job.IsHalted() && time.Now().Before(end) && ctx.Err() == nil; {
		background.Sleep(ctx, haltedPause)
	}
	return errNewRound
}

// publish checks the tables, and then makes tine's own publication have those that name no other. One that cannot be followed is
// taken out, since Postgres refuses the user's own updates of a published table that has lost its replica identity.
func (f *follower) publish(ctx context.Context) error {
	var own []*upstream.Table
	var refusal error
	for _, m := range f.mirrors {
		switch table, err := f.readTable(ctx, m); {
		case connector.IsFailure(err):
			refusal = cmp.Or(refusal, err)
		case err != nil:
			return err
		case m.source.Postgres.Publication == "":
			own = append(own, table)
		}
	}
	if err := cmp.Or(refusal, f.db.explain(f.db.Publish(ctx, f.slot, own))); err != nil {
		return err
	}
	for _, m := range f.mirrors {
		table, err := f.readTable(ctx, m)
		if err != nil {
			return err
		}
		if checkPublication(table, f.publicationOf(m), m.columns()) != nil {
			// Someone has altered tine's own. It is made again, and so is the slot.
			return cmp.Or(f.db.explain(f.db.DropPublication(ctx, f.slot)), errors.New("tine's own publication has been altered"))
		}
		m.setTable(table)
	}
	return nil
}

func (f *follower) publicationOf(m *mirror) string {
	return cmp.Or(m.source.Postgres.Publication, f.slot)
}

// readTable returns a source's table as it is now, if the source can still follow that.
func (f *follower) readTable(ctx context.Context, m *mirror) (*upstream.Table, error) {
	table, err := f.db.readTable(ctx, f.server, m.source.Postgres, f.publicationOf(m))
	if err == nil {
		err = checkUnchanged(table, m.source)
	}
	if err == nil {
		err = checkAccess(f.server, table, m.source.Postgres, m.columns())
	}
	return table, err
}

func (m *mirror) columns() []string { return m.source.Node.Schema.Names() }

func (m *mirror) setTable(table *upstream.Table) {
	m.table, m.readers, m.isKey = table, nil, nil
	for _, field := range m.source.Fields {
		m.readers, m.isKey = append(m.readers, newValueReader(field, findColumn(table, field.Name))), append(m.isKey, slices.Contains(table.Key, field.Name))
	}
}

// publications returns the names of those that the slot streams, and a digest of their versions.
func (f *follower) publications() (names []string, versions string) {
	var all []string
	for _, m := range f.mirrors {
		names, all = append(names, f.publicationOf(m)), append(all, m.table.Publication.Version)
	}
	slices.Sort(names)
	slices.Sort(all)
	return slices.Compact(names), digest(fmt.Append(nil, slices.Compact(all)))
}

// findDoubts decides, at the start of a round, which sources need a copy.
func (f *follower) findDoubts(ctx context.Context) error {
	held, err := f.db.Holdings(ctx, f.slot)
	if err != nil {
		return f.db.explain(err)
	}
	_, versions := f.publications()
	switch slot, exists := held.Slots[f.slot]; {
	case f.position.Slot != f.slot:
		f.doubtAll("it has no copy yet")
	case !exists || slot.IsLost:
		f.doubtAll("the slot is lost")
	case f.position.Publications != versions:
		f.doubtAll("a publication has changed")
	}
	for _, m := range f.mirrors {
		if m.doubt == "" && !f.position.Shapes[m.source.Name].fits(m.table, m.source) {
			m.doubt = "its fields or its table have changed"
		}
	}
	copied, err := f.areCopied(ctx)
	for i, has := range copied {
		if !has && f.mirrors[i].doubt == "" {
			f.mirrors[i].doubt = "it lacks rows that the log no longer has"
		}
	}
	return err
}

// isCopyPending reports whether the follower's last copy has yet to be committed.
func (f *follower) isCopyPending() bool { return f.Job.Log.Progress.Committed().BatchID < f.copied }

// areCopied says of each source whether it has a copy, and has missed no change since.
func (f *follower) areCopied(ctx context.Context) ([]bool, error) {
	if f.isCopyPending() {
		return slices.Repeat([]bool{true}, len(f.mirrors)), nil
	}
	tables := make([]*store.Table, len(f.mirrors))
	for i, m := range f.mirrors {
		tables[i] = f.Job.Tables[m.source.State.Mirror.Progress.Index]
	}
	return f.Store.AreCopied(ctx, tables)
}

// checkShape returns errNewRound if a source's table no longer is as it was at the start of the round.
func (f *follower) checkShape(ctx context.Context, m *mirror) error {
	table, err := f.readTable(ctx, m)
	switch {
	case connector.IsFailure(err):
		return errNewRound // That round takes the table out of the publication before it reports this.
	case err != nil:
		return err
	case table.Publication == nil || table.Publication.Version != m.table.Publication.Version:
		return errNewRound
	case !shapeOf(m.table, m.source).fits(table, m.source):
		return errNewRound
	}
	return nil
}

// store appends a batch, which may be empty, and moves the position with it.
func (f *follower) store(ctx context.Context, b *batch, next position) (err error) {
	next.Version, next.Slot = f.Job.Version, f.slot
	text := next.text()
	change := f.Change(store.CheckpointMove{Name: positionName, From: f.stored, To: text})
	if b.isEmpty() {
		err = f.Store.MoveCheckpoints(ctx, f.Job.ID, change)
	} else {
		f.appended, err = b.append(ctx, change)
	}
	if err == nil {
		f.position, f.stored = next, text
	}
	return err
}
