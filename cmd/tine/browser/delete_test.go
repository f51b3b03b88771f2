//go:build extended

package browser

import (
	"net/http"
	"testing"
)

func TestDeleteSparesATopologyThatChangedWhileItAsked(t *testing.T) {
	s := serve(t)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", notes)
	p := open(t, s.URL+"/#/jobs/notes")
	p.press("Delete…")
	p.sees("dialog[open] button.primary:enabled", "Delete")
	s.Do(t, http.StatusOK, http.MethodPut, "/v1/topologies/notes", notes+"\nretain: 30d\n")
	p.press("Delete")
	p.sees("dialog [role=alert]", "nothing was deleted")
	s.Do(t, http.StatusOK, http.MethodGet, "/v1/topologies/notes", "")

	p.press("Cancel")
	p.press("Delete…")
	p.press("Delete")
	p.sees("h2", "See it run")
	s.Do(t, http.StatusNotFound, http.MethodGet, "/v1/topologies/notes", "")
}
