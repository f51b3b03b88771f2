package read

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tine-stream/tine/engine"
	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/column"
	"github.com/tine-stream/tine/engine/expr"
	"github.com/tine-stream/tine/engine/memory"
	"github.com/tine-stream/tine/engine/nearest"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// QueryRequest runs a topology's query.
type QueryRequest struct {
	Topology, Query string
	// Body is the arguments as a JSON object. If it is empty, Arguments has them, as plain text by name.
	Body      []byte
	Arguments map[string][]string
	Freshness
}

// Query runs a query on one snapshot of the states.
func (r *Reader) Query(ctx context.Context, request QueryRequest) (*Rows, error) {
	return registry.WithJob(ctx, r.jobs, request.Topology, func(j *registry.Job) (*Rows, error) { return r.query(ctx, j, request) })
}

func (r *Reader) query(ctx context.Context, j *registry.Job, request QueryRequest) (*Rows, error) {
	query := j.Plan.Query(request.Query)
	if query == nil {
		return nil, joberr.Unknown("query", request.Query, j.Plan.Queries, func(q *plan.Query) string { return q.Name })
	}
	arguments, err := r.arguments(query, request)
	if err != nil {
		return nil, err
	}
	if err := r.await(ctx, j, request.Freshness); err != nil {
		return nil, err
	}
	result, failing := &Rows{}, j.FailingIn(query.StatesRead()...)
	err = r.answer(ctx, j, func(reserved *memory.Reservation) (int, error) {
		err := r.withTimeLimit(ctx, "a query", func(ctx context.Context) error {
			return r.store.Snapshot(ctx, j.ID, j.Generation, func(snapshot *store.Snapshot) (err error) {
				if err := snapshot.CountFailing(ctx, failing, nil); err != nil {
					return err
				}
				result.BatchID, result.Gaps = snapshot.BatchID, failing.Total()
				result.Schema, result.Table, err = engine.Query(ctx, query, arguments, snapshot.BatchID, snapshot.AcceptedAt.UnixMicro(),
					snapshotReader{snapshot, j.Tables}, r.queryOptions(j, reserved))
				return err
			})
		})
		if err != nil {
			return 0, err
		}
		return result.Table.Size(), nil
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// However small the readers' pool is, one step of a query may hold leastStepBytes, and all of them leastQueryBytes.
const (
	leastStepBytes  = 64 << 20
	leastQueryBytes = 96 << 20
)

// queryOptions allow less than a batch has, because any reader can start a query, and several run at once.
func (r *Reader) queryOptions(j *registry.Job, reserved *memory.Reservation) engine.Options {
	options, pool := j.EngineOptions(), int(r.config.Memory.Size())
	options.MaxHeldBytes = max(pool/2, leastStepBytes)
	options.MaxFanOut, options.ReaderTime = r.config.MaxFanOut, r.store.Now().UnixMicro()
	options.Reserve = func(bytes int) error {
		if most := max(pool, leastQueryBytes); bytes > most {
			return joberr.Errorf(joberr.ErrInvalid, "the query's steps together hold more than the limit of %d MiB; filter or aggregate earlier, or raise --memory", most>>20)
		}
		return require(reserved, bytes)
	}
	return options
}

// snapshotReader lets a query read a job's tables.
type snapshotReader struct {
	snapshot *store.Snapshot
	tables   []*store.Table
}

func (s snapshotReader) Lookup(ctx context.Context, state *plan.State, keys *column.Vector) (*column.StateRows, error) {
	rows, err := s.snapshot.BoundedLookup(ctx, s.tables[state.Index], keys)
	if errors.Is(err, store.ErrTooLarge) {
		return nil, expr.ErrVectorFull
	}
	return rows, err
}

func (s snapshotReader) ScanInKeyOrder(ctx context.Context, state *plan.State, yield func(*column.StateRows) error) error {
	return s.snapshot.ScanInKeyOrder(ctx, s.tables[state.Index], yield)
}

// arguments returns the one tuple that a query runs on.
func (r *Reader) arguments(query *plan.Query, request QueryRequest) (*column.Table, error) {
	if len(bytes.TrimSpace(request.Body)) == 0 {
		return parseArguments(query, request.Arguments)
	}
	decoded, err := codec.Settings{TakesAnyObject: true}.NewDecoder(query.Name, query.Fields).Decode(request.Body, r.config.Decoding)
	if err != nil {
		return nil, err
	}
	if decoded.Tables[0].Len != 1 {
		return nil, joberr.Errorf(joberr.ErrInvalid, "a query takes one JSON object of arguments, and the body has %d", decoded.Tables[0].Len)
	}
	if len(decoded.Ignored) > 0 {
		name := decoded.Ignored[0]
		return nil, joberr.Errorf(joberr.ErrBadParameter, "query %q has no argument %q%s", query.Name, name, nearest.Hint(name, codec.Schema(query.Fields).Names()))
	}
	return decoded.Tables[0], nil
}

func parseArguments(query *plan.Query, given map[string][]string) (*column.Table, error) {
	schema := codec.Schema(query.Fields)
	table := column.NewTable(schema)
	table.Len = 1
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := schema.Find(name)
		if i < 0 {
			return nil, joberr.Errorf(joberr.ErrBadParameter, "%q is neither a parameter nor an argument of query %q%s", name, query.Name, nearest.Hint(name, schema.Names()))
		}
		if len(given[name]) != 1 || table.Cols[i].Len() > 0 {
			return nil, joberr.Errorf(joberr.ErrBadParameter, "argument %q must be given once", name)
		}
		if err := codec.ParseValue(query.Fields[i], []byte(given[name][0]), table.Cols[i]); err != nil {
			return nil, joberr.Errorf(joberr.ErrInvalid, "argument %q: %s", name, err.Error())
		}
	}
	for i, field := range query.Fields {
		switch col := table.Cols[i]; {
		case col.Len() > 0:
		case field.Default != nil:
			col.Append(field.Default, 0)
		case field.Nullable:
			col.AppendNull()
		default:
			return nil, joberr.Errorf(joberr.ErrInvalid, "query %q needs the argument %q (%s)", query.Name, field.Name, field.Type)
		}
	}
	return table, nil
}
