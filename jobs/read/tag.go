package read

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"

	"github.com/tine-stream/tine/engine/codec"
	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// A tag names one answer to a read of a state, and changes whenever the answer could.
//
// Most answers follow from the request, the version of the job and its last committed batch. Their tag is a hash of those,
// and can be had without reading a row. But rows pass their ttl with no commit, and history can be erased with none, so the
// tag of such a page is a hash of its rows too. Such an export has no tag, since that would have to come before the rows.

// CurrentTag waits as the read would, and returns the tag that it would then have. That is empty if only the rows can tell.
func (r *Reader) CurrentTag(ctx context.Context, request StateRequest) (string, error) {
	return registry.WithJob(ctx, r.jobs, request.Topology, func(j *registry.Job) (string, error) {
		chosen, err := filter.Compile(j, request.State, request.Filter, r.config.MaxWhereDepth)
		if err != nil || !followsFromPosition(j, request) {
			return "", err
		}
		if err := r.awaitFreshness(ctx, j, chosen.State, request); err != nil {
			return "", err
		}
		at, err := r.store.CommittedPosition(ctx, j.ID, j.Generation)
		return positionTag(j, request, at), err
	})
}

// followsFromPosition expects a state that the job has.
func followsFromPosition(j *registry.Job, request StateRequest) bool {
	return request.AsOf == nil && !j.Tables[j.Plan.State(request.State).Index].Expires()
}

// positionTag is empty unless followsFromPosition.
func positionTag(j *registry.Job, request StateRequest, at store.Position) string {
	if !followsFromPosition(j, request) {
		return ""
	}
	return tagOf(hashRequest(j, request, at))
}

func pageTag(j *registry.Job, request StateRequest, rows *Rows) string {
	h := hashRequest(j, request, rows.at)
	if !followsFromPosition(j, request) {
		var tuple []byte
		for row := range rows.Table.Len {
			tuple = codec.AppendTuple(tuple[:0], rows.Schema, rows.Table.Cols, row)
			h.Write(tuple)
		}
		fmt.Fprint(h, rows.Gaps, rows.Cursor)
	}
	return tagOf(h)
}

// hashRequest takes in the batch's time too, since a restored database gives batch ids out again. It leaves out the
// position's totals, which a tenant could find by trying them.
func hashRequest(j *registry.Job, request StateRequest, at store.Position) hash.Hash {
	h := sha256.New()
	fmt.Fprintln(h, j.ID, j.Generation, j.Version, at.BatchID, at.AcceptedAt.UnixMicro(), request.Limit)
	fmt.Fprintf(h, "%q %q", []string{request.State, request.Tenant.Digest(), request.Where, request.OrderBy, request.Cursor}, request.Equal)
	if request.Rollup != nil {
		fmt.Fprintf(h, " %q", *request.Rollup)
	}
	return h
}

func tagOf(h hash.Hash) string {
	const tagBytes = 18
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil)[:tagBytes])
}
