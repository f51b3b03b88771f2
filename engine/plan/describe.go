package plan

import (
	"fmt"
	"slices"
	"strings"
)

// Description shows how a topology's streams are divided into stages.
type Description struct {
	Stages []StageDescription `json:"stages"`
	Edges  []EdgeDescription  `json:"edges"`
	// BatchGroups has the names of the sources and streams in each connected part of the topology.
	BatchGroups [][]string             `json:"batch_groups"`
	Views       []ViewDescription      `json:"views,omitempty"`
	Connectors  []ConnectorDescription `json:"connectors,omitempty"`
}

// ViewDescription shows how a view is kept up to date.
type ViewDescription struct {
	Name string `json:"name"`
	// Operators are each after their inputs. The last keeps the view's rows.
	Operators []OperatorDescription `json:"operators"`
}

// OperatorDescription is one operator of a view.
type OperatorDescription struct {
	Does string `json:"does"`
	// Inputs has the positions of the operators that it reads.
	Inputs []int `json:"inputs,omitempty"`
	// Stores is empty if it keeps nothing between batches. Grows says that what it keeps grows without end.
	Stores string `json:"stores,omitempty"`
	Grows  bool   `json:"grows,omitempty"`
}

// StageDescription is a set of steps that run together, once for each partition.
type StageDescription struct {
	ID          int `json:"id"`
	Parallelism int `json:"parallelism"`
	// Steps has their paths. A step that is or implies a repartition is in the stage after it.
	Steps []string `json:"steps"`
}

// EdgeDescription is a repartition between two stages.
type EdgeDescription struct {
	From     int    `json:"from"`
	To       int    `json:"to"`
	Grouping string `json:"grouping" example:"partition_by"`
	// Key names the fields of a partition_by.
	Key []string `json:"key,omitempty"`
}

// Describe returns the stages of the streams, and the edges between them.
func (p *Plan) Describe() Description {
	d := Description{
		Stages:      []StageDescription{},
		Edges:       []EdgeDescription{},
		BatchGroups: slices.Clone(p.Streams.BatchGroups),
		Connectors:  p.DescribeConnectors(),
	}
	for _, stage := range p.Streams.Stages {
		d.Stages = append(d.Stages, StageDescription{stage.ID, stage.Parallelism, append([]string{}, stage.Paths...)})
		for _, node := range stage.Nodes {
			d.addEdgesInto(node)
		}
	}
	d.dropIdleStages()
	for _, v := range p.Views {
		d.Views = append(d.Views, ViewDescription{v.Name, v.Operators})
	}
	return d
}

// dropIdleStages leaves out those that have no step and lead nowhere. A table's source has one if no stream reads it.
func (d *Description) dropIdleStages() {
	d.Stages = slices.DeleteFunc(d.Stages, func(stage StageDescription) bool {
		isIdle := len(stage.Steps) == 0 && !slices.ContainsFunc(d.Edges, func(e EdgeDescription) bool { return e.From == stage.ID })
		if isIdle {
			d.Edges = slices.DeleteFunc(d.Edges, func(e EdgeDescription) bool { return e.To == stage.ID })
		}
		return isIdle
	})
}

func (d *Description) addEdgesInto(node *Node) {
	edges := node.Inputs
	if state := node.ChangesOf; state != nil && state.View == nil {
		edges = []Edge{{From: state.Writer, Grouping: Global}} // The changes come by way of the state.
	}
	for _, edge := range edges {
		described := describeEdge(edge, node.Stage)
		isDrawn := node.IsForViews() && slices.ContainsFunc(d.Edges, func(e EdgeDescription) bool { return e.From == described.From && e.To == described.To })
		if edge.Grouping != Fused && !isDrawn {
			d.Edges = append(d.Edges, described)
		}
	}
}

func describeEdge(edge Edge, to *Stage) EdgeDescription {
	d := EdgeDescription{From: edge.From.Stage.ID, To: to.ID, Grouping: string(edge.Grouping)}
	for _, position := range edge.Key {
		d.Key = append(d.Key, edge.From.Schema[position].Name)
	}
	return d
}

func (s StageDescription) label() []string {
	return append([]string{fmt.Sprintf("stage %d × %d", s.ID, s.Parallelism)}, s.Steps...)
}

func (e EdgeDescription) label() string {
	return strings.TrimSpace(e.Grouping + " " + strings.Join(e.Key, ", "))
}
