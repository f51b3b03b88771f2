package read

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/store"
)

// GapCode says why the tuples that a read gives are not all that happened to a source.
type GapCode string

// The codes, which gapMessages explains.
const (
	GapSwept    GapCode = "swept"
	GapSkipped  GapCode = "skipped"
	GapComputed GapCode = "computed"
	GapChanged  GapCode = "changed"
	GapDeleted  GapCode = "deleted"
	GapRetried  GapCode = "retried"
)

// gapMessages each take the words for some batches. GapChanged says what has changed.
var gapMessages = map[GapCode]string{
	GapSwept:    "the log no longer reaches back to its start: retention has removed %s",
	GapSkipped:  "skipped batches count in no total, and any tuples that they had are among the dead letters: %s",
	GapComputed: "a load that was computed outside tine left its results in the log, and not its tuples: %s",
	GapChanged:  "tuples that an earlier version took may be missed, in %s",
	GapDeleted:  "requests to delete the source's rows are not tuples, and are not listed: %s",
	GapRetried:  "invalid or skipped tuples that were retried are listed only among the dead letters; they were retried in %s",
}

// Gap has the first and the last of the batches that a code applies to. It says nothing of any one tuple, so it is the same
// for every tenant.
type Gap struct {
	Code GapCode
	store.BatchRange
	detail string
}

// Message explains the gap to a person.
func (g Gap) Message() string {
	var batches string
	switch {
	case g.FirstID == g.LastID:
		batches = fmt.Sprintf("batch %d", g.FirstID)
	case g.Code == GapSwept:
		batches = fmt.Sprintf("batches %d to %d", g.FirstID, g.LastID)
	default:
		batches = fmt.Sprintf("some of batches %d to %d", g.FirstID, g.LastID)
	}
	return fmt.Sprintf(gapMessages[g.Code], batches) + g.detail
}

// gaps has one Gap at most for each code, so that it stays short however long the log is.
type gaps []Gap

func (all *gaps) add(code GapCode, batches store.BatchRange, detail string) {
	switch i := slices.IndexFunc(*all, func(g Gap) bool { return g.Code == code }); {
	case batches.IsEmpty():
	case i < 0:
		*all = append(*all, Gap{code, batches, detail})
	default:
		g := &(*all)[i]
		g.FirstID, g.LastID = min(g.FirstID, batches.FirstID), max(g.LastID, batches.LastID)
	}
}

// findRecordedGaps finds those that show without reading the log, and whether its tuples can be changes.
func (s *tupleScan) findRecordedGaps(ctx context.Context) (err error) {
	s.skips, err = s.log.Skips(ctx, s.batches)
	if err != nil {
		return err
	}
	for _, skip := range s.skips {
		s.gaps.add(GapSkipped, skip, "")
	}
	computed, err := s.log.Computed(ctx, s.Source, s.batches)
	if err != nil {
		return err
	}
	s.gaps.add(GapComputed, computed, "")
	s.isKeyed, s.hasChanges = s.source.State != nil, s.source.State != nil && (s.source.Postgres != nil || s.source.Kafka != nil)
	versions, err := s.log.EarlierVersions(ctx, s.batches)
	for _, version := range versions {
		err = cmp.Or(err, s.compareWith(version))
	}
	return err
}

func (s *tupleScan) compareWith(version store.EarlierVersion) error {
	doc, err := steps.Parse([]byte(version.Definition), "", topology.NoLimits)
	if err != nil {
		return joberr.Errorf(joberr.ErrConflict, "this server cannot read the version of the topology that took batch %d: %s", version.FirstID, err.Error())
	}
	i := slices.IndexFunc(doc.Sources, func(source topology.Named[topology.Source]) bool { return source.Name.Text == s.Source })
	if i < 0 {
		return nil
	}
	earlier := doc.Sources[i].Value
	s.isKeyed = s.isKeyed || earlier.Key != nil
	s.hasChanges = s.hasChanges || earlier.Key != nil && (earlier.Postgres != nil || earlier.Kafka != nil)
	logged := codec.Schema(earlier.Fields)
	for _, position := range s.matcher.Fields {
		field := s.source.Fields[position]
		switch from := logged.Find(field.Name); {
		case from >= 0 && !logged[from].Type.FitsIn(field.Type):
			s.gaps.add(GapChanged, version.BatchRange, fmt.Sprintf(": the field %q was %s and is now %s, so filters take it for null", field.Name, logged[from].Type, field.Type))
		case from < 0 && s.Tenant.HasField(field.Name):
			s.gaps.add(GapChanged, version.BatchRange, fmt.Sprintf(": they lack the field %q, so they are no tenant's", field.Name))
		}
	}
	return nil
}

// findAllGaps also finds those that show only in the log's entries, if there can be any. That takes a pass of its own.
func (s *tupleScan) findAllGaps(ctx context.Context) error {
	if !s.log.HasRetries && (!s.isKeyed || s.source.Postgres != nil) {
		return nil
	}
	pass := *s
	err := pass.run(ctx, nil)
	s.gaps = pass.gaps
	return err
}
