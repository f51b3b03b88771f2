package api

import "net/http"

func (s *server) retryDeadLetters(http.ResponseWriter, *http.Request) error {
	return refuse(http.StatusNotImplemented, "this route is not built yet")
}
