package api

import (
	"cmp"
	"net/http"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/engine/plan"
	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/jobs/catalog"
	"github.com/tine-stream/tine/jobs/load"
)

// createTopology serves POST /v1/topologies.
//
//	@ID				createTopology
//	@x-scope			"admin"
//	@Tags			topologies
//	@Summary		Create a topology and start its job
//	@Description	Takes YAML or JSON, whatever the content type. An invalid topology is refused with every error found.
//	@Success		201	{object}	wire.Topology	"Created"
//	@Header			201	{string}	Location		"The topology's path"
//	@Success		200	{object}	wire.Topology	"The same definition is there already"
//	@Header			200,201	{string}	ETag			"For the If-Match of an update"
//	@Failure		400	{object}	wire.Problem	"The document does not parse"
//	@Failure		409	{object}	wire.Problem	"Another definition has the name"
//	@Failure		413	{object}	wire.Problem	"The document is too large"
//	@Failure		422	{object}	wire.Problem	"The topology is invalid"
//	@Router			/v1/topologies [post]
func (s *server) createTopology(w http.ResponseWriter, r *http.Request) error {
	document, err := s.readTopology(w, r)
	if err != nil {
		return err
	}
	defer document.release()
	stored, created, err := s.manager.Catalog.Create(r.Context(), document.bytes)
	if err != nil {
		return err
	}
	setETag(w, stored)
	answer := wireTopology(stored)
	answer.Warnings = wireFaults(stored.Warnings)
	if !created {
		return writeJSON(w, http.StatusOK, answer)
	}
	w.Header().Set("Location", "/v1/topologies/"+stored.Name)
	return writeJSON(w, http.StatusCreated, answer)
}

func (s *server) readTopology(w http.ResponseWriter, r *http.Request) (*body, error) {
	limit := int64(cmp.Or(s.config.Limits.Bytes, topology.DefaultBytes))
	return s.readBody(w, r, bodyKind{"a topology (--max-topology-size)", limit, yamlCost})
}

// listTopologies serves GET /v1/topologies.
//
//	@ID			listTopologies
//	@x-scope		"read"
//	@Tags		topologies
//	@Summary	List the topologies and their jobs
//	@Success	200	{object}	wire.Topologies
//	@Router		/v1/topologies [get]
func (s *server) listTopologies(w http.ResponseWriter, r *http.Request) error {
	all, err := s.visibleTopologies(r)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, wire.Topologies{Topologies: convert(all, wireTopology)})
}

// getTopology serves GET /v1/topologies/{topology}.
//
//	@ID			getTopology
//	@x-scope		"read"
//	@Tags		topologies
//	@Summary	Read a topology's definition
//	@Param		topology	path		string	true	"The topology's name"
//	@Success	200			{object}	wire.Topology
//	@Header		200			{string}	ETag			"For the If-Match of an update"
//	@Failure	404			{object}	wire.Problem	"No such topology"
//	@Router		/v1/topologies/{topology} [get]
func (s *server) getTopology(w http.ResponseWriter, r *http.Request) error {
	stored, err := s.manager.Catalog.Get(r.Context(), r.PathValue("topology"))
	if err != nil {
		return err
	}
	answer := wireTopology(stored)
	answer.Document, err = s.manager.Catalog.Document(r.Context(), stored)
	if err != nil {
		return err
	}
	setETag(w, stored)
	return writeJSON(w, http.StatusOK, answer)
}

// deleteTopology serves DELETE /v1/topologies/{topology}.
//
//	@ID			deleteTopology
//	@x-scope		"admin"
//	@Tags		topologies
//	@Summary	Stop a job and remove all of its data
//	@Description	It is refused while objects of your own in Postgres depend on the topology's views, tables or schema.
//	@Param		topology	path	string	true	"The topology's name"
//	@Param		cascade		query	bool	false	"Drop those objects too"
//	@Param		If-Match	header	string	false	"Go on only if the topology has one of these ETags"
//	@Success	204			"Removed"
//	@Failure	404			{object}	wire.Problem	"No such topology"
//	@Failure	409			{object}	wire.Problem	"Objects in Postgres depend on the topology"
//	@Failure	412			{object}	wire.Problem	"If-Match or If-None-Match does not hold"
//	@Router		/v1/topologies/{topology} [delete]
func (s *server) deleteTopology(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	options := catalog.DeleteOptions{Cascade: p.flag("cascade"), Allows: preconditionOf(r.Header)}
	if err := p.finish(); err != nil {
		return err
	}
	if err := s.manager.Catalog.Delete(r.Context(), r.PathValue("topology"), options); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// getPlan serves GET /v1/topologies/{topology}/plan.
//
//	@ID				getPlan
//	@x-scope			"read"
//	@Tags			topologies
//	@Summary		See a topology's stages and the repartitions between them
//	@Description	A step that is or implies a repartition is listed in the stage after it. views has the operators of each view, with what they store and whether that grows without end.
//	@Param			topology	path		string	true	"The topology's name"
//	@Param			format		query		string	false	"mermaid and dot draw the plan, as text. With engine=spark, the format of the files, by default ndjson"	Enums(json, mermaid, dot, ndjson, csv, parquet)	default(json)
//	@Param			engine		query		string	false	"spark adds what a load would run there"	Enums(local, spark)	default(local)
//	@Success		200			{object}	wire.Plan
//	@Failure		404			{object}	wire.Problem	"No such topology"
//	@Router			/v1/topologies/{topology}/plan [get]
func (s *server) getPlan(w http.ResponseWriter, r *http.Request) error {
	p := parametersOf(r)
	onSpark, formats := p.choice("engine", "local", "spark") == "spark", []string{"json", "mermaid", "dot"}
	if onSpark {
		formats = []string{"ndjson", "csv", "parquet"}
	}
	format := p.choice("format", formats...)
	if err := p.finish(); err != nil {
		return err
	}
	planned, err := s.manager.Catalog.Plan(r.Context(), r.PathValue("topology"))
	if err != nil {
		return err
	}
	switch format {
	case "mermaid":
		return writeText(w, planned.Mermaid())
	case "dot":
		return writeText(w, planned.Dot())
	}
	answer := wirePlan(planned.Describe())
	if onSpark {
		plans, err := s.manager.Loads.Explain("spark", planned, load.Format(format))
		if err != nil {
			return err
		}
		answer.Spark = convert(plans, wireSparkPlan)
	}
	return writeJSON(w, http.StatusOK, answer)
}

func wireTopology(stored *catalog.Topology) wire.Topology {
	return wire.Topology{Name: stored.Name, Version: stored.Version, Definition: stored.Definition, Job: wireJob(stored.Job)}
}

func wirePlan(described plan.Description) wire.Plan {
	return wire.Plan{
		Stages:      convert(described.Stages, func(stage plan.StageDescription) wire.Stage { return wire.Stage(stage) }),
		Edges:       convert(described.Edges, func(edge plan.EdgeDescription) wire.Edge { return wire.Edge(edge) }),
		BatchGroups: described.BatchGroups,
		Connectors:  convert(described.Connectors, func(c plan.ConnectorDescription) wire.ConnectorPlan { return wire.ConnectorPlan(c) }),
		Views: convert(described.Views, func(view plan.ViewDescription) wire.ViewPlan {
			return wire.ViewPlan{Name: view.Name, Operators: convert(view.Operators, func(o plan.OperatorDescription) wire.ViewOperator { return wire.ViewOperator(o) })}
		}),
	}
}
