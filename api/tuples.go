package api

import "net/http"

func (s *server) readTuples(http.ResponseWriter, *http.Request) error {
	return refuse(http.StatusNotImplemented, "this route is not built yet")
}
