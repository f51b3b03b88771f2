package api

import (
	"net/http"

	"github.com/tine-stream/tine/api/wire"
	"github.com/tine-stream/tine/jobs/joberr"
)

// getHealth serves GET /healthz.
//
//	@ID			getHealth
//	@Tags		server
//	@Summary	Check that the server is alive
//	@Success	200	{object}	wire.Health
//	@Router		/healthz [get]
func getHealth(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, wire.Health{Status: "ok"})
}

// getReadiness serves GET /readyz.
//
//	@ID			getReadiness
//	@Tags		server
//	@Summary	Check that the server can reach Postgres
//	@Success	200	{object}	wire.Health
//	@Failure	503	{object}	wire.Problem	"Postgres does not answer"
//	@Router		/readyz [get]
func (s *server) getReadiness(w http.ResponseWriter, r *http.Request) error {
	if err := s.manager.Ready(r.Context()); err != nil {
		return joberr.DatabaseUnavailable(err)
	}
	return getHealth(w, r)
}
