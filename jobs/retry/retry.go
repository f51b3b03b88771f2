// Package retry works out how dead letters run again: which failure each stands for now, where in the present version its tuple
// goes on, and why some cannot. The request that chooses letters asks it, and so does the owner that comes to their entry,
// since an update or a rebuild may have come in between.
//
// A rebuild runs the failed tuple itself again, so it must not also run the letter. It pairs each of its own failures with the
// letter that it repeats, and stores the failure under that letter's ID. When it comes to the retry, it runs that failure, and
// nothing if there is none. A retry after the rebuild does the same. A tuple is thus only ever retried from where it has just
// failed, and once, so it counts at most once whatever the topologies were.
package retry

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

var (
	errReplayed = errors.New("a rebuild has computed the totals since, without this failure: the tuple has counted, has a newer letter, or had left the log")
	errSwept    = errors.New("a rebuild has run the tuple since, and whether it failed there is no longer retained")
)

// Item is what a retry makes of a dead letter.
type Item struct {
	// Letter is the failure as it stands now.
	Letter engine.DeadLetter
	// Refusal, unless nil, says why it cannot run.
	Refusal error
	// Warning, unless empty, says that it runs without a change to the topology that its user may count on.
	Warning string

	route   *route
	passage *plan.Passage
}

// Resolver makes Items for one version of a job, or for its rebuild. It is not safe for concurrent use.
type Resolver struct {
	store   *store.Store
	job     *registry.Job
	replays []store.Replay
	// firstBatches is nil until a letter comes that does not say which version made it.
	firstBatches []store.BatchID
	routes       map[routeKey]*route
	plans        map[int]*plan.Plan
	idRanges     map[chunkKey]idRange
}

// NewResolver reads which rebuilds the job has had.
func NewResolver(ctx context.Context, db *store.Store, j *registry.Job) (r *Resolver, err error) {
	r = &Resolver{store: db, job: j, routes: map[routeKey]*route{}, plans: map[int]*plan.Plan{}, idRanges: map[chunkKey]idRange{}}
	if j.Replaces == nil {
		r.replays, err = db.Replays(ctx, j.ID, j.Version)
	}
	return r, err
}

// Resolve returns an item for each of the letters, which have their IDs. A rebuild must have committed all that it has run.
func (r *Resolver) Resolve(ctx context.Context, letters []engine.DeadLetter) ([]Item, error) {
	items := make([]Item, len(letters))
	for i, letter := range letters {
		items[i].Letter = letter
	}
	if r.job.Replaces != nil {
		if err := r.follow(ctx, items, store.Replay{Version: r.job.Version, Through: math.MaxInt64}, store.RepeatedFailures); err != nil {
			return nil, err
		}
	}
	for _, replay := range r.replays {
		if err := r.follow(ctx, items, replay, replay.RepeatedFeed()); err != nil {
			return nil, err
		}
	}
	for i := range items {
		if items[i].Refusal == nil {
			if err := r.place(ctx, &items[i]); err != nil {
				return nil, err
			}
		}
	}
	return items, nil
}

// isReplayed reports whether a rebuild runs a letter's tuple itself. It does not if the log has only the letter, or a skip.
func isReplayed(letter engine.DeadLetter) bool {
	return letter.Version != 0 || !isOfSource(letter) || !isRaw(letter) && letter.Code != engine.CodeSkipped
}

func isOfSource(letter engine.DeadLetter) bool { return strings.HasPrefix(letter.Step, sourcePrefix) }

func isRaw(letter engine.DeadLetter) bool { return len(letter.Tuple) > 0 && letter.Tuple[0] == '"' }

// place finds where an item goes on, or why it cannot.
func (r *Resolver) place(ctx context.Context, item *Item) (err error) {
	if item.route, err = r.routeOf(ctx, item.Letter); err != nil {
		return err
	}
	if item.Refusal = item.route.check(item.Letter); item.Refusal == nil {
		item.passage, item.Refusal = item.route.passageFor(r.job.Plan, item.Letter.CountedIn)
		item.Warning = item.route.warning
	}
	return nil
}

// Group is the same for the items that can share a batch, which are those that are kept from the same effects.
func (item *Item) Group() string { return strings.Join(item.passage.CountedIn, ",") }
