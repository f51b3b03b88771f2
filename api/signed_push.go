package api

import (
	"errors"
	"net/http"
	"slices"

	"github.com/tine-stream/tine/jobs/ingest"
	"github.com/tine-stream/tine/jobs/joberr"
	"github.com/tine-stream/tine/jobs/signature"
)

const (
	sourcePattern = "/v1/topologies/{topology}/sources/{source}"
	// maxStrangerBytes bounds a body that is read before its sender is known. GitHub sends at most 25 MB.
	maxStrangerBytes = 25 << 20
)

// isSigned reports whether a request has a signature that this server might accept.
func (s *server) isSigned(r *http.Request) bool {
	return signature.IsPresent(r.Header) && s.manager.Writes.TakesSignatures()
}

// guardSignable is guard for the route on which a signature can stand in for a token.
func (s *server) guardSignable(serve handler) handler {
	unsigned := s.guard(pushRows, serve)
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.isSigned(r) {
			return unsigned(w, r)
		}
		return s.countRefusal(r, s.pushSigned(w, r))
	}
}

// pushSigned serves a push that has a signature. Until that is found right, nothing in the answer to a stranger may depend on
// which topologies there are. So the body is read in any case, into memory that only strangers share.
func (s *server) pushSigned(w http.ResponseWriter, r *http.Request) error {
	token, _ := s.authorize(r, pushRows) // Without one, the signature decides.
	isStranger := token == nil || s.checkLocal(r) != nil
	kind, arrival := s.pushKind(), s.arrivals.Open(r.PathValue("topology"))
	if isStranger {
		arrival = s.strangers.Open("")
		if kind.limit > maxStrangerBytes {
			kind.what, kind.limit = "a signed push", maxStrangerBytes
		}
	}
	body, err := s.receiveBody(w, r, kind, arrival)
	if err != nil {
		return err
	}
	defer body.release()
	proof, err := s.manager.Writes.Verify(r.Context(), ingest.SignedRequest{
		Topology: r.PathValue("topology"), Source: r.PathValue("source"), Header: r.Header, Body: body.bytes, IsStranger: isStranger,
	})
	hasToken := !isStranger && s.config.Token != ""
	// Any other client goes on as if there were no signature, and on a server with no token the source then decides.
	if err != nil && (isStranger || !errors.Is(err, joberr.ErrUnproven) || !hasToken && errors.Is(err, signature.ErrOutsideWindow)) {
		return err
	}
	if proof != nil && !hasToken && slices.ContainsFunc([]string{"return", "watermark"}, r.URL.Query().Has) {
		return refuse(http.StatusForbidden, "a signature allows its push and wait; return and watermark need a token")
	}
	return s.checkIfMatch(func(w http.ResponseWriter, r *http.Request) error {
		request, err := s.pushRequest(r, r.PathValue("source"))
		if err == nil && hasToken {
			err = s.limitPush(r, &request)
		}
		if err == nil {
			err = s.unpackBody(r, body, kind)
		}
		if err != nil {
			return err
		}
		request.Proof, request.HasToken = proof, hasToken
		return withoutOthersDetails(token, s.pushBody(w, r, request, body))
	})(w, r)
}
