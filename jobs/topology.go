package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
	"github.com/tine-stream/tine/store"
)

// Topology is a stored topology and its job.
type Topology struct {
	Name    string
	Version int
	// Tag is different after each change to the topology, and from that of any other.
	Tag string
	// Definition is the document as JSON.
	Definition json.RawMessage
	// Warnings is set by Create and Update.
	Warnings []topology.Fault
	Job      Status
}

// The values of Status.Status.
const (
	StatusRunning    = "running"
	StatusPaused     = "paused"
	StatusFailed     = "failed"
	StatusRebuilding = "rebuilding"
)

// Status says how far a job has come.
type Status struct {
	// Status is the first that applies of StatusRebuilding, StatusFailed, StatusPaused and StatusStalled.
	Status                            string
	AcceptedBatchID, CommittedBatchID int64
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
	Rebuild *RebuildStatus
}

func tagOf(status store.Status) string { return fmt.Sprintf("%d-%d", status.ID, status.Revision) }

func (m *Manager) describe(stored store.Job) *Topology {
	status := Status{
		Status: StatusRunning, AcceptedBatchID: stored.Accepted, CommittedBatchID: stored.Committed, Tuples: stored.Tuples, Lag: stored.Lag,
		Node: stored.OwnerName, Error: stored.Error, DeadLetters: stored.DeadLetters, Duplicates: stored.Duplicates,
	}
	if stored.Rebuild != (store.Rebuild{}) {
		status.Rebuild = &RebuildStatus{stored.Rebuilt, stored.RebuildDeadLetters, stored.RebuildError}
	}
	if j := m.jobs.Cached(stored.Name); j != nil {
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
	m.addStall(&status, stored.Status)
	return &Topology{Name: stored.Name, Version: stored.Version, Tag: tagOf(stored.Status), Definition: json.RawMessage(stored.Definition), Job: status}
}

// Create stores a topology and starts its job. If the same definition is there already, created is false.
func (m *Manager) Create(ctx context.Context, document []byte) (t *Topology, created bool, err error) {
	p, err := m.buildPlan(document)
	if err != nil {
		return nil, false, err
	}
	stored, created, err := m.createOrGet(ctx, p)
	if err != nil {
		return nil, false, joberr.FromStore(err, p.Name)
	}
	if stored.Definition != string(p.Definition) {
		return nil, false, joberr.Errorf(joberr.ErrConflict, "a different topology has the name %q; update it by PUT, or choose another name", p.Name)
	}
	if created {
		t = m.start(stored, p)
	} else if t, err = m.Get(ctx, p.Name); err != nil {
		return nil, false, err
	}
	t.Warnings = p.Warnings
	return t, created, m.keepDocument(ctx, p, document)
}

// start makes a job that has just been created known to this node, with the plan that is at hand.
func (m *Manager) start(stored store.Job, p *plan.Plan) *Topology {
	m.jobs.Add(stored.Status, p)
	return m.describe(stored)
}

func (m *Manager) createOrGet(ctx context.Context, p *plan.Plan) (stored store.Job, created bool, err error) {
	for {
		stored, err = m.store.CreateJob(ctx, p.Name, string(p.Definition), p.Layout())
		if !errors.Is(err, store.ErrNameTaken) {
			return stored, true, err
		}
		if stored, err = m.store.Job(ctx, p.Name); !errors.Is(err, store.ErrNoJob) {
			return stored, false, err
		}
	}
}

// List returns every topology, by name, without its definition.
func (m *Manager) List(ctx context.Context) ([]*Topology, error) {
	statuses, err := m.store.Statuses(ctx)
	all := make([]*Topology, len(statuses))
	for i, status := range statuses {
		all[i] = m.describe(store.Job{Status: status})
	}
	return all, joberr.FromStore(err, "")
}

// Get returns one topology.
func (m *Manager) Get(ctx context.Context, name string) (*Topology, error) {
	_, stored, err := m.jobs.Load(ctx, name)
	if err != nil {
		return nil, joberr.FromStore(err, name)
	}
	return m.describe(stored), nil
}

// Plan returns a topology's plan.
func (m *Manager) Plan(ctx context.Context, name string) (*plan.Plan, error) {
	j, _, err := m.jobs.Load(ctx, name)
	if err != nil {
		return nil, joberr.FromStore(err, name)
	}
	return j.Plan, j.Unusable
}

func (m *Manager) buildPlan(document []byte) (*plan.Plan, error) {
	return plan.Build(document, plan.Options{Operators: m.config.Operators, Limits: m.config.Limits})
}

// StatusStalled is that of a job which should be running, and whose commits keep failing for a cause that is no batch's
// fault. Unlike a failed job, it keeps trying, and goes on by itself once the cause has gone.
const StatusStalled = "stalled"

// addStall puts any stall into a status. A job that is being rebuilt keeps that status, and has the stall as its error.
func (m *Manager) addStall(status *Status, stored store.Status) {
	cause := registry.StallOf(m.store, stored)
	if cause == "" || status.Error != "" {
		return
	}
	if status.Error = cause; status.Status == StatusRunning {
		status.Status = StatusStalled
	}
}
