package api

import (
	"io/fs"
	"net/http"

	swaggerui "github.com/swaggo/files/v2"

	"github.com/tine-stream/tine/engine/topology"
	"github.com/tine-stream/tine/openapi"
	"github.com/tine-stream/tine/web"
)

// pagePolicy lets a page load nothing from anywhere else. Swagger UI sets styles inline, and has its icons as data.
const pagePolicy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"

func (s *server) addPages() {
	toReference := http.RedirectHandler("/docs", http.StatusFound).ServeHTTP
	s.router.Get("/", toReference)
	s.router.Get("/docs/", toReference)
	s.router.Get("/docs", serveFile(web.Files, "docs/index.html"))
	s.router.Get("/docs/reference.js", serveFile(web.Files, "docs/reference.js"))
	s.router.Get("/docs/swagger-ui-bundle.js", serveFile(swaggerui.FS, "swagger-ui-bundle.js"))
	s.router.Get("/docs/swagger-ui.css", serveFile(swaggerui.FS, "swagger-ui.css"))
}

func serveFile(files fs.FS, name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", pagePolicy)
		http.ServeFileFS(w, r, files, name)
	}
}

// getReference serves GET /openapi.json.
//
//	@ID			getReference
//	@Tags		server
//	@Summary	Get this reference as an OpenAPI 3 document
//	@Success	200	{object}	object
//	@Router		/openapi.json [get]
func getReference(w http.ResponseWriter, _ *http.Request) error {
	writeBody(w, http.StatusOK, jsonType, openapi.Document)
	return nil
}

// getTopologySchema serves GET /v1/topology.schema.json.
//
//	@ID			getTopologySchema
//	@x-scope		"any"
//	@Tags		server
//	@Summary	Get the JSON Schema of a topology, for editors
//	@Success	200	{object}	object
//	@Router		/v1/topology.schema.json [get]
func getTopologySchema(w http.ResponseWriter, _ *http.Request) error {
	writeBody(w, http.StatusOK, jsonType, topology.JSONSchema())
	return nil
}
