package catalog

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/connector"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/registry"
)

// ConnectorStatus is how a source or a sink that uses a connection stands.
type ConnectorStatus = connector.Status

// buildWithConnectors plans a document with the columns that its tables have now. definition is the stored one, or empty.
func (c *Catalog) buildWithConnectors(ctx context.Context, document []byte, doc *topology.Topology, definition string, options plan.Options,
	keepsConnectors bool) (*plan.Plan, error) {
	stored, err := parseEarlier(definition)
	if err != nil {
		stored = &topology.Topology{}
	}
	admitted, err := c.config.Connectors.Admit(ctx, doc, stored, !keepsConnectors)
	if err != nil {
		return nil, err
	}
	for _, declared := range plan.ConnectorsOf(doc) {
		if _, isRecorded := admitted.Tables[declared.Name]; keepsConnectors && declared.Kind == plan.Postgres && !isRecorded {
			return nil, forbiddenConnector(declared)
		}
	}
	options.Tables = admitted.Tables
	p, err := steps.Build(document, options)
	if err == nil {
		p.Warnings = append(p.Warnings, admitted.Warnings...)
	}
	return p, err
}

// checkConnectorsAreKept refuses a request that may not add or change a connector, and does.
func (u *updater) checkConnectorsAreKept() error {
	if !u.KeepsConnectors {
		return nil
	}
	var old []plan.Connector
	if u.old != nil && u.old.Plan != nil {
		old = u.old.Plan.Connectors
	}
	for _, next := range u.plan.Connectors {
		if !slices.ContainsFunc(old, func(c plan.Connector) bool { return isSameConnector(c, next) }) {
			return forbiddenConnector(next)
		}
	}
	return nil
}

// isSameConnector does not mind the order of the keys in their settings.
func isSameConnector(a, b plan.Connector) bool {
	var first, second any
	return a.Name == b.Name && a.Kind == b.Kind &&
		json.Unmarshal([]byte(a.Settings), &first) == nil && json.Unmarshal([]byte(b.Settings), &second) == nil && reflect.DeepEqual(first, second)
}

func forbiddenConnector(c plan.Connector) error {
	return joberr.Errorf(joberr.ErrForbidden, "this would add or change the connector %q, which a token that is bound to a topology cannot do", c.Name)
}

// addConnectors completes the statuses of some topologies, with their connectors and with what they retain.
func (c *Catalog) addConnectors(ctx context.Context, topologies ...*Topology) error {
	var jobs []*registry.Job
	byName := map[string]*Topology{}
	for _, t := range topologies {
		if j := c.jobs.Cached(t.Name); j != nil && t.Version > 0 {
			jobs, byName[t.Name] = append(jobs, j), t
		}
	}
	statuses, err := connector.Statuses(ctx, c.store, jobs...)
	for _, j := range jobs {
		status := &byName[j.Name].Job
		status.Connectors = statuses[j.ID]
		if err == nil {
			status.Retained, err = j.Retained(ctx)
		}
	}
	return joberr.FromStore(err, "")
}
