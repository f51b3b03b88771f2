package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// withoutPostgres are the guarded operations that answer while Postgres is away.
var withoutPostgres = []string{"draftTopology", "dryRun", "getAccess", "getMetrics", "getTopologySchema"}

// problemHeaders has the header that goes with a status.
var problemHeaders = map[string]struct{ name, description string }{
	"401": {"WWW-Authenticate", "The scheme, which is Bearer"},
	"429": {"Retry-After", "The seconds to wait before trying again"},
	"503": {"Retry-After", "The seconds to wait before trying again"},
}

// describeAccess spells out an operation's @x-scope. One that has none is public.
func describeAccess(operation *openapi3.Operation) {
	scope, guarded := operation.Extensions["x-scope"]
	if !guarded {
		return
	}
	operation.Security = openapi3.NewSecurityRequirements().With(openapi3.NewSecurityRequirement().Authenticate(tokenScheme))
	addProblem(operation, http.StatusUnauthorized, "The token is missing, wrong or revoked")
	if scope != "any" {
		addProblem(operation, http.StatusForbidden, fmt.Sprintf("The token lacks the scope %s, or is bound to another topology", scope))
	}
}

// describeProblems adds the errors that operations share, and gives every error its body and headers.
func describeProblems(operation *openapi3.Operation) {
	addProblem(operation, http.StatusBadRequest, "A parameter is unknown or malformed")
	addProblem(operation, http.StatusForbidden, "The server has no --token, and the request is from another origin")
	if operation.RequestBody != nil {
		addProblem(operation, http.StatusRequestTimeout, "The body came too slowly")
		if operation.OperationID != "uploadFile" {
			addProblem(operation, http.StatusRequestEntityTooLarge, "The body is too large, after decompression")
		}
		addProblem(operation, http.StatusUnsupportedMediaType, "The body's encoding is not supported")
	}
	if operation.Parameters.GetByInAndName(openapi3.ParameterInPath, "topology") != nil {
		addProblem(operation, http.StatusPreconditionFailed, "If-Match does not list the topology's ETag")
	}
	if operation.Security != nil && !slices.Contains(withoutPostgres, operation.OperationID) {
		addProblem(operation, http.StatusServiceUnavailable, "Postgres does not answer, or a read has waited too long for memory")
	}
	operation.Responses.Set("default", &openapi3.ResponseRef{Value: openapi3.NewResponse().WithDescription("Any other error")})
	for status, response := range operation.Responses.Map() {
		if !strings.HasPrefix(status, "2") {
			problem := openapi3.NewSchemaRef("#/components/schemas/Problem", nil)
			response.Value.Content = openapi3.NewContentWithSchemaRef(problem, []string{problemType})
		}
		if header, has := problemHeaders[status]; has {
			described := openapi3.Parameter{Description: header.description, Schema: openapi3.NewStringSchema().NewRef()}
			response.Value.Headers = openapi3.Headers{header.name: {Value: &openapi3.Header{Parameter: described}}}
		}
	}
}

// addProblem leaves a status that the handler's comment has as it is.
func addProblem(operation *openapi3.Operation, status int, description string) {
	if operation.Responses.Status(status) == nil {
		operation.AddResponse(status, openapi3.NewResponse().WithDescription(description))
	}
}
