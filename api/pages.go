package api

import (
	"io/fs"
	"net/http"

	"github.com/go-chi/chi/v5/middleware"
	swaggerui "github.com/swaggo/files/v2"

	"github.com/tine-stream/tine/engine/steps"
	"github.com/tine-stream/tine/openapi"
	"github.com/tine-stream/tine/web"
)

// referencePolicy lets a page load nothing from anywhere else. Swagger UI sets styles inline, and has its icons as data.
const referencePolicy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"

// consolePolicy also has the browser refuse to turn any string into markup or code.
var consolePolicy = "default-src 'self'; script-src 'self' " + web.ImportMapHash() +
	"; object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

func (s *server) addPages() {
	console := s.router.With(withPolicy(consolePolicy))
	console.Get("/", serveFile(web.Files, "index.html"))
	console.Get("/console/*", http.FileServerFS(web.Files).ServeHTTP)

	reference := s.router.With(withPolicy(referencePolicy))
	reference.Get("/docs/", http.RedirectHandler("/docs", http.StatusFound).ServeHTTP)
	reference.Get("/docs", serveFile(web.Files, "docs/index.html"))
	reference.Get("/docs/reference.js", serveFile(web.Files, "docs/reference.js"))
	reference.Get("/docs/swagger-ui-bundle.js", serveFile(swaggerui.FS, "swagger-ui-bundle.js"))
	reference.Get("/docs/swagger-ui.css", serveFile(swaggerui.FS, "swagger-ui.css"))
}

func withPolicy(policy string) func(http.Handler) http.Handler {
	return middleware.SetHeader("Content-Security-Policy", policy)
}

func serveFile(files fs.FS, name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, name) }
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
	writeBody(w, http.StatusOK, jsonType, steps.JSONSchema())
	return nil
}
