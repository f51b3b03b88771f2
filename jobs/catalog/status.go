package catalog

import (
	"encoding/json"
	"fmt"

	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// The values of Status.Status.
const (
	StatusRunning    = "running"
	StatusPaused     = "paused"
	StatusFailed     = "failed"
	StatusRebuilding = "rebuilding"
	// StatusStalled is that of a job which should be running, and whose commits keep failing for a cause that lies
	// in no batch. Unlike a failed job, it keeps trying, and goes on by itself once the cause has gone.
	StatusStalled = "stalled"
)

// Status says how far a job has come.
type Status struct {
	ID store.JobID
	// Status is the first that applies of StatusRebuilding, StatusFailed, StatusPaused and StatusStalled.
	Status                            string
	AcceptedBatchID, CommittedBatchID store.BatchID
	// Tuples counts all that were ever accepted, and Lag those of them that are not yet committed.
	Tuples, Lag int64
	// Node names the owner, and is empty while there is none.
	Node string
	// Error is why the job has failed or is stalled, or empty.
	Error string
	// DeadLetters, by code, and the Duplicates that dedupe dropped are counted for the job's whole life.
	DeadLetters map[string]int64
	Duplicates  int64
	// Rebuild is nil unless one is under way, or the last has failed.
	Rebuild    *RebuildStatus
	Connectors []ConnectorStatus
	// Retained is nil unless the job retains forever.
	Retained *registry.Retained
}

// RebuildStatus says how far a rebuild has come, or why it has failed.
type RebuildStatus struct {
	CommittedBatchID store.BatchID
	// DeadLetters counts the tuples that have failed in it, and had not failed before.
	DeadLetters int64
	Error       string
}

func tagOf(status store.Status) string { return fmt.Sprintf("%d-%d", status.ID, status.Revision) }

func (c *Catalog) describe(stored store.Job) *Topology {
	status := Status{
		ID: stored.ID, Status: StatusRunning, AcceptedBatchID: stored.Accepted, CommittedBatchID: stored.Committed, Tuples: stored.Tuples, Lag: stored.Lag,
		Node: stored.OwnerName, Error: stored.Error, DeadLetters: stored.DeadLetters, Duplicates: stored.Duplicates,
	}
	if stored.Rebuild != (store.Rebuild{}) {
		status.Rebuild = &RebuildStatus{stored.Rebuilt, stored.RebuildDeadLetters, stored.RebuildError}
	}
	if j := c.jobs.Cached(stored.Name); j != nil {
		if j.Unusable != nil && stored.Owner == 0 {
			status.Error = j.Unusable.Error()
		}
		if r := j.Rebuild(); r != nil && r.Unusable != nil && r.Generation == stored.Rebuilding && stored.RebuildOwner == 0 {
			status.Rebuild.Error = r.Unusable.Error()
		}
	}
	switch {
	case stored.Rebuilding != 0:
		status.Status = StatusRebuilding
	case status.Error != "":
		status.Status = StatusFailed
	case stored.Paused:
		status.Status = StatusPaused
	}
	// A job that is being rebuilt keeps that status, and has the stall as its error.
	if stall := registry.StallOf(c.store, stored.Status); stall != "" && status.Error == "" {
		status.Error = stall
		if status.Status == StatusRunning {
			status.Status = StatusStalled
		}
	}
	return &Topology{Name: stored.Name, Version: stored.Version, Tag: tagOf(stored.Status), Definition: json.RawMessage(stored.Definition), Job: status}
}
